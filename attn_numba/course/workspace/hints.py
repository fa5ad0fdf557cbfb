"""Hints, given out one at a time. The progress file remembers how many have been seen."""

from contextlib import suppress
from pathlib import Path

from attn_numba.course.task import Exercise
from attn_numba.course.workspace import progress
from attn_numba.device import UnavailableError


def reveal(root: Path, exercise: Exercise, number: int | None = None) -> list[str]:
    """The hints up to `number`, or up to the first unseen one, each under its number."""
    total = len(exercise.hints)
    if number is not None and not 1 <= number <= total:
        raise ValueError(f"{exercise.name} has {total} hints, so there is no hint {number}.")
    seen = progress.hints_seen(root, exercise.name)
    number = number or min(seen + 1, total)
    if number > seen:
        with suppress(OSError, UnavailableError):  # a read-only workshop still gives any hint by its number
            progress.update(root, exercise.name, hints=number)
    return [f"Hint {place} of {total}: {text}" for place, text in enumerate(exercise.hints[:number], start=1)]


def after_the_last(root: Path, exercise: Exercise) -> str:
    worked = f" A worked answer is in {exercise.solution}." if (root / exercise.solution).exists() else ""
    return f"There are no more hints.{worked}"
