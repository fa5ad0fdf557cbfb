"""The few figures that sum up a run: each is a geometric mean over its points, with the worst of them."""

import statistics
from collections.abc import Callable
from typing import NamedTuple

from attn_numba.bench.results import Point, Row, Run

LARGE_CACHE = 256_000_000  # bytes. With fewer, starting and ending the kernels is much of the time


class Headline(NamedTuple):
    mean: float
    worst: float
    at: Point  # where it is worst
    points: int


def lead(run: Run, kernel: str) -> Headline | None:
    """How many times as fast a kernel is as the fastest peer at each point."""
    return _over(run, kernel, run.share_of_best_peer, min)


def share_of_copy(run: Run, kernel: str) -> Headline | None:
    """Its GB/s over those of a plain copy, where the cache is large."""
    return _over(run, kernel, lambda row: run.share_of_copy(row) if row.point.cache_bytes >= LARGE_CACHE else None, min)


def padding_cost(run: Run, kernel: str) -> Headline | None:
    """Its time on a padded batch, over its time on the visible keys alone."""
    return _over(run, kernel, lambda row: padded_over_unpadded(run, row), max)


def error_over_peer(run: Run, kernel: str, peer: str) -> Headline | None:
    """Its largest error over a peer's."""
    theirs = {row.point: row.error for row in run.rows if row.kernel == peer}
    return _over(run, kernel, lambda row: _quotient(row.error, theirs.get(row.point)), max)


def padded_over_unpadded(run: Run, row: Row) -> float | None:
    return _quotient(row.ms, run.ms(row.kernel, row.point.unpadded)) if row.point.problem.ranged else None


def _quotient(above: float | None, below: float | None) -> float | None:
    return above / below if above and below else None


def _over(run: Run, kernel: str, figure: Callable[[Row], float | None], worst: Callable[..., Point]) -> Headline | None:
    figures = {row.point: value for row in run.rows if row.kernel == kernel and (value := figure(row))}
    if not figures:
        return None
    at = worst(figures, key=figures.get)
    return Headline(statistics.geometric_mean(figures.values()), figures[at], at, len(figures))
