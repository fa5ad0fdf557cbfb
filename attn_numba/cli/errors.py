"""The one place where a fault that is not ours becomes a plain message and exit status 2."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from attn_numba.device import UnavailableError
from attn_numba.toolchain import CompileError

CANNOT_RUN = 2


class UsageError(Exception):
    """The command was given something it cannot use. The message says what came, and what works."""


@contextmanager
def explained() -> Iterator[None]:
    """Anything not named here is a bug in the package, and keeps its traceback."""
    try:
        yield
    except (UsageError, UnavailableError, CompileError) as error:
        _stop(str(error))
    except OSError as error:
        if error.filename is None:
            raise
        _stop(f"{error.filename}: {error.strerror}")


def _stop(message: str) -> None:
    print(f"attn: {message}", file=sys.stderr)  # not through rich, which would read brackets in it as markup
    raise SystemExit(CANNOT_RUN)
