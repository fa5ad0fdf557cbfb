"""The one table of exercises, in the order of the course."""

import difflib
from pathlib import PurePath

from attn_numba.course.lessons import LESSONS
from attn_numba.course.task import Exercise

EXERCISES = {exercise.name: exercise for lesson in LESSONS for exercise in lesson.exercises}


def find(name: str) -> Exercise:
    if name in EXERCISES:
        return EXERCISES[name]
    close = difflib.get_close_matches(PurePath(name).stem.lower(), EXERCISES, n=1)
    help_text = f"Did you mean {close[0]}?" if close else f"The exercises are {', '.join(EXERCISES)}."
    raise ValueError(f"There is no exercise called {name!r}. {help_text}")
