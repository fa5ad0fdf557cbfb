"""One kernel at one point, as a row of a predicted run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from attn_numba import ladder
from attn_numba.backward import BackwardPass
from attn_numba.bench import passes
from attn_numba.bench.predict.check import checked
from attn_numba.bench.results import Point, Row, Status
from attn_numba.cards import Card
from attn_numba.device import UnavailableError
from attn_numba.sim.device import KernelFault, LaunchTooBig
from attn_numba.sim.prediction import Prediction, label
from attn_numba.sim.report import Finding
from attn_numba.sim.timing.device import Predictor, predict_launches


def predicted_row(rung: ladder.Rung | BackwardPass, point: Point, card: Card, check: bool = True) -> Row:
    """Someone's own file is checked first, unless the caller sees to that."""
    return replace(_row(rung, point, card, check), backward=isinstance(rung, BackwardPass))


def _row(rung: ladder.Rung | BackwardPass, point: Point, card: Card, check: bool) -> Row:
    is_foreign = not rung.lesson  # someone's own file, whose faults are results and not our bugs
    row = Row(rung.name, point, "ok", predicted=True)

    def refused(status: Status, note: str) -> Row:
        return Row(rung.name, point, status, note.removesuffix("."), predicted=True)

    def faulty(findings: Sequence[Finding]) -> Row:
        return refused(status_of(findings, is_foreign), in_words(findings))

    if point.problem.ranged:
        return refused("unsupported", "the time model reads no array, and so cannot know the key ranges")
    if obstacle := rung.obstacle(point.problem, Predictor(card)):
        return refused("unsupported", str(obstacle))
    try:
        if check and is_foreign and (row := checked(rung, point, card)).status != "ok":
            return row
        execute = partial(passes.on_new_arrays, rung) if isinstance(rung, BackwardPass) else rung.execute
        launches = predict_launches(execute, point.problem, card)
    except LaunchTooBig as error:
        return refused("unsupported", f"it cannot be checked: {error}")
    except KernelFault as fault:
        return faulty(fault.report.findings)
    except MemoryError as error:
        return refused("out-of-memory", str(error))
    except UnavailableError as error:
        return refused("unsupported", str(error))
    except (Exception, SystemExit) as error:
        if not is_foreign:
            raise
        cause = next(iter(str(error).splitlines()), "")
        return refused("failed", f"{type(error).__name__}: {cause}; `attn check --kernel` says more")
    if not launches:
        return refused("failed", "it launches no kernel")
    return _with_time(row, launches) if launches[-1].ok else faulty(launches[-1].findings)


def status_of(findings: Sequence[Finding], is_foreign: bool) -> Status:
    """It is no failure to use what the simulator lacks, nor, in a rung, to need more than a card has."""
    excused = {"unsupported"} if is_foreign else {"unsupported", "launch-limit"}
    return "unsupported" if {finding.kind for finding in findings if not finding.advice} <= excused else "failed"


def in_words(findings: Sequence[Finding]) -> str:
    return " ".join(str(finding) for finding in findings if not finding.advice).removesuffix(".")


def _with_time(row: Row, launches: list[Prediction]) -> Row:
    """Launches run one after another, and the longest speaks for them all."""
    longest = max(launches, key=lambda launch: launch.ms or 0)
    assert longest.limit and longest.occupancy
    fills = [launch.occupancy for launch in launches if launch.occupancy]
    return replace(
        row,
        ms=sum(launch.ms or 0 for launch in launches),
        label=label(longest.gpu, longest.validated, all(launch.from_machine_code for launch in launches)),
        limit=longest.limit.name,
        explanation=longest.limit.explanation,
        occupancy=longest.occupancy.share,
        waves=longest.occupancy.waves,
        registers=max(fill.registers for fill in fills),
        shared_bytes=max(fill.shared_bytes for fill in fills),
        note=" ".join(dict.fromkeys(note for launch in launches for note in launch.notes)),
    )
