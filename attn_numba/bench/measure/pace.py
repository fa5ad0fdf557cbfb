"""How the kernels at one point share the GPU: in short bursts, or under an unbroken load."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from attn_numba.bench.measure.timer import BURST_CALLS, BURST_MS, PAUSE_MS, ROUNDS, Timer, calls_per_burst

_MEDIANS = "Times are medians, and the spread is the distance between the quartiles."
_TURN_MS = 800  # under a display's watchdog too, even if the whole turn reaches the GPU as one piece of work
_STRETCHES = 20


@dataclass(frozen=True)
class Bursts:
    pause_ms: float = PAUSE_MS
    inputs: str = "random normal inputs"
    timer: dict[str, bool] = field(default_factory=dict)  # the options of its `Timer`

    @property
    def method(self) -> str:
        clean = ", and left with nothing to write back" * self.timer.get("clean", False)
        return (
            f"Device time between CUDA events, on {self.inputs}, after a run that is checked and warms up. "
            f"The kernels take turns for up to {ROUNDS} rounds; each turn is a {self.pause_ms} ms pause, then a burst "
            f"of up to {BURST_CALLS} calls or {BURST_MS} ms. L2 is flushed before every call{clean}. {_MEDIANS}"
        )

    def turns(self, count: int) -> Iterator[tuple[int, int]]:
        """The round and the kernel. Each round begins with another, so that none always follows the same one."""
        return ((number, (number + place) % count) for number in range(ROUNDS) for place in range(count))

    def turn(self, timer: Timer, call: Callable[[], Any], ms: float) -> list[float]:
        """The times of a call that takes about `ms`."""
        return timer.burst(call, calls_per_burst(ms), self.pause_ms)


@dataclass(frozen=True)
class Unbroken(Bursts):
    timer: dict[str, bool] = field(default_factory=lambda: {"flush_l2": False})

    @property
    def method(self) -> str:
        return (
            f"Device time between CUDA events, on {self.inputs}, after a run that is checked and warms up. "
            f"Each kernel is called again and again for about {_TURN_MS} ms, with no pause and no flush of L2, and the "
            "next follows at once. Then they all go again in the opposite order. The first half of a turn lets the "
            f"card's clock settle at its power limit, and the second is timed in {_STRETCHES // 2} stretches. A call "
            f"shorter than the host's own time for it shows the host's time. {_MEDIANS}"
        )

    def turns(self, count: int) -> Iterator[tuple[int, int]]:
        yield from ((0, place) for place in range(count))
        yield from ((1, place) for place in reversed(range(count)))

    def turn(self, timer: Timer, call: Callable[[], Any], ms: float) -> list[float]:
        calls = max(1, round(_TURN_MS / _STRETCHES / max(ms, 0.05)))  # the host needs about 0.05 ms for any call

        def stretch() -> None:
            for _ in range(calls):
                call()

        times = timer.burst(stretch, max(1, min(_STRETCHES, int(_TURN_MS / ms))), 0)
        return [total / calls for total in times[len(times) // 2 :]]
