"""A GPU that drives a display has a watchdog, which ends a kernel after about 2 s and resets the GPU.

There a problem is approached in steps, each of at most four times the work of the one before, so that a call which
would come near the limit is foreseen and never made.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

from attn_numba.bench.results import Point
from attn_numba.gpu import Gpu

LONGEST_MS = 1000
_FIRST_LENGTH = 128  # a whole tile, for a kernel that takes no less
_CACHE_MARGIN = 4  # a problem that outgrows the caches may be this much slower than a small one suggests


def is_on(device: Gpu) -> bool:
    return bool(device.attribute("KERNEL_EXEC_TIMEOUT"))


def objection(device: Gpu, point: Point, time: Callable[[Point], float], longest_ms: float = LONGEST_MS) -> str | None:
    """Why a call at `point` must not be made on this GPU. `time` gives the milliseconds of one at a smaller point."""
    if not is_on(device):
        return None
    for step, following in pairwise(_steps(point)):
        ms_per_score = time(step) / _scores(step)
        estimate = ms_per_score * _scores(point)
        if estimate * _CACHE_MARGIN <= longest_ms:
            break
        if ms_per_score * _scores(following) > longest_ms:
            return (
                f"about {estimate / 1e3:,.1f} s a call, too long for a GPU that drives a display: "
                "its watchdog ends a kernel after 2 s. Give a smaller --shape"
            )
    return None


def _steps(point: Point) -> Iterator[Point]:
    """From one short head up to `point`: first the heads grow, then the batch, then the lengths."""
    problem = point.problem
    batch, heads, length = 1, 1, _FIRST_LENGTH
    while True:
        cut = point.cut_to(length)
        kv_heads = problem.kv_heads if heads == problem.heads else heads
        yield cut._replace(shape=(batch, heads, *cut.shape[2:]), kv_heads=kv_heads)
        if heads < problem.heads:
            heads = min(4 * heads, problem.heads)
        elif batch < problem.batch:
            batch = min(4 * batch, problem.batch)
        elif cut != point:
            length *= 2
        else:
            return


def _scores(point: Point) -> int:
    """With no mask, since a slow kernel may compute the masked ones too."""
    problem = point.problem
    return problem.batch * problem.heads * problem.n_q * problem.n_k
