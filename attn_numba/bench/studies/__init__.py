"""From a suite to a run."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from attn_numba import ladder
from attn_numba.bench.measure import runner
from attn_numba.bench.measure.implementations import Ours, line_up
from attn_numba.bench.measure.timer import Timer
from attn_numba.bench.measure.workload import Workload
from attn_numba.bench.results import Run
from attn_numba.bench.studies import ceilings, mistakes
from attn_numba.bench.suites import Suite
from attn_numba.gpu import Gpu


def conduct(
    name: str,
    suite: Suite,
    own: Sequence[ladder.Rung],
    command: str,
    budget: float,
    progress: Callable[[str, float], None],
    keep: Callable[[Run], None],
) -> Run:
    """`progress` gets what is being done and the share that is done. `keep` gets the run so far, after each point."""
    if name == "mistakes":
        return _mistakes(command, budget, progress)
    implementations = [*map(Ours, own), *line_up(suite)]
    run = runner.measure(name, suite.points, implementations, command, budget, progress, keep, timed=name != "memory")
    if name == "roofline" and not run.stopped:
        progress("measuring the ceilings", 1)
        device = Gpu()
        with runner.stoppable(run):
            run.ceilings.update(ceilings.measure(device, Timer(device)))
    return run


def _mistakes(command: str, budget: float, progress: Callable[[str, float], None]) -> Run:
    """Each mistake's claim is a row, beside the row of the same kernel timed with care."""
    run = runner.measure("mistakes", [], [], command)
    with runner.stoppable(run):
        for number, (name, make, version, point) in enumerate(mistakes.MISTAKES):
            progress(name, number / len(mistakes.MISTAKES))
            implementation = Ours(ladder.choose(version, point.problem, Gpu()))
            if not run.at(point):
                careful = runner.measure("mistakes", [point], [implementation], command, budget)
                if careful.stopped:
                    raise KeyboardInterrupt
                run.rows += careful.rows
            if (honest := run.at(point)[0]).ms:
                work = Workload(point)
                implementation.call(work)
                Gpu().synchronize()
                claim = make(partial(implementation.call, work), work)
                run.rows.append(
                    replace(honest, kernel=name, ms=claim, spread=None, samples=0, note="timed wrongly on purpose")
                )
    return run
