"""The one place where a fault that is not ours becomes a plain message and exit status 2."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from attn_numba.device import UnavailableError
from attn_numba.system import in_a_line, is_machine_trouble, writing_to
from attn_numba.toolchain import CompileError

CANNOT_RUN = 2


class UsageError(Exception):
    """The command was given something it cannot use. The message says what came, and what works."""


@contextmanager
def explained() -> Iterator[None]:
    """Anything not named here is a bug in the package, and keeps its traceback."""
    try:
        try:
            yield
        finally:
            _flush()
    except (UsageError, UnavailableError, CompileError) as error:
        _stop(str(error))
    except Exception as error:
        if not isinstance(error, OSError) and not is_machine_trouble(error):
            raise
        _stop(in_a_line(error))


def warn(message: str | None) -> None:
    """On standard error, and not through rich, which would read brackets in it as markup."""
    if message:
        with suppress(OSError):  # it may go to the same full disk
            print(f"attn: {message}", file=sys.stderr)


def _flush() -> None:
    """Now, and not as Python exits, when a full disk would give a traceback of sorts and exit status 120."""
    try:
        with writing_to("standard output"), suppress(BrokenPipeError):
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def _stop(message: str) -> None:
    warn(message)
    raise SystemExit(CANNOT_RUN)
