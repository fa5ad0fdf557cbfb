"""`attn init`"""

from pathlib import Path
from typing import Annotated

import typer

from attn_numba.cli.errors import UsageError
from attn_numba.workshop import PARTS, lay_out, materials


def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where the workshop goes.")]) -> None:
    """Lay out the lessons, exercises and solutions in a folder. Never overwrites a file."""
    from attn_numba.course.catalogue import EXERCISES
    from attn_numba.course.starters import starter_text

    root = folder.expanduser().absolute()
    for path in (root, *(root / part for part in PARTS)):
        if path.exists() and not path.is_dir():
            raise UsageError(f"{path} is a file, and the workshop needs a folder there. Choose another place.")
    layout = lay_out(root, {Path(one.file): starter_text(materials(), one) for one in EXERCISES.values()})
    kept = f"; kept the {len(layout.kept)} already there" if layout.kept else ""
    print(f"Added {len(layout.added)} file{'' if len(layout.added) == 1 else 's'} to {root}{kept}.")
    print("To begin, go to that folder and run: attn lab")
