"""Which simulator Numba's host calls go to."""

import threading

from attn_numba import cards
from attn_numba.sim.runtime.simulator import Simulator

lock = threading.RLock()
redirections: list[tuple[int, Simulator]] = []  # with the thread that made each


def current() -> Simulator:
    """This thread's innermost. A thread with none gets the latest, since the code in that block may have started it."""
    with lock:
        own = [entry for entry in redirections if entry[0] == threading.get_ident()]
        return (own or redirections)[-1][1] if redirections else Simulator()


def current_card() -> cards.Card:
    return cards.find(current().gpu)
