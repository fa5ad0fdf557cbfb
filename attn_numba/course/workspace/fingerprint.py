"""Telling whether a file has really been edited, since it was handed out or since it passed."""

import hashlib
import json
from functools import cache
from pathlib import Path

from attn_numba.course.workspace import selection
from attn_numba.toolchain import CompileError, read_source
from attn_numba.toolchain.python_file import is_installed
from attn_numba.toolchain.sources import gather

STARTERS_FILE = Path(__file__).with_name("starters.json")
_EARLIER_FILE = Path(__file__).with_name("earlier_starters.json")  # as a release worded them


def fingerprint(text: str) -> str:
    """Blind to what editors change unasked: tabs, spaces at a line's end and blank lines."""
    lines = (line.expandtabs(4).rstrip() for line in text.split("\n"))
    return hashlib.sha256("\n".join(filter(None, lines)).encode()).hexdigest()[:20]


def fingerprint_of(path: Path) -> str | None:
    try:
        return fingerprint(read_source(path))
    except CompileError:
        return None


def headers_of(file: Path) -> dict[str, str]:
    """The fingerprints of the user's own files that a CUDA C++ file includes, by their paths."""
    try:
        headers = gather(file).originals[1:]
    except CompileError:  # which its check will report
        return {}
    return {str(header): fingerprint_of(header) or "" for header in headers if not is_installed(header)}


def starter_fingerprints(file: Path = STARTERS_FILE) -> dict[str, str]:
    """By exercise. They ship in the package because a learner's workshop may not hold the solutions."""
    return json.loads(file.read_bytes())["starters"]


def is_untouched(found: str | None, starter: str | None) -> bool:
    """Whether a file's fingerprint is that of the starter, in today's wording or as it was once handed out."""
    return found is not None and (found == starter or (found, starter) in _rewordings())


@cache
def _rewordings() -> set[tuple[str, str | None]]:
    today = starter_fingerprints()
    return {(earlier, today.get(name)) for name, earlier in starter_fingerprints(_EARLIER_FILE).items()}


def starters_in(root: Path) -> dict[str, str]:
    """The fingerprints of the starters that this workshop began with."""
    chosen = selection.read(root)
    return {name: fingerprint(text) for name, text in chosen.starters.items()} if chosen else starter_fingerprints()
