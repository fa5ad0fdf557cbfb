"""A workshop is a folder with lessons/ and exercises/ in it: a checkout, or one made by `attn init`."""

from pathlib import Path

from attn_numba.device import UnavailableError


def find_root(start: Path | None = None) -> Path:
    """The workshop that `start`, by default the current folder, lies in."""
    here = (start or Path.cwd()).resolve()
    for folder in (here, *here.parents):
        if (folder / "lessons").is_dir() and (folder / "exercises").is_dir():
            return folder
    raise UnavailableError(
        f"{here} is not inside a workshop (a folder with lessons/ and exercises/). "
        "Go to yours, or make one with `attn init DIR`."
    )
