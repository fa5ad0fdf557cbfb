"""Hints, given out one at a time. The progress file remembers how many have been seen."""

from pathlib import Path

from attn_numba.course.task import Exercise
from attn_numba.course.workspace import progress
from attn_numba.device import UnavailableError
from attn_numba.system import in_a_line


class Hints(list[str]):
    """Each under its number."""

    note: str | None = None  # about the progress file
    unsaved: Exception | None = None  # why it could not be told that these have been seen


def reveal(root: Path, exercise: Exercise, number: int | None = None) -> Hints:
    """The hints up to `number`, or up to the first unseen one. A read-only workshop still gives them."""
    total = len(exercise.hints)
    if number is not None and not 1 <= number <= total:
        raise ValueError(f"{exercise.name} has {total} hints, so there is no hint {number}.")
    hints, seen = Hints(), 0
    try:
        seen = progress.hints_seen(root, exercise.name)
        if (wanted := number or min(seen + 1, total)) > seen:
            hints.note = progress.update(root, exercise.name, hints=wanted)
    except (OSError, UnavailableError) as error:
        hints.unsaved, hints.note = error, f"The count of hints could not be saved. {in_a_line(error)}"
    shown = exercise.hints[: number or seen + 1]
    hints += [f"Hint {place} of {total}: {text}" for place, text in enumerate(shown, start=1)]
    return hints


def after_the_last(root: Path, exercise: Exercise) -> str:
    worked = f" A worked answer is in {exercise.solution}." if (root / exercise.solution).exists() else ""
    return f"There are no more hints.{worked}"
