"""`attn hint`: a nudge, then more, then nearly the answer."""

import textwrap
from typing import Annotated

import typer

from attn_numba.cli.errors import CANNOT_RUN, UsageError, warn
from attn_numba.system import is_out_of_room
from attn_numba.workshop import find_root


def hint(
    name: Annotated[str | None, typer.Argument(help="An exercise. By default, the next unsolved one.")] = None,
    number: Annotated[int | None, typer.Option(metavar="N", help="Show the hints up to this one.")] = None,
) -> None:
    """Give the next hint for an exercise, under those you have seen."""
    from attn_numba.course.workspace import catalogue, hints, progress

    root = find_root()
    try:
        exercise = catalogue.find(name) if name is not None else progress.next_exercise(root)
        if exercise is None:
            print(progress.closing_words(root))
            return
        shown = hints.reveal(root, exercise, number)
    except ValueError as error:
        raise UsageError(str(error)) from None

    more = len(shown) < len(exercise.hints)
    by_number = f" --number {len(shown) + 1}" if shown.unsaved else ""
    closing = f"For another: attn hint {exercise.name}{by_number}" if more else hints.after_the_last(root, exercise)
    print(exercise.file, *map(_wrapped, shown), closing, sep="\n\n")
    warn(shown.note)
    if is_out_of_room(shown.unsaved):
        raise typer.Exit(CANNOT_RUN)


def _wrapped(text: str) -> str:
    """Line by line, since a hint may end in code."""
    return "\n".join(textwrap.fill(line, 100, break_on_hyphens=False) for line in text.split("\n"))
