"""From a suite to a predicted run."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import count

from attn_numba import ladder
from attn_numba.backward import BackwardPass
from attn_numba.bench import passes, provenance
from attn_numba.bench.measure.runner import Settings, stoppable
from attn_numba.bench.predict.check import small_point
from attn_numba.bench.predict.rows import predicted_row
from attn_numba.bench.predict.rungs import PassName, Subject, rung_row, rung_rows
from attn_numba.bench.results import CLIMB, MEMORY_CEILING, Point, Row, Run
from attn_numba.bench.studies.ablations import ABLATIONS
from attn_numba.bench.suites import Suite
from attn_numba.cards import Card
from attn_numba.sim.timing import speeds

_METHOD = (
    "Nothing ran on a GPU. Each time is the time model's, summed over the kernel's launches; the limit, occupancy and "
    "waves are those of its longest launch."
)
_PROFILE = "`attn profile --device cpu` gives the time of each line."
_CHECK = (
    "A file was first checked on the simulator, for a wrong result, races and stray accesses, at a smaller problem of "
    "the same kind. `attn check --kernel` tries more."
)
_SCHEDULERS = 4  # of an SM
_PROBES = len(CLIMB).bit_length()  # about how many rungs a search for a file's place asks about

Files = Sequence[ladder.Rung | BackwardPass]


def predict_suite(suite: Suite, card: Card, settings: Settings, own: Files = ()) -> Run:
    """Every kernel of the suite that the model can read, and those of the user's files, at every point."""
    names = passes.names(suite.versions) if suite.backward else [*(step.name for step in suite.steps), *suite.versions]
    if suite.study == "with_ablations":
        able = [name for name in names if ladder.VERSIONS[name].runs_on(card.capability)]
        names += [ablation.label for ablation in ABLATIONS if ablation.version in able]
    run = _new_run(suite, card, settings, own)
    if suite.study == "with_ceilings":
        run.ceilings = _ceilings(card)
    elif suite.study == "decoding":
        run.ceilings = {MEMORY_CEILING: _ceilings(card)[MEMORY_CEILING]}
    announce = _announcer(settings, len(suite.points) * (len(own) + len(names)))
    subjects: dict[str, Subject] = {step.name: step for step in suite.steps}
    if suite.backward:
        subjects = {name: PassName(name) for name in names}
    requests = [
        (subjects.get(name, name), point) for point in suite.points for name in names if suite.takes_part(name, point)
    ]
    with stoppable(run), closing(rung_rows(card, requests)) as rows:
        for point in suite.points:
            for rung in own:
                announce(rung.name, point)
                run.rows.append(_checked_once(rung, point, card, run))
            for name in names:
                announce(name, point)
                if suite.takes_part(name, point):
                    run.rows.append(next(rows))
            settings.keep(replace(run, stopped="it was still running"))
    return run


def predict_places(suite: Suite, card: Card, settings: Settings, own: Files) -> Run:
    """The user's files, and only the rungs that it takes to find the two between which each one stands."""
    run = _new_run(suite, card, settings, own)
    announce = _announcer(settings, len(suite.points) * len(own) * (1 + _PROBES))
    with stoppable(run):
        for point in suite.points:
            for rung in own:
                announce(rung.name, point)
                run.rows.append(row := predicted_row(rung, point, card))
                if row.ms:
                    _add_neighbours(run, row, card, announce)
            settings.keep(replace(run, stopped="it was still running"))
    order = [rung.name for rung in own] + list(CLIMB)
    run.rows.sort(key=lambda row: (suite.points.index(row.point), order.index(row.kernel)))
    return run


def _checked_once(rung: ladder.Rung | BackwardPass, point: Point, card: Card, run: Run) -> Row:
    """Many of a suite's points are checked at the same small problem."""
    for row in run.only([rung.name]).rows:
        if row.ms and small_point(row.point) == small_point(point):
            return replace(predicted_row(rung, point, card, check=False), error=row.error, error_limit=row.error_limit)
    return predicted_row(rung, point, card)


def _add_neighbours(run: Run, own: Row, card: Card, announce: Callable[[str, Point], None]) -> None:
    """A binary search. It passes over a rung with no time, such as one in C++ where there is no compiler."""
    unasked = list(CLIMB)  # between the nearest rungs known to be slower and faster
    while unasked:
        middle = len(unasked) // 2
        name = unasked[middle]
        if all(row.kernel != name for row in run.at(own.point)):
            announce(name, own.point)
            run.rows.append(rung_row(card, (name, own.point)))
        if (lead := run.ratio(own.kernel, name, own.point)) is None:
            del unasked[middle]
        else:
            unasked = unasked[middle + 1 :] if lead > 1 else unasked[:middle]


def _new_run(suite: Suite, card: Card, settings: Settings, own: Files) -> Run:
    steps = {step.name: step.after for step in suite.steps}
    machine = provenance.describe(card, settings.command)
    machine["digests"] = provenance.digests([*steps, *suite.versions], suite.backward)
    left_out = (
        f"Left out: {', '.join(suite.peers)}. The time model needs a kernel's source, and has none for a library. "
        f"`attn bench --recorded --suite {suite.name}` has measured times for them."
    )
    method = " ".join([_METHOD, *[_PROFILE] * (not suite.backward), *[_CHECK] * bool(own)])
    return Run(suite.name, machine, method, predicted=True, left_out=left_out if suite.peers else "", steps=steps)


def _announcer(settings: Settings, total: int) -> Callable[[str, Point], None]:
    steps = count()
    return lambda name, point: settings.progress(f"predicting {name} at {point}", min(1, next(steps) / total))


def _ceilings(card: Card) -> dict[str, float]:
    """The rates that the model gives this card's memory and units."""
    rates = speeds.of(card)
    units = {"float32": 2 * 32 / rates.fp32.interval}  # operations a cycle, for each scheduler
    if card.capability >= (8, 0):
        units["mma.sync"] = 2 * 16 * 8 * 16 / rates.mma.interval
    if card.capability == (9, 0):
        units["wgmma"] = 2 * 16 * 256 * 16 / rates.wgmma.interval
    cycles = _SCHEDULERS * card.multiprocessors * rates.clock_mhz * 1e6
    return {MEMORY_CEILING: rates.dram_gbps} | {name: each * cycles / 1e12 for name, each in units.items()}
