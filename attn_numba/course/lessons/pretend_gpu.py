"""A GPU made of arithmetic, on which a timing function can be tried anywhere, with the same outcome every time."""

from dataclasses import dataclass, field

_CALL_MS = 0.002  # on the host, for anything that queues work
_COMPILE_MS = 400.0
_FLUSH_MS = 0.3
_DISTURBED_EVERY = 7  # launches


@dataclass
class PretendGpu:
    kernel_ms: float  # with a cold cache
    _host: float = 0.0
    _busy_until: float = 0.0
    _launches: int = 0
    _cached: bool = False
    _events: list[str] = field(default_factory=list)

    def launch(self) -> None:
        first, self._launches = self._launches == 0, self._launches + 1
        self._host += _COMPILE_MS * first
        slowdown = 9 if self._launches % _DISTURBED_EVERY == 3 else 1
        event = "compile" if first else "warm launch" if self._cached else "cold launch"
        self._queue(event, self.kernel_ms * slowdown * (0.6 if self._cached else 1))
        self._cached = True

    def flush_cache(self) -> None:
        self._queue("flush", _FLUSH_MS)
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


def fault_of_method(gpu: PretendGpu) -> str | None:
    """What is wrong with the way that `gpu` was timed, taking the readings of its clock as starts and ends in turn."""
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
    if "compile" in timed:
        return "The very first launch is among those timed, and it includes compiling the kernel."
    if "flush" in timed:
        return "Emptying the cache is being timed along with the kernel."
    if "warm launch" in timed:
        return "A launch that was timed found its inputs in the cache, where the launch before had left them."
    if len(timed) < 5:
        return "Time at least 5 launches, reading the clock before and after each: any one of them may be disturbed."
    return None
