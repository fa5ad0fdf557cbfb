"""A workshop is a folder with lessons/ and exercises/ in it: a checkout, or one made by `attn init`."""

import os
from pathlib import Path

from attn_numba.device import UnavailableError


def find_root(start: Path | None = None) -> Path:
    """The workshop that `start` lies in. By default: the current folder's, or else the one ATTN_WORKSHOP names."""
    here = (start or Path.cwd()).resolve()
    folders = [here, *here.parents]
    if start is None and os.environ.get("ATTN_WORKSHOP"):
        folders.append(Path(os.environ["ATTN_WORKSHOP"]).resolve())
    for folder in folders:
        if (folder / "lessons").is_dir() and (folder / "exercises").is_dir():
            return folder
    raise UnavailableError(
        f"{here} is not inside a workshop (a folder with lessons/ and exercises/). "
        "Go to yours, or make one with `attn init DIR`."
    )
