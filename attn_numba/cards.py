"""The one table of GPUs: what each compute capability offers, and the cards that have it."""

from collections.abc import Sequence
from typing import NamedTuple

Capability = tuple[int, int]

MAX_GRID = (2**31 - 1, 65_535, 65_535)
DEFAULT_SHARED_BYTES = 48 * 1024  # of a block, static and dynamic together, unless the kernel opts in to more


class Architecture(NamedTuple):
    """One multiprocessor (SM)."""

    warps: int
    blocks: int
    shared_kib: int
    reserved_kib: int  # of that shared memory, which the driver keeps for each block
    tensor_flops: int | None  # dense float16 operations per clock: the data sheet's rate / the SMs / the clock

    @property
    def shared_bytes_per_block(self) -> int:
        return (self.shared_kib - self.reserved_kib) * 1024


ARCHITECTURES = {
    (7, 5): Architecture(32, 16, 64, 0, 1024),
    (8, 0): Architecture(64, 32, 164, 1, 2048),
    (8, 6): Architecture(48, 16, 100, 1, 1024),
    (8, 7): Architecture(48, 16, 164, 1, None),
    (8, 9): Architecture(48, 24, 100, 1, 1024),
    (9, 0): Architecture(64, 32, 228, 1, 4096),
    (10, 0): Architecture(64, 32, 228, 1, 8192),
    (10, 3): Architecture(64, 32, 228, 1, None),
    (12, 0): Architecture(48, 24, 100, 1, 1024),
    (12, 1): Architecture(48, 24, 100, 1, None),
}


class Card(NamedTuple):
    name: str
    capability: Capability
    multiprocessors: int


_CARDS = (
    *(Card("T4", (7, 5), 40), Card("RTX 2080", (7, 5), 46)),  # Turing
    *(Card("A100", (8, 0), 108), Card("A10", (8, 6), 72), Card("RTX 3090", (8, 6), 82)),  # Ampere
    *(Card("L4", (8, 9), 58), Card("RTX 4090", (8, 9), 128)),  # Ada
    *(Card("H100", (9, 0), 132), Card("H200", (9, 0), 132)),  # Hopper
    *(Card("B200", (10, 0), 148), Card("RTX 5090", (12, 0), 170)),  # Blackwell
)
CARDS = {card.name: card for card in _CARDS}


def find(gpu: str) -> Card:
    for name, card in CARDS.items():
        if name.replace(" ", "") == str(gpu).upper().replace(" ", ""):
            return card
    raise ValueError(f"gpu={gpu!r} is not one that the simulator knows: choose from {', '.join(CARDS)}")


def nearest(capability: Capability) -> Card:
    """The newest card of the table that is no newer than this."""
    older = [card for card in CARDS.values() if card.capability <= capability]
    return max(older, key=lambda card: card.capability, default=CARDS["T4"])


def dotted(numbers: Sequence[int]) -> str:
    return ".".join(map(str, numbers))
