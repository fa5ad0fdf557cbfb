"""A part is a query row's attention over some of its keys. Two parts merge into one, by their log-sum-exps.

A log-sum-exp is kept here as its two terms, `top + log2(total)`. Added up, a huge `top` would swallow the other. The
output is kept as the online softmax keeps it, not yet divided by `total`. In memory, a part is the row's `dim` float32
and then those two. A thread works on four columns of it.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from attn_numba.device import Array
from attn_numba.kernels import ptx
from attn_numba.kernels.common import LOWEST, ZERO, inlined
from attn_numba.kernels.fragments import ELEMENT_BYTES, FLOAT_BYTES, LN_2, MAX, SUM, inverse, lane, quad_sum

COLUMNS = 4
SPARE = 8  # floats after a row's columns: `top` and `total`, and padding against bank conflicts


class Part(NamedTuple):
    top: float  # the maximum of the scaled scores, to base 2
    total: float  # the sum of the weights, each exp2(scaled score - top)
    acc: tuple[float, float, float, float]


def row_bytes(dim: int) -> int:
    return (dim + SPARE) * FLOAT_BYTES


@inlined
def empty() -> Part:
    """The part of no keys. Merging it changes nothing."""
    return Part(LOWEST, ZERO, (ZERO, ZERO, ZERO, ZERO))


@inlined
def merge(a: Part, b: Part) -> Part:
    top = ptx.fmax(a.top, b.top)
    x, y = ptx.exp2(a.top - top), ptx.exp2(b.top - top)  # restate both against the larger maximum
    (a0, a1, a2, a3), (b0, b1, b2, b3) = a.acc, b.acc
    return Part(top, x * a.total + y * b.total, (x * a0 + y * b0, x * a1 + y * b1, x * a2 + y * b2, x * a3 + y * b3))


@inlined
def share(first_row: int, acc: Array, state: Array) -> None:
    """Put a warp's 16 parts in shared memory, straight from its accumulator."""
    dim = 8 * len(acc)
    for half in range(2):
        row, total = first_row + (8 * half + lane() // 4) * (dim + SPARE) * FLOAT_BYTES, quad_sum(state[SUM, half])
        for j in range(len(acc)):
            ptx.store_shared_pair(row + (8 * j + 2 * (lane() % 4)) * FLOAT_BYTES, (acc[j, half, 0], acc[j, half, 1]))
        if lane() % 4 == 0:
            ptx.store_shared_pair(row + dim * FLOAT_BYTES, (state[MAX, half], total))


@inlined
def load_shared(row: int, column: int, dim: int) -> Part:
    top, total = ptx.load_shared_pair(row + dim * FLOAT_BYTES)
    return Part(top, total, ptx.load_shared_floats(row + column * FLOAT_BYTES))


@inlined
def store(row: int, column: int, dim: int, part: Part) -> None:
    ptx.store_floats(row + column * FLOAT_BYTES, part.acc)
    if column == 0:
        ptx.store_floats(row + dim * FLOAT_BYTES, (part.top, part.total, ZERO, ZERO))


@inlined
def load(row: int, column: int, dim: int) -> Part:
    top, total, _, _ = ptx.load_floats(row + dim * FLOAT_BYTES)
    return Part(top, total, ptx.load_floats(row + column * FLOAT_BYTES))


@cache
def finishing_as(dtype: str) -> Callable[..., None]:
    pack = ptx.pack(dtype)

    @inlined
    def finish(out: Array, lse: Array | None, where: tuple[int, int, int], column: int, part: Part) -> None:
        """Write the result, from a part that has all the row's keys. `where` is its batch, head and row."""
        factor, (x0, x1, x2, x3) = inverse(part.total), part.acc
        words = pack(x0 * factor, x1 * factor), pack(x2 * factor, x3 * factor)
        ptx.store_words(ptx.global_address(out[where]) + column * ELEMENT_BYTES, words, column < out.shape[3])
        if lse is not None:  # noqa: SIM102 (settled by the compiler)
            if column == 0:
                lse[where] = (part.top + ptx.log2(part.total)) * LN_2

    return finish
