"""Each query row's log-sum-exp, for the rungs that do not write it themselves.

A warp owns a row, and keeps the online softmax's running maximum and sum. The log-sum-exp is those two in one number.
"""

import math

import numpy as np
from numba import cuda, float32

from attn_numba.device import Array, Device
from attn_numba.kernels.common import (
    ALL_LANES,
    LOWEST,
    ZERO,
    device_function,
    kernel,
    locate,
    sequence_keys,
    visible_keys,
)
from attn_numba.problem import Problem, Tensors

LANES, WARPS = 32, 4  # a block's x and y


@device_function
def dot(a: Array, b: Array, factor: float) -> float:
    """`factor` times the dot product of two rows. Each lane takes every 32nd column, and all get the total."""
    total = ZERO
    for column in range(cuda.threadIdx.x, len(a), LANES):
        total += float32(a[column]) * factor * float32(b[column])
    for step in range(5):
        total += cuda.shfl_xor_sync(ALL_LANES, total, 1 << step)
    return total


@kernel
def log_sum_exp(
    q: Array, k: Array, lse: Array, scale: float, causal: bool, kv_starts: Array | None, kv_ends: Array | None
) -> None:
    batch, head, kv_head, first_row = locate(q, k, WARPS)
    row = first_row + cuda.threadIdx.y
    if row >= q.shape[2]:
        return

    row_max, row_sum = LOWEST, ZERO
    start, end = sequence_keys(kv_starts, kv_ends, batch, k.shape[2])
    for key in range(start, visible_keys(q, k[:, :, :end], row, causal)):
        score = dot(q[batch, head, row], k[batch, kv_head, key], scale)
        new_max = max(row_max, score)
        row_sum = row_sum * math.exp(row_max - new_max) + math.exp(score - new_max)
        row_max = new_max
    if cuda.threadIdx.x == 0:
        lse[batch, head, row] = row_max + math.log(row_sum)  # log(0) is -inf, for a row that sees no key


def launch(device: Device, problem: Problem, tensors: Tensors) -> None:
    arguments = tensors.q, tensors.k, tensors.lse, np.float32(problem.scale), problem.causal
    device.launch(log_sum_exp, problem.blocks(WARPS), (LANES, WARPS), *arguments, tensors.kv_starts, tensors.kv_ends)
