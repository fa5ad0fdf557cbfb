"""Waiting for the learner to save a file.

It looks rather than being told, since a shared machine runs out of notifications, and a network's disk sends none.
"""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_SOURCES = (".py", ".cu", ".cuh", ".h", ".hpp")
_PAUSE = 0.15  # seconds

_Stamp = tuple[int, int, int]


class Saves:
    """Of the source files that match `pattern`. It starts at once, so a save made during a check is not lost."""

    def __init__(self, folder: Path, pattern: str) -> None:
        self._folder, self._pattern = folder, pattern
        self._others: set[Path] = set()
        self._seen = self._look()

    def follow(self, files: Iterable[Path]) -> None:
        """These too, wherever they lie."""
        new = set(files) - self._others
        self._others |= new
        self._seen = _stamps(new) | self._seen

    def wait(self) -> set[Path]:
        """The files that have been saved, made or removed since the last call, once the editor has finished."""
        before, now = None, self._look()
        while now == self._seen or now != before:
            time.sleep(_PAUSE)
            before, now = now, self._look()
        changed, self._seen = now.items() ^ self._seen.items(), now
        return {file for file, _ in changed}

    def _look(self) -> dict[Path, _Stamp]:
        return _stamps([*filter(self._is_source, self._folder.glob(self._pattern)), *self._others])

    def _is_source(self, file: Path) -> bool:
        hidden = any(part.startswith(".") for part in file.parts[len(self._folder.parts) :])  # drafts and checkpoints
        return file.suffix.lower() in _SOURCES and not hidden


def _stamps(files: Iterable[Path]) -> dict[Path, _Stamp]:
    found = {}
    for file in files:
        with suppress(OSError):
            status = file.stat()
            found[file] = status.st_mtime_ns, status.st_size, status.st_ino
    return found
