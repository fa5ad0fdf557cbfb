"""`attn submit`"""

import getpass
from typing import Annotated

import typer

from attn_numba.cli.errors import UsageError
from attn_numba.workshop import find_root


def submit(
    name: Annotated[str | None, typer.Argument(help="Yours, which names the zip. By default, your login.")] = None,
) -> None:
    """Pack your exercises into a zip to hand in, and say which are still unsolved."""
    from attn_numba.classroom import submission
    from attn_numba.course.workspace import progress

    root = find_root()
    try:
        archive = submission.pack(root, getpass.getuser() if name is None else name)
    except ValueError as error:
        raise UsageError(str(error)) from None
    if progress.damage(root):
        print(f"The progress file in {root / '.attn'} was damaged, so your answers are being checked afresh.")
    unsolved = submission.unsolved(root)
    print(f"Still unsolved ({len(unsolved)}):" if unsolved else "Every exercise is solved.")
    for exercise, reason in unsolved.items():
        print(f"  {exercise}: {reason}")
    for path in submission.left_behind(root):
        print(f"Not packed, since it is no exercise, and none beside it imports it: {path}")
    print(f"Nothing has been sent. Hand in this file: {archive}")
