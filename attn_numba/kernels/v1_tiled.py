"""v1: keep K and V tiles in shared memory, and finish the softmax in one pass.

A block owns one query row, and a thread one column of its output, as in v0. But now the threads work together:
they copy a tile of keys into shared memory once, and each supplies one term of every dot product. The softmax is
online: it keeps a running maximum, and corrects its running sums whenever that maximum rises.

A tile serves only one query row so far, and saves no loads by itself: that comes in v2, where eight rows share it.

What limits it is the cooperation. Adding up one dot product takes log2(dim) + 2 barriers.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from numba import cuda, float32

from attn_numba.device import Array, Device
from attn_numba.kernels.common import LOWEST, ZERO, device_function, kernel, locate, normalise, visible_keys
from attn_numba.problem import Problem, Tensors

KEYS = 64  # keys per tile
TILE_BYTES = 16 * 1024  # wide rows get fewer keys, so that two tiles stay within 48 KiB of static shared memory


@device_function
def load_tile(tile: Array, rows: Array, start: int, count: int) -> None:
    column = cuda.threadIdx.x  # neighbouring threads read neighbouring addresses
    for j in range(count):
        tile[j, column] = rows[start + j, column]


@device_function
def block_sum(term: float, partial: Array) -> float:
    """Add up one term from every thread by halving, and give all of them the total."""
    me = cuda.threadIdx.x
    partial[me] = term
    cuda.syncthreads()  # every term is there
    half = len(partial) // 2
    while half > 0:
        if me < half:
            partial[me] += partial[me + half]
        cuda.syncthreads()  # this round's sums are there before the next round reads them
        half //= 2
    total = partial[0]
    cuda.syncthreads()  # everyone has the total before the next call overwrites it
    return total


@cache
def build(dim: int, dtype: np.dtype, keys: int = KEYS) -> Any:
    """Shared arrays need their size and type at compile time, so each dim and type gets its own kernel."""
    tile_keys, element = min(keys, TILE_BYTES // (dim * dtype.itemsize)), dtype.type

    @kernel
    def tiled_attention(q: Array, k: Array, v: Array, out: Array, scale: float, causal: bool) -> None:
        k_tile = cuda.shared.array((tile_keys, dim), element)
        v_tile = cuda.shared.array((tile_keys, dim), element)
        partial = cuda.shared.array(dim, float32)

        batch, head, kv_head, row = locate(q, k, 1)
        column = cuda.threadIdx.x
        q_value = float32(q[batch, head, row, column]) * scale
        n_keys = visible_keys(q, k, row, causal)

        row_max, row_sum, acc = LOWEST, ZERO, ZERO
        for start in range(0, n_keys, tile_keys):
            count = min(tile_keys, n_keys - start)
            load_tile(k_tile, k[batch, kv_head], start, count)
            load_tile(v_tile, v[batch, kv_head], start, count)
            cuda.syncthreads()  # the tiles are whole before anyone reads them

            for j in range(count):
                score = block_sum(q_value * float32(k_tile[j, column]), partial)
                new_max = max(row_max, score)
                rescale = math.exp(row_max - new_max)  # restates the old terms against the new maximum
                weight = math.exp(score - new_max)
                row_sum = row_sum * rescale + weight
                acc = acc * rescale + weight * float32(v_tile[j, column])
                row_max = new_max
            cuda.syncthreads()  # everyone is done before the next load overwrites them

        out[batch, head, row, column] = normalise(acc, row_sum)

    return tiled_attention


def launch(device: Device, problem: Problem, tensors: Tensors) -> None:
    arguments = *tensors.qkvo, np.float32(problem.scale), problem.causal
    device.launch(build(problem.dim, np.dtype(problem.dtype)), problem.blocks(rows=1), problem.dim, *arguments)
