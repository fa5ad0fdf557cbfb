"""Raising the limits on a launch's steps and work, for one whose size was checked beforehand."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

factor: ContextVar[float] = ContextVar("factor", default=1)


@contextmanager
def raised() -> Iterator[None]:
    """Far enough that the limits refuse nothing that `sizing` has admitted."""
    token = factor.set(8)
    try:
        yield
    finally:
        factor.reset(token)
