"""From scores to P and dS, on the tensor cores' accumulators where they lie.

A warp holds 16 keys, and works on the transposes S^T, P^T and dS^T. Those are what dV and dK need as their A, so they
never leave the registers. The layout is that of ../fragments.py: lane `l`'s element `[j, half, i]` belongs to

    key        8 * half + l // 4
    query row  8 * j + 2 * (l % 4) + i
"""

from numba import int32

from attn_numba.device import Array
from attn_numba.kernels import ptx
from attn_numba.kernels.backward.schedule import first_row_seeing
from attn_numba.kernels.common import ZERO, inlined
from attn_numba.kernels.fragments import FLOAT_BYTES, ROWS, lane
from attn_numba.kernels.schedule import KeyMask


@inlined
def fetch(pairs: Array, values: int) -> None:
    """Read this lane's part, `[j, i]`, of an lse or a D: a float32 for each query row, in shared memory."""
    for j in range(len(pairs)):
        pairs[j, 0], pairs[j, 1] = ptx.load_shared_pair(values + (8 * j + 2 * (lane() % 4)) * FLOAT_BYTES)


@inlined
def weigh(scores: Array, lse: Array, log2_scale: float) -> None:
    """P = exp(S * scale - lse), in place. There is no maximum to find and no sum to keep."""
    for j in range(len(scores)):
        for half in range(2):
            for i in range(2):
                scores[j, half, i] = ptx.saturate(ptx.exp2(ptx.fma(scores[j, half, i], log2_scale, -lse[j, i])))


@inlined
def mask(weights: Array, key_mask: KeyMask, first_key: int, first_row: int) -> None:
    """Zero the weights of keys that a row may not see. Only tiles on the diagonal or at the end have any."""
    if first_row_seeing(key_mask, first_key + ROWS - 1) > first_row:
        for half in range(2):
            hidden = int32(
                first_row_seeing(key_mask, first_key + 8 * half + lane() // 4) - first_row - 2 * (lane() % 4)
            )
            for j in range(len(weights)):
                for i in range(2):
                    weights[j, half, i] = ZERO if int32(8 * j + i) < hidden else weights[j, half, i]


@inlined
def through_softmax(dp: Array, weights: Array, delta: Array) -> None:
    """dS = P * (dP - D), in the place of dP."""
    for j in range(len(dp)):
        for half in range(2):
            for i in range(2):
                dp[j, half, i] = weights[j, half, i] * (dp[j, half, i] - delta[j, i])
