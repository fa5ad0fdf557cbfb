"""From a suite to a run: the studies that suites name. `own` are the kernels of the user's files."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from attn_numba import ladder
from attn_numba.backward import BackwardPass
from attn_numba.bench import capture, passes
from attn_numba.bench.measure.backward_implementations import OurBackward, PeerBackward
from attn_numba.bench.measure.implementations import Implementation, Ours, line_up
from attn_numba.bench.measure.pace import Bursts, Unbroken
from attn_numba.bench.measure.runner import Settings, measure, stoppable
from attn_numba.bench.measure.timer import Timer
from attn_numba.bench.measure.workload import EveryHeadWorkload, Workload, repeated, torch
from attn_numba.bench.results import MEMORY_CEILING, Point, Run
from attn_numba.bench.studies import ablations, ahead, ceilings, mistakes
from attn_numba.bench.suites import RIVALS, Suite
from attn_numba.device import UnavailableError
from attn_numba.gpu import Gpu

Rungs = Sequence[ladder.Rung]

_BRISK_PAUSE_MS = 20  # for suites of many points, whose bursts are short
_DECODING_METHOD = (
    " Where heads are grouped, each peer is also given a group's heads as more query rows of one head, and its faster "
    "call counts. cuDNN's mask array is made beforehand. The copy is the faster of the driver's and our own kernel's, "
    "timed in the same way, and counts the bytes read and those written."
)


def conduct(suite: Suite, settings: Settings, own: Sequence[Any] = ()) -> Run:
    return globals()[suite.study](suite, settings, own)


def times(suite: Suite, settings: Settings, own: Rungs, timed: bool = True) -> Run:
    return measure(suite, [*map(Ours, own), *line_up(suite)], settings, timed)


memory = partial(times, timed=False)  # the peak bytes of each checked run


def backward_passes(suite: Suite, settings: Settings, own: Sequence[BackwardPass]) -> Run:
    ours, card = [passes.BY_NAME[name] for name in passes.names(suite.versions)], Gpu().card
    peers = [*suite.peers, *["sdpa-efficient"] * (card.capability < (8, 0))]  # all that PyTorch has for a T4
    entrants: list[Implementation] = [*map(OurBackward, [*own, *ours]), *map(PeerBackward, peers if torch() else ())]
    ahead.compile_passes(suite, card)
    return measure(suite, entrants, settings)


def _compiled(suite: Suite, own: Rungs) -> list[Implementation]:
    ahead.compile_versions(suite, Gpu().card)
    return [*map(Ours, own), *line_up(suite)]


def decoding(suite: Suite, settings: Settings, own: Rungs) -> Run:
    entrants, device, pace = _compiled(suite, own), Gpu(), Bursts(_BRISK_PAUSE_MS, timer={"clean": True})
    rates = ceilings.copy_rates(device, Timer(device, **pace.timer))
    run = measure(suite, entrants, settings, pace=pace)
    run.ceilings[MEMORY_CEILING], run.machine["copy_gbps"] = max(rates.values()), rates
    run.method += _DECODING_METHOD
    return run


def cliffs(suite: Suite, settings: Settings, own: Rungs) -> Run:
    return measure(suite, _compiled(suite, own), settings, pace=Bursts(_BRISK_PAUSE_MS))


def under_load(suite: Suite, settings: Settings, own: Rungs) -> Run:
    """Each kernel takes seconds at each point, so a peer takes part only if the rung that it rivals does."""
    rivals = tuple(RIVALS[name] for name in suite.versions if name in RIVALS)
    suite = suite._replace(peers=rivals or suite.peers)
    return measure(suite, _compiled(suite, own), settings, pace=Unbroken())


def on_real_inputs(suite: Suite, settings: Settings, own: Rungs) -> Run:
    """The model's own shapes and layers take the place of the suite's, which are GPT-2's."""
    if not torch():
        raise UnavailableError("The real suite needs PyTorch for CUDA. Give --recorded to see a run that was measured.")
    settings.progress(f"reading {suite.model}", 0)
    captured = capture.obtain(suite.model)

    def workload(point: Point) -> Workload:
        arrays = captured.of_layer(point.others["layer"]) if "layer" in point.others else []
        return EveryHeadWorkload(point, [repeated(array, point.shape[0]) for array in arrays])

    suite = suite._replace(points=[*captured.points, *(one for one in suite.points if "layer" not in one.others)])
    pace = Bursts(inputs="a model's own inputs where a problem has a layer, and otherwise on random normal ones")
    run = measure(suite, _compiled(suite, own), settings, pace=pace, workload=workload)
    run.machine["model"] = captured.model
    run.method += (
        f" The model is {captured.model}, at layers {', '.join(map(str, captured.layers))}, counted from 0. It read "
        f"the first {captured.q.shape[2]:,} tokens of the package's text.txt, and that one sequence is repeated over "
        "the batch. The error is the largest in the first, middle and last 32 rows of every head."
    )
    return run


def with_ablations(suite: Suite, settings: Settings, own: Rungs) -> Run:
    return measure(suite, line_up(suite, ablations.compiled(suite, Gpu().card)), settings)


def with_ceilings(suite: Suite, settings: Settings, own: Rungs) -> Run:
    run, device = times(suite, settings, own), Gpu()
    if not run.stopped:
        settings.progress("measuring the ceilings", 1)
        with stoppable(run):
            run.ceilings.update(ceilings.measure(device, Timer(device)))
    return run


def timing_mistakes(suite: Suite, settings: Settings, own: Rungs) -> Run:
    """Each mistake's claim is a row, beside the row of the same kernel timed with care."""
    quiet = Settings(settings.command, settings.budget)
    run = measure(suite, [], quiet)
    with stoppable(run):
        for number, (name, make, version, point) in enumerate(mistakes.MISTAKES):
            settings.progress(name, number / len(mistakes.MISTAKES))
            ours = Ours(ladder.choose(version, point.problem, Gpu()))
            if not run.at(point):
                careful = measure(suite._replace(points=(point,)), [ours], quiet)
                if careful.stopped:
                    raise KeyboardInterrupt
                run.rows += careful.rows
                run.machine["digests"] |= careful.machine["digests"]
            if (honest := run.at(point)[0]).ms:
                work = Workload(point)
                ours.call(work)
                Gpu().synchronize()
                claim = make(partial(ours.call, work), work)
                wrongly = replace(
                    honest, kernel=name, ms=claim, spread=None, samples=0, note="timed wrongly on purpose"
                )
                run.rows.append(wrongly)
    return run
