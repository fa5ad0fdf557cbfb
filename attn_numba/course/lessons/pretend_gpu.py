"""A GPU made of arithmetic, on which a timing function can be tried anywhere, with the same outcome every time."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

_CALL_MS = 0.002  # on the host, for anything that queues work
_LAUNCHES = ("compile", "warm launch", "cold launch")
_DISTURBED_EVERY = 7  # launches
_JITTER = 0.002  # as a share of a launch's time. With no two times alike, a median shows which ones it was taken from.


@dataclass
class PretendGpu:
    kernel_ms: float  # with a cold cache
    _host: float = 0.0
    _busy_until: float = 0.0
    _launches: int = 0
    _cached: bool = False
    _events: list[str] = field(default_factory=list)
    _compile_ms: float = 400.0
    _shares: tuple[float, float, float] = (1, 0.6, 1)  # of `kernel_ms`: the first launch, a warm one and a cold one
    _flush_ms: float = 0.3
    _first_disturbed: int = 3

    def launch(self) -> None:
        first, self._launches = self._launches == 0, self._launches + 1
        self._host += self._compile_ms * first
        slowdown = 9 if self._launches % _DISTURBED_EVERY == self._first_disturbed else 1
        event = "compile" if first else "warm launch" if self._cached else "cold launch"
        share = self._shares[_LAUNCHES.index(event)]
        self._queue(event, self.kernel_ms * share * slowdown * (1 + _JITTER * math.sin(self._launches)))
        self._cached = True

    def flush_cache(self) -> None:
        self._queue("flush", self._flush_ms)
        self._cached = False

    def synchronize(self) -> None:
        self._host = max(self._host, self._busy_until)

    def clock(self) -> float:
        self._events.append("clock" if self._host >= self._busy_until else "early clock")
        return self._host

    def _queue(self, event: str, ms: float) -> None:
        self._events.append(event)
        self._host += _CALL_MS
        self._busy_until = max(self._host, self._busy_until) + ms


def fault_of_timer(timer: Callable[[PretendGpu], Any], kernel_ms: float, tolerance: float) -> str | None:
    """Why `timer` cannot be trusted. It is judged by what it returns on several GPUs, so any fair method will do."""
    usual = PretendGpu(kernel_ms)
    time = timer(usual)
    if not isinstance(time, Real):
        return None  # not a time at all, which the checker says in its own words

    def is_right(ms: Any) -> bool:
        return abs(ms - kernel_ms) <= tolerance * kernel_ms

    if not is_right(time) and (fault := fault_of_method(usual, first_may_be_timed=True)):
        return fault

    # If the first launch is thrown away, it makes no difference whether it was the slowest of all or the quickest.
    quick = PretendGpu(kernel_ms, _compile_ms=0, _shares=(0.01, 0.6, 1))
    if not math.isclose(timer(quick), time, rel_tol=1e-7) and quick._events == usual._events:
        return (
            "The very first launch has a say in the result, and it includes compiling the kernel. Launch once before "
            "the timing begins, or throw the first time away."
        )

    for disturbed in range(_DISTURBED_EVERY):
        # It differs in every constant, so that nothing but a measurement comes out right on both.
        gpu = PretendGpu(kernel_ms / 2, _shares=(2, 1.6, 2), _flush_ms=0.7, _first_disturbed=disturbed)
        if not is_right(ms := timer(gpu)):
            return fault_of_method(gpu, first_may_be_timed=True) or _fault_of_summary(ms, kernel_ms)
    return None


def fault_of_method(gpu: PretendGpu, *, first_may_be_timed: bool = False) -> str | None:
    """What may have spoilt the timing of `gpu`, taking the readings of its clock as starts and ends in turn."""
    readings, timed = 0, []
    for event in gpu._events:
        if event == "early clock":
            if readings % 2:
                return "The clock was stopped while the GPU was still at work, so this is the time to queue a launch."
            return "The clock was started while the GPU was still busy with earlier work, which is then counted too."
        if event == "clock":
            readings += 1
        elif readings % 2:
            timed.append(event)
    if "compile" in timed and not first_may_be_timed:
        return "The very first launch is among those timed, and it includes compiling the kernel."
    if "flush" in timed:
        return "Emptying the cache is being timed along with the kernel."
    if timed.count("warm launch") > timed.count("cold launch"):
        return "The launches that were timed found their inputs in the cache, where the launch before had left them."
    if len(timed) < 3:
        return "Time several launches, reading the clock before and after each: any one of them may be disturbed."
    return None


def _fault_of_summary(ms: float, kernel_ms: float) -> str:
    if kernel_ms < ms < 10 * kernel_ms:
        return "A few disturbed launches have pulled the result up. Report a typical one."
    return f"On a GPU where the kernel takes {kernel_ms:.3g} ms, the function returned {ms:.3g}."
