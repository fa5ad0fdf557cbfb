"""v0: attention in one kernel, written straight from the formula.

A block owns one query row, and a thread one column of its output. No score is ever stored: a thread works it out
again whenever it needs it, so the N x N matrix of the unfused baseline is gone.

The price is global loads. Each thread walks the keys three times (maximum, sum, weighted sum) and reads all of K
on each walk, and every other thread in the block reads the very same values.
"""

import math

import numpy as np
from numba import cuda, float32

from attn_numba.device import Array, Device
from attn_numba.kernels.common import LOWEST, ZERO, device_function, kernel, locate, normalise, visible_keys
from attn_numba.problem import Problem, Tensors


@device_function
def score(q_row: Array, k_row: Array, scale: float) -> float:
    """Each term is scaled, and not their sum: the compiler would fuse that product with whatever the caller does next,
    and the same score would then be rounded differently on different walks.
    """
    total = ZERO
    for column in range(len(q_row)):
        total += float32(q_row[column]) * scale * float32(k_row[column])
    return total


@kernel
def naive_attention(q: Array, k: Array, v: Array, out: Array, scale: float, causal: bool) -> None:
    batch, head, kv_head, row = locate(q, k, 1)
    column = cuda.threadIdx.x
    q_row = q[batch, head, row]  # (dim,)
    keys, values = k[batch, kv_head], v[batch, kv_head]  # (n_k, dim)
    n_keys = visible_keys(q, k, row, causal)

    row_max = LOWEST  # subtracted from every score, so that exp() cannot overflow
    for j in range(n_keys):
        row_max = max(row_max, score(q_row, keys[j], scale))

    row_sum = ZERO
    for j in range(n_keys):
        row_sum += math.exp(score(q_row, keys[j], scale) - row_max)

    acc = ZERO  # the accumulator: a running sum of weight times value
    for j in range(n_keys):
        acc += math.exp(score(q_row, keys[j], scale) - row_max) * float32(values[j, column])

    out[batch, head, row, column] = normalise(acc, row_sum)


def launch(device: Device, problem: Problem, tensors: Tensors) -> None:
    arguments = *tensors.qkvo, np.float32(problem.scale), problem.causal
    device.launch(naive_attention, problem.blocks(rows=1), problem.dim, *arguments)
