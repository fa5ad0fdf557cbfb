"""The online softmax of v7 and v8, done on the tensor cores' accumulators where they lie: in registers.

A warp holds 16 query rows. Its scores and its output, `acc`, are local arrays of shape (columns / 8, 2, 2), in which
lane `l`'s element `[j, half, i]` belongs to

    row     8 * half + l // 4
    column  8 * j + 2 * (l % 4) + i

So a lane works on two rows, and shares each with just three neighbours: its quad. Scores count in powers of two,
`exp(x) = exp2(x * log2(e))`, with that factor folded into `scale`, which has to be positive.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import cuda, int32, uint32

from attn_numba.device import Array, Device
from attn_numba.kernels import ptx
from attn_numba.kernels.common import ALL_LANES, LOWEST, MASKED, ONE, ZERO, constant, inlined
from attn_numba.kernels.options import Options
from attn_numba.kernels.repack import negated
from attn_numba.kernels.schedule import KeyMask, key_range

ROWS = 16
ELEMENT_BYTES, FLOAT_BYTES = 2, 4
CHUNK = 16  # bytes: one cp.async, one row of an ldmatrix block, and what the swizzle moves
CHUNK_COLUMNS = CHUNK // ELEMENT_BYTES  # a dim is a multiple of this
STEP = 16  # the columns of A, and the rows of B, that one product on the tensor cores uses up
STEP_BYTES = STEP * ELEMENT_BYTES

# What a lane knows of each of its two rows: a local array of shape STATE, indexed [field, half].
STATE = (3, 2)
MAX = 0  # subtracted from the scaled scores; it may lag behind their true maximum by up to SLACK
SUM = 1  # of this lane's weights
RESCALE = 2  # restates the old terms against a maximum that has just risen

SLACK = constant(8)  # weights then reach 2^8 at most, which float16 holds as precisely as it holds 1
HUGE = constant(2**20)  # beyond this, rounding a scaled score moves it by more than a sliver of SLACK
TINY = 2.0**-120  # stands in for a scale of 0, since 0 * MASKED is NaN
LN_2 = constant(math.log(2))


def whole_steps(dim: int) -> int:
    """The columns that the tensor cores work on. Those that the arrays lack are zeros in shared memory."""
    return -(-dim // STEP) * STEP


def tile_width(dim: int) -> int:
    """The columns that a tile has room for: 32, 64, 128 or 256."""
    return max(32, 1 << (dim - 1).bit_length())


def with_positive_scale(device: Device, q: Array, scale: float) -> tuple[Array, np.float32]:
    """Q and the scale, in the form that the functions below need."""
    return negated(device, q) if scale < 0 else q, np.float32(max(abs(scale) * math.log2(math.e), TINY))


@inlined
def lane() -> int:
    return int32(cuda.threadIdx.x & 31)


@inlined
def clear(acc: Array) -> None:
    for j in range(len(acc)):
        for half in range(2):
            acc[j, half, 0] = acc[j, half, 1] = ZERO


@inlined
def put(registers: Array, operand: tuple[int, int, int, int]) -> None:
    registers[0], registers[1], registers[2], registers[3] = operand


@inlined
def get(registers: Array) -> tuple[int, int, int, int]:
    return registers[0], registers[1], registers[2], registers[3]


@inlined
def reset(state: Array) -> None:
    for half in range(2):
        state[MAX, half], state[SUM, half] = LOWEST, ZERO


@inlined
def lane_max(scores: Array, half: int) -> float:
    even, odd = scores[0, half, 0], scores[0, half, 1]  # two chains, so that neither waits for its last result
    for j in range(1, len(scores)):
        even, odd = ptx.fmax(even, scores[j, half, 0]), ptx.fmax(odd, scores[j, half, 1])
    return ptx.fmax(even, odd)


@inlined
def is_huge(state: Array) -> bool:
    return ptx.fmax(abs(state[MAX, 0]), abs(state[MAX, 1])) > HUGE


@inlined
def hide(scores: Array, half: int, seen: int) -> None:
    """Mask all but the first `seen` keys of one of this lane's two rows."""
    mine = int32(seen - 2 * (lane() % 4))
    for j in range(len(scores)):
        for i in range(2):
            scores[j, half, i] = scores[j, half, i] if int32(8 * j + i) < mine else MASKED


@cache
def softmax_steps(options: Options) -> tuple[Callable[..., None], Callable[..., Any]]:
    """`mask` and `raise_maxima`, which come before `exponentiate`."""

    @inlined
    def mask(scores: Array, key_mask: KeyMask, first_row: int, first_key: int) -> None:
        """Hide the keys that a row may not see. Only tiles on the diagonal or at the end have any."""
        if int32(first_key + 8 * len(scores)) > key_range(key_mask, first_row)[1] or not options.mask_edges_only:
            for half in range(2):
                _, end_key = key_range(key_mask, first_row + 8 * half + lane() // 4)
                hide(scores, half, end_key - first_key)

    @inlined
    def raise_maxima(scores: Array, state: Array, scale: float) -> tuple[bool, float]:
        """Keep MAX near enough to the top score. Returns whether it moved, and the scale that the scores still need.

        After the first tile it hardly ever has to move, which spares the shuffles and the rescaling.
        """
        tops = lane_max(scores, 0) * scale, lane_max(scores, 1) * scale
        outgrown = ptx.fmax(tops[0] - state[MAX, 0], tops[1] - state[MAX, 1]) > SLACK
        if options.conditional_rescaling and not cuda.any_sync(ALL_LANES, outgrown | is_huge(state)):
            return False, scale

        for half in range(2):
            top = ptx.fmax(tops[half], state[MAX, half])
            top = ptx.fmax(top, cuda.shfl_xor_sync(ALL_LANES, top, 1))
            top = ptx.fmax(top, cuda.shfl_xor_sync(ALL_LANES, top, 2))
            state[RESCALE, half] = ptx.exp2(state[MAX, half] - top)
            state[SUM, half] *= state[RESCALE, half]
            state[MAX, half] = top
        if cuda.any_sync(ALL_LANES, is_huge(state)):
            multiply_rows(scores, (scale, scale))  # rounds them as their maximum was, so that the two cancel
            return True, ONE
        return True, scale

    return mask, raise_maxima


@inlined
def exponentiate(scores: Array, state: Array, scale: float) -> None:
    """Turn scores into weights, in place."""
    for j in range(len(scores)):
        for half in range(2):
            for i in range(2):
                scores[j, half, i] = ptx.exp2(ptx.fma(scores[j, half, i], scale, -state[MAX, half]))
                state[SUM, half] += scores[j, half, i]


@inlined
def multiply_rows(acc: Array, factors: Any) -> None:
    for j in range(len(acc)):
        for half in range(2):
            for i in range(2):
                acc[j, half, i] *= factors[half]


@inlined
def quad_sum(lane_sum: float) -> float:
    lane_sum += cuda.shfl_xor_sync(ALL_LANES, lane_sum, 1)
    return lane_sum + cuda.shfl_xor_sync(ALL_LANES, lane_sum, 2)


@inlined
def inverse(row_sum: float) -> float:
    """What a row's accumulator is multiplied by in the end. A row that saw no key is zero."""
    return ptx.reciprocal(row_sum) if row_sum != ZERO else ZERO


@inlined
def inverse_sums(lane_sums: Any) -> tuple[float, float]:
    return inverse(quad_sum(lane_sums[0])), inverse(quad_sum(lane_sums[1]))


@inlined
def store_lse(lse: Array, first_row: int, state: Array) -> None:
    """Write the log-sum-exp to the rows of `lse`, (n_q,), that exist. That of a row that saw no key is -inf."""
    for half in range(2):
        row_sum, row = quad_sum(state[SUM, half]), int32(first_row + 8 * half + lane() // 4)
        if row >= 0 and lane() % 4 == 0:
            lse[uint32(row)] = (state[MAX, half] + ptx.log2(row_sum)) * LN_2


@cache
def rounding_to(dtype: str) -> tuple[Callable[..., Any], Callable[..., None]]:
    """The two ways out of an accumulator, `as_operand` and `store`, for "float16" or "bfloat16"."""
    pack = ptx.pack(dtype)

    @inlined
    def as_operand(weights: Array, step: int) -> tuple[int, int, int, int]:
        """16 columns of weights as the A of a product. Two accumulators side by side already have its layout."""
        left, right = 2 * step, 2 * step + 1
        return (
            pack(weights[left, 0, 0], weights[left, 0, 1]),
            pack(weights[left, 1, 0], weights[left, 1, 1]),
            pack(weights[right, 0, 0], weights[right, 0, 1]),
            pack(weights[right, 1, 0], weights[right, 1, 1]),
        )

    @inlined
    def store(out: Array, first_row: int, acc: Array, factors: Any) -> None:
        """Write `acc`, with a factor for each of a lane's two rows, to the rows and columns of `out` that exist.

        Neighbouring lanes trade pairs, so that each has four columns in a row and a quad fills a 32-byte sector.
        """
        odd = lane() % 2
        column = 8 * odd + 4 * (lane() % 4 // 2)
        for half in range(2):
            factor, row = factors[half], int32(first_row + 8 * half + lane() // 4)
            target = ptx.global_address(out) + row * out.strides[0] + column * ELEMENT_BYTES
            room = int32(out.shape[1] - column if uint32(row) < uint32(len(out)) else 0)  # a negative row wraps round
            for j in range(0, len(acc), 2):
                left = pack(acc[j, half, 0] * factor, acc[j, half, 1] * factor)
                right = pack(acc[j + 1, half, 0] * factor, acc[j + 1, half, 1] * factor)
                traded = uint32(cuda.shfl_xor_sync(ALL_LANES, int32(left if odd else right), 1))
                words = (traded, right) if odd else (left, traded)
                ptx.store_words(target + 8 * j * ELEMENT_BYTES, words, int32(8 * j) < room)

    return as_operand, store
