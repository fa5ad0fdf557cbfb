"""How a learner's launch reaches a notebook, which lies in a layer that the simulator may not import."""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from attn_numba.sim.report import Report

listeners: list[Callable[["Report"], None]] = []


def announce(report: "Report") -> bool:
    """Return whether anyone listens, and so will see to it that the findings are shown."""
    for listener in listeners:
        listener(report)
    return bool(listeners)
