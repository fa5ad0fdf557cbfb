"""Run a benchmark: at each point, check every contestant, and then time them in turn."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numba import cuda

from attn_numba.bench import machine
from attn_numba.bench.contestants import Contestant, Unsupported
from attn_numba.bench.results import Point, Row, Run
from attn_numba.bench.timer import METHOD, ROUNDS, Timer, calls_per_burst
from attn_numba.bench.workload import Workload, torch
from attn_numba.gpu import Gpu, is_out_of_memory

BUDGET_SECONDS = 15.0  # for one kernel at one point
_FIRST_PROBE = 256  # a length
_TELLING_PROBE_MS = 50  # a shorter one may not have filled the GPU, and would overstate the full time
_SHORT_PAUSE_MS = 5  # enough for the host to queue one call
_LEAST_RUNS = 2  # one to check and one to time


@dataclass
class _Entry:
    contestant: Contestant
    row: Row
    ms: float = math.inf  # a first impression
    rounds: int = 0
    samples: list[float] = field(default_factory=list)


def measure(
    suite: str,
    points: Sequence[Point],
    contestants: Sequence[Contestant],
    command: str,
    budget: float = BUDGET_SECONDS,
    progress: Callable[[str], None] = lambda doing: None,
) -> Run:
    """`progress` is called before each contestant is checked, and before each point is timed."""
    device = Gpu()
    run, timer = Run(suite, machine.describe(device, command), METHOD), Timer(device)
    for point in points:
        run.rows.extend(_measure_point(point, contestants, timer, budget * 1e3, progress))
    return run


def _measure_point(
    point: Point,
    contestants: Sequence[Contestant],
    timer: Timer,
    budget_ms: float,
    progress: Callable[[str], None],
) -> list[Row]:
    try:
        work = Workload(point)
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        return [Row(contestant.name, point, "out-of-memory", "the inputs do not fit") for contestant in contestants]

    entries = []
    for contestant in contestants:
        progress(f"checking {contestant.name} at {point}")
        entries.append(_admit(contestant, work, timer, budget_ms))

    progress(f"timing {point}")
    for number in range(ROUNDS):
        # Each round begins with another contestant, so that none always follows the same one.
        for entry in entries[number % len(entries) :] + entries[: number % len(entries)]:
            if number < entry.rounds:
                with cuda.defer_cleanup():  # freeing an array would make the host wait for the GPU
                    entry.samples += timer.burst(partial(entry.contestant.call, work), calls_per_burst(entry.ms))
    return [_with_times(entry.row, entry.samples) for entry in entries]


def _admit(contestant: Contestant, work: Workload, timer: Timer, budget_ms: float) -> _Entry:
    """Find out whether a contestant can run, is right, and fits the budget."""
    row = Row(contestant.name, work.point, "ok")
    try:
        if estimate := _too_slow(contestant, work.point, timer, budget_ms):
            return _Entry(contestant, replace(row, status="over-budget", note=f"about {estimate / 1e3:,.0f} s a call"))
        row = _check(contestant, work)
        if row.status != "ok":
            return _Entry(contestant, row)
        (ms,) = timer.burst(partial(contestant.call, work), 1, pause_ms=_SHORT_PAUSE_MS)
    except Unsupported as refusal:
        return _Entry(contestant, replace(row, status="unsupported", note=str(refusal)))
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        if torch():
            torch().cuda.empty_cache()
        return _Entry(contestant, replace(row, status="out-of-memory", note="its scores do not fit"))
    rounds = min(ROUNDS, int(budget_ms / ms) - _LEAST_RUNS)
    return _Entry(contestant, row, ms, rounds, samples=[ms] if rounds < ROUNDS else [])  # a slow one wastes no call


def _too_slow(contestant: Contestant, point: Point, timer: Timer, budget_ms: float) -> float | None:
    """The milliseconds that a call would take, if shorter lengths show that the budget cannot hold it."""
    batch, heads, length, dim = point.shape
    probe = _FIRST_PROBE
    while probe < length:
        work = Workload(point._replace(shape=(batch, heads, probe, dim)))
        contestant.trial(work)  # compiles
        (ms,) = timer.burst(partial(contestant.call, work), 1, pause_ms=_SHORT_PAUSE_MS)
        estimate = ms * (length / probe) ** 2
        if estimate * _LEAST_RUNS <= budget_ms:
            break
        if ms > _TELLING_PROBE_MS:
            return estimate
        probe *= 2
    return None


def _check(contestant: Contestant, work: Workload) -> Row:
    out, launches = contestant.trial(work)
    verdict = work.judge(out)
    row = Row(contestant.name, work.point, "ok" if verdict.ok else "wrong")
    if not math.isfinite(verdict.error):
        return replace(row, note="the result is not finite")
    return replace(
        row,
        error=verdict.error,
        error_limit=verdict.limit,
        registers=max((launch.registers for launch in launches), default=None),
        shared_bytes=max((launch.shared_bytes for launch in launches), default=None),
        local_bytes=max((launch.local_bytes for launch in launches), default=None),
    )


def _with_times(row: Row, samples: list[float]) -> Row:
    if not samples:
        return row
    low, median, high = np.percentile(samples, (25, 50, 75)).tolist()
    return replace(row, ms=median, spread=(high - low) / median if len(samples) > 1 else None, samples=len(samples))
