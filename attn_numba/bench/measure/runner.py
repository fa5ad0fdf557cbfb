"""Run a benchmark: at each point, check every implementation, and then time them in turn."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numba import cuda

from attn_numba.bench import provenance
from attn_numba.bench.measure import machine, watchdog
from attn_numba.bench.measure.backward_implementations import PeerBackward
from attn_numba.bench.measure.implementations import Cpu, Implementation
from attn_numba.bench.measure.pace import Bursts
from attn_numba.bench.measure.timer import ROUNDS, Timer
from attn_numba.bench.measure.workload import BackwardWorkload, CannotRun, Workload
from attn_numba.bench.results import BACKWARD_WORK, Point, Row, Run, Status
from attn_numba.bench.suites import RIVALS, Suite
from attn_numba.gpu import CudaError, Gpu, driver, is_out_of_memory

BUDGET_SECONDS = 15.0  # for one kernel at one point
_FIRST_PROBE = 256  # a length
_TELLING_PROBE_MS = 50  # a shorter one may not have filled the GPU, and would overstate the full time
_LEAST_RUNS = 2  # one to check and one to time
_SLOWEST_TFLOPS = 2  # less than the fused kernels on tensor cores reach on any card
_QUICK = ("decode", *RIVALS, *RIVALS.values())
_MEMORY_METHOD = (
    "The most bytes held during one checked call, as PyTorch's allocator counts them or, without PyTorch, as the "
    "driver's free memory falls."
)
_BACKWARD_METHOD = " A time has every kernel and fill of the backward pass, and nothing of the forward pass."


@dataclass(frozen=True)
class Settings:
    command: str  # that makes the run again
    budget: float = BUDGET_SECONDS
    progress: Callable[[str, float], None] = lambda doing, share: None  # gets what is being done, and the share done
    keep: Callable[[Run], None] = lambda run: None  # gets the run so far, after each point


@dataclass
class _Candidate:
    implementation: Implementation
    row: Row
    ms: float = math.inf  # a first impression
    rounds: int = 0
    samples: list[float] = field(default_factory=list)


class _Poisoned(Exception):
    """A kernel has left the CUDA context unusable."""


@contextmanager
def stoppable(run: Run) -> Iterator[None]:
    """Ctrl-C ends a run, and leaves it the rows that it has."""
    try:
        yield
    except KeyboardInterrupt:
        run.stopped = "it was interrupted"
    except _Poisoned as error:
        run.stopped = str(error)


def measure(
    suite: Suite,
    implementations: Sequence[Implementation],
    settings: Settings,
    timed: bool = True,
    pace: Bursts | None = None,
    workload: Callable[[Point], Workload] = Workload,
) -> Run:
    device, pace = Gpu(), pace or Bursts()
    timer = Timer(device, **pace.timer)
    run = Run(suite.name, machine.describe(device, timer, settings.command), pace.method if timed else _MEMORY_METHOD)
    run.machine["digests"] = provenance.digests([one.name for one in implementations], suite.backward)
    run.method += _BACKWARD_METHOD * suite.backward
    run.steps = {step.name: step.after for step in suite.steps}
    entrants = {point: [one for one in implementations if suite.takes_part(one.name, point)] for point in suite.points}
    steps, total = itertools.count(), sum(len(entrants[point]) + 1 for point in suite.points)

    def progress(doing: str) -> None:
        settings.progress(doing, next(steps) / total)

    def measure_point(point: Point, candidates: list[_Candidate]) -> None:
        def refuse_all(status: Status, note: str) -> None:
            candidates.extend(_Candidate(one, Row(one.name, point, status, note)) for one in entrants[point])

        try:
            work = (BackwardWorkload if suite.backward else workload)(point)
        except CannotRun as refusal:
            return refuse_all("unsupported", str(refusal))
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            return refuse_all("out-of-memory", "the inputs do not fit")

        for implementation in entrants[point]:
            progress(f"checking {implementation.name} at {point}")
            candidates.append(_admit(implementation, work, timer, settings.budget * 1e3, timed))
            if candidates[-1].row.status == "failed":
                try:
                    driver.call("cuCtxSynchronize")
                except CudaError:
                    raise _Poisoned(f"{implementation.name} left the GPU unusable for this process") from None

        progress(f"timing {point}")
        for number, place in pace.turns(len(candidates)):
            if number < (one := candidates[place]).rounds:
                with cuda.defer_cleanup():  # freeing an array would make the host wait for the GPU
                    one.samples += pace.turn(timer, partial(one.implementation.call, work), one.ms)

    with stoppable(run):
        for point in suite.points:
            candidates: list[_Candidate] = []
            try:
                measure_point(point, candidates)
            finally:
                done = (_with_times(one.row, one.samples) for one in candidates if one.samples or not one.rounds)
                run.rows += [replace(row, backward=suite.backward) for row in done]
            settings.keep(replace(run, stopped="it was still running"))
    return run


def _admit(implementation: Implementation, work: Workload, timer: Timer, budget_ms: float, timed: bool) -> _Candidate:
    """Find out whether an implementation can run, is right, and fits the budget."""

    def refused(status: Status, note: str) -> _Candidate:
        return _Candidate(implementation, Row(implementation.name, work.point, status, note))

    def time(point: Point) -> float:
        smaller = type(work)(point)
        implementation.test_run(smaller)  # compiles
        return timer.once(partial(implementation.call, smaller))

    try:
        if not isinstance(implementation, Cpu) and (objection := watchdog.objection(timer.device, work.point, time)):
            return refused("over-budget", objection)
        if not _surely_fits(implementation, work.point, budget_ms) and (
            estimate := _too_slow(work.point, time, budget_ms)
        ):
            return refused("over-budget", f"about {estimate / 1e3:,.0f} s a call")
        row = _check(implementation, work, timed)
        if row.status != "ok" or not timed:
            return _Candidate(implementation, row)
        if isinstance(implementation, Cpu):
            (ms,) = implementation.times(work, 1)
            more = implementation.times(work, min(2 * ROUNDS, int(budget_ms / ms) - _LEAST_RUNS))
            return _Candidate(implementation, replace(row, note=implementation.description), samples=[ms, *more])
        ms = timer.once(partial(implementation.call, work))
    except CannotRun as refusal:
        return refused("unsupported", str(refusal))
    except Exception as error:
        if is_out_of_memory(error):
            return refused("out-of-memory", "what it allocates does not fit")
        if not getattr(implementation, "is_foreign", False):
            raise
        cause = next(iter(str(error).splitlines()), "")
        return refused("failed", f"{type(error).__name__}: {cause}; `attn check --kernel` says more")
    rounds = max(0, min(ROUNDS, int(budget_ms / ms) - _LEAST_RUNS))
    samples = [ms] if rounds < ROUNDS else []  # a slow one wastes no call
    return _Candidate(implementation, row, ms, rounds, samples)


def _surely_fits(implementation: Implementation, point: Point, budget_ms: float) -> bool:
    """Then it is spared the shorter lengths, for each of which cuDNN would build new plans, and we might compile."""
    longest_ms = BACKWARD_WORK * point.problem.flops / _SLOWEST_TFLOPS / 1e9
    is_quick = isinstance(implementation, PeerBackward) or implementation.name.partition(" ")[0] in _QUICK
    return is_quick and longest_ms * _LEAST_RUNS <= budget_ms


def _too_slow(point: Point, time: Callable[[Point], float], budget_ms: float) -> float | None:
    """The milliseconds that a call would take, if shorter lengths show that the budget cannot hold it."""
    probe = _FIRST_PROBE
    while probe < max(point.problem.n_q, point.problem.n_k):
        ms = time(point.cut_to(probe))
        estimate = ms * point.problem.scores / point.cut_to(probe).problem.scores
        if estimate * _LEAST_RUNS <= budget_ms:
            break
        if ms > _TELLING_PROBE_MS:
            return estimate
        probe *= 2
    return None


def _check(implementation: Implementation, work: Workload, timed: bool) -> Row:
    (out, launches), peak_bytes = work.with_peak_bytes(partial(implementation.test_run, work))
    verdict = work.judge(out)
    row = Row(implementation.name, work.point, "ok" if verdict.ok else "wrong")
    if not math.isfinite(verdict.error):
        return replace(row, note="the result is not finite")
    return replace(
        row,
        peak_bytes=None if timed else peak_bytes,
        first_outputs=work.first_outputs(out),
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
