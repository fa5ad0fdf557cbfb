"""A cache of built files that many processes can share.

An entry appears by an atomic rename, so it is whole or absent. The lock only saves building it twice, and the
operating system releases it when its holder dies.
"""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from attn_numba.device import UnavailableError
from attn_numba.system import write_whole

FORMAT = 1


def cache_dir() -> Path:
    """Where this user's built files go. It is always safe to delete."""
    if chosen := os.environ.get("ATTN_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    try:
        from platformdirs import user_cache_path
    except ImportError:  # a bare checkout on a stock GPU image, which is Linux
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "attn-numba").absolute()
    return user_cache_path("attn-numba", appauthor=False, opinion=False).absolute()


def cached(key: Sequence[object], build: Callable[[], bytes], suffix: str = "") -> Path:
    """The file that holds what `build` returns. It is called only if no process has built `key` before.

    `key` must cover everything that the result depends on, in parts whose `repr` is the same in every process.
    """
    digest = hashlib.sha256(ascii(tuple(key)).encode()).hexdigest()[:32]
    entry = cache_dir() / f"v{FORMAT}" / f"{digest}{suffix}"
    with _explaining_disk_errors():
        if entry.exists():
            return entry
        entry.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(entry.with_name(f"{digest}.lock"))
        lock.acquire()
    try:
        if not entry.exists():
            content = build()
            with _explaining_disk_errors():
                write_whole(entry, content)
    finally:
        lock.release()
    return entry


@contextmanager
def _explaining_disk_errors() -> Iterator[None]:
    try:
        yield
    except (OSError, NotImplementedError) as error:  # filelock raises the latter on a file system without locks
        raise UnavailableError(
            f"Cannot write to the cache in {cache_dir()} ({error}). Set ATTN_CACHE_DIR to a folder on a local disk."
        ) from error
