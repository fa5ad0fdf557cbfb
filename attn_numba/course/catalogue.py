"""The one table of exercises, in the order of the course."""

import difflib
from pathlib import PurePath

from attn_numba.course.lessons import LESSONS
from attn_numba.course.task import Exercise

EXERCISES = {exercise.name: exercise for lesson in LESSONS for exercise in lesson.exercises}


def find(name: str) -> Exercise:
    """By its name, or by its file as a shell would complete it."""
    stem = PurePath(name).stem
    if stem in EXERCISES and PurePath(name).suffix in ("", EXERCISES[stem].suffix):
        return EXERCISES[stem]
    typed = stem.lower()
    close = difflib.get_close_matches(typed, EXERCISES, n=1)
    close = close or [one.name for one in EXERCISES.values() if typed and typed in f"{one.lesson}/{one.name}"][:4]
    help_text = f"Did you mean {' or '.join(close)}?" if close else "`attn list` shows them all."
    raise ValueError(f"There is no exercise called {name!r}. {help_text}")
