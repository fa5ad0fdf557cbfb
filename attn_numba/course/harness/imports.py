"""Which of the learner's files a Python answer uses, in whatever way it finds them and whenever it loads them."""

import os
import sys
from pathlib import Path
from typing import Any

from attn_numba.course.workspace.fingerprint import fingerprint_of
from attn_numba.toolchain.cache import cache_dir
from attn_numba.toolchain.python_file import is_installed

_SOURCES = (".py", ".cu", ".cuh", ".h", ".hpp")


class ImportLog:
    """Notes each source file that this process reads or runs from now on. It cannot be undone: it is for a worker."""

    def __init__(self) -> None:
        self._seen: dict[str, str | None] = {}
        self._cache = cache_dir()
        sys.addaudithook(self._hear)

    @property
    def fingerprints(self) -> dict[str, str]:
        """By path, and as each was when it was first read. A file that was made only for the run is gone by now."""
        return {name: found for name, found in list(self._seen.items()) if found and Path(name).is_file()}

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":  # which also covers a module that is loaded from its bytecode
            self._note(getattr(arguments[0], "co_filename", ""))
        elif event == "open" and not isinstance(arguments[0], int):
            self._note(os.fsdecode(arguments[0]))

    def _note(self, name: str) -> None:
        if name.lower().endswith(_SOURCES) and (name := os.path.normpath(Path(name).absolute())) not in self._seen:
            self._seen[name] = None  # first, since the fingerprint opens the file too
            if not is_installed(name) and not Path(name).is_relative_to(self._cache):
                self._seen[name] = fingerprint_of(Path(name))
