"""Refusing, by name, the parts of Numba's host side that have no model here."""

from collections.abc import Callable
from typing import Any, NoReturn

from attn_numba.sim.report import Fault, Report
from attn_numba.sim.runtime.simulator import KernelFault, calling_line

ONE_PROCESS = "Send the other process a NumPy array from .copy_to_host() instead."
NEEDS_A_GPU = "Leave the call out, or run this on a GPU."


def refuse(what: str, instead: str = NEEDS_A_GPU) -> NoReturn:
    fault = Fault("unsupported", f"The simulator has no model of {what}. {instead}")
    raise KernelFault(Report([fault.finding(calling_line())])) from None


def refusing(what: str, instead: str = NEEDS_A_GPU) -> Callable[..., Any]:
    return lambda *args, **kwargs: refuse(what, instead)
