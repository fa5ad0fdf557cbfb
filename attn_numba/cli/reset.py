"""`attn reset`: start an exercise afresh."""

from typing import Annotated

import typer

from attn_numba.cli.arguments import exercises_named
from attn_numba.workshop import find_root


def reset(names: Annotated[list[str], typer.Argument(metavar="NAME...", help="Exercises.")]) -> None:
    """Put an exercise's starter back, and keep a copy of your work."""
    from attn_numba.course.workspace import backups

    exercises, root = exercises_named(names), find_root()
    for exercise in exercises:
        backup = backups.reset(root, exercise)
        kept = f"Your work is kept in {backup}" if backup else "There was no work of yours to keep."
        print(f"{exercise.file} is the starter again. {kept}")
