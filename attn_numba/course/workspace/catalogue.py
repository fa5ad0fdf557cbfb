"""The one table of exercises, in the order of the course."""

import difflib
from contextlib import suppress
from pathlib import Path, PurePath

from attn_numba.course.exercises import LESSONS
from attn_numba.course.task import Exercise
from attn_numba.course.workspace import selection
from attn_numba.course.workspace.own import own_exercises
from attn_numba.device import UnavailableError
from attn_numba.workshop import find_root

EXERCISES = {exercise.name: exercise for lesson in LESSONS for exercise in lesson.exercises}


def exercises_in(root: Path | None) -> dict[str, Exercise]:
    """All of them, unless the workshop is a class's bundle."""
    chosen = selection.read(root)
    if chosen is None:
        return EXERCISES
    known = EXERCISES | {one.name: one for file in chosen.own.items() for one in own_exercises(*file)}
    if unknown := sorted(chosen.starters.keys() - known):
        raise UnavailableError(f"This attn-numba lacks the bundle's {unknown[0]}. Use the bundle's own start.py.")
    return {name: known[name] for name in chosen.starters}


def exercises_here() -> dict[str, Exercise]:
    """Those of the current workshop, or all of them outside one."""
    root = None
    with suppress(UnavailableError):
        root = find_root()
    return exercises_in(root)


def find(name: str) -> Exercise:
    """By its name, or by its file as a shell would complete it."""
    stem, exercises = PurePath(name).stem, exercises_here()
    if stem in exercises and PurePath(name).suffix in ("", exercises[stem].suffix):
        return exercises[stem]
    typed = stem.lower()
    close = difflib.get_close_matches(typed, exercises, n=1)
    close = close or [one.name for one in exercises.values() if typed and typed in f"{one.lesson}/{one.name}"][:4]
    help_text = f"Did you mean {' or '.join(close)}?" if close else "`attn list` shows them all."
    raise ValueError(f"There is no exercise called {name!r}. {help_text}")
