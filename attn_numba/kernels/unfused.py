"""The baseline: matmul, softmax, matmul, as three kernels.

This is how an array library computes attention. Each kernel is ordinary and reasonable. What is wrong lies between
them: the N x N matrix of scores is written to global memory, read and rewritten, and read once more.
"""

import math

import numpy as np
from numba import cuda, float32

from attn_numba.device import Array, Device
from attn_numba.kernels.common import LOWEST, ZERO, device_function, kernel, locate, normalise, visible_keys
from attn_numba.problem import Problem, Tensors

TILE = 16  # in both products, a block of 16 x 16 threads works out a 16 x 16 tile of the result
PADDED = TILE + 1  # a spare column spreads each column of a shared tile over the banks
SOFTMAX_THREADS = 256


@device_function
def element(matrix: Array, row: int, column: int) -> float:
    """A matrix as if it went on with zeros, so that ragged edges need no special case."""
    return float32(matrix[row, column]) if row < matrix.shape[0] and column < matrix.shape[1] else ZERO


@kernel
def scores_kernel(q: Array, k: Array, scores: Array, scale: float) -> None:
    """scores = Q K^T * scale"""
    q_tile = cuda.shared.array((TILE, TILE), float32)
    k_tile = cuda.shared.array((TILE, PADDED), float32)
    batch, head, kv_head, first_row = locate(q, k, TILE)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    n_q, n_k, dim = q.shape[2], k.shape[2], q.shape[3]

    for first_key in range(cuda.blockIdx.y * TILE, n_k, cuda.gridDim.y * TILE):
        acc = ZERO
        for start in range(0, dim, TILE):
            q_tile[y, x] = element(q[batch, head], first_row + y, start + x)
            k_tile[y, x] = element(k[batch, kv_head], first_key + y, start + x)
            cuda.syncthreads()  # the tiles are whole before anyone reads them
            for i in range(TILE):
                acc += q_tile[y, i] * k_tile[x, i]
            cuda.syncthreads()  # everyone is done before the next load overwrites them
        if first_row + y < n_q and first_key + x < n_k:
            scores[batch, head, first_row + y, first_key + x] = acc * scale


@device_function
def block_reduce(value: float, partial: Array, take_max: bool) -> float:
    """The maximum or the sum of one value from every thread, found by halving."""
    me = cuda.threadIdx.x
    partial[me] = value
    cuda.syncthreads()  # every value is there
    half = SOFTMAX_THREADS // 2
    while half > 0:
        if me < half:
            partial[me] = max(partial[me], partial[me + half]) if take_max else partial[me] + partial[me + half]
        cuda.syncthreads()  # this round's results are there before the next round reads them
        half //= 2
    result = partial[0]
    cuda.syncthreads()  # everyone has the result before the next call overwrites it
    return result


@kernel
def softmax_kernel(q: Array, k: Array, scores: Array, causal: bool) -> None:
    """Turn each row of scores into weights, in place. A block owns one row."""
    partial = cuda.shared.array(SOFTMAX_THREADS, float32)
    batch, head, _, row = locate(q, k, 1)
    row_scores = scores[batch, head, row]
    n_keys = visible_keys(q, k, row, causal)
    me = cuda.threadIdx.x

    my_max = LOWEST
    for j in range(me, n_keys, SOFTMAX_THREADS):
        my_max = max(my_max, row_scores[j])
    row_max = block_reduce(my_max, partial, True)

    my_sum = ZERO
    for j in range(me, n_keys, SOFTMAX_THREADS):
        my_sum += math.exp(row_scores[j] - row_max)
    row_sum = block_reduce(my_sum, partial, False)

    for j in range(me, len(row_scores), SOFTMAX_THREADS):
        row_scores[j] = normalise(math.exp(row_scores[j] - row_max), row_sum) if j < n_keys else ZERO


@kernel
def output_kernel(weights: Array, v: Array, out: Array) -> None:
    """out = weights V"""
    p_tile = cuda.shared.array((TILE, TILE), float32)
    v_tile = cuda.shared.array((TILE, TILE), float32)
    batch, head, kv_head, first_row = locate(out, v, TILE)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    row, column = first_row + y, cuda.blockIdx.y * TILE + x

    acc = ZERO
    for start in range(0, v.shape[2], TILE):
        p_tile[y, x] = element(weights[batch, head], row, start + x)
        v_tile[y, x] = element(v[batch, kv_head], start + y, column)
        cuda.syncthreads()  # the tiles are whole before anyone reads them
        for i in range(TILE):
            acc += p_tile[y, i] * v_tile[i, x]
        cuda.syncthreads()  # everyone is done before the next load overwrites them
    if row < out.shape[2] and column < out.shape[3]:
        out[batch, head, row, column] = acc


def launch(device: Device, problem: Problem, tensors: Tensors) -> None:
    q, k, v, out = tensors.qkvo
    scores = device.empty((problem.batch, problem.heads, problem.n_q, problem.n_k), np.float32)
    row_tiles = problem.blocks(TILE)
    key_tiles = min(math.ceil(problem.n_k / TILE), 65_535)  # a grid's y axis ends there

    device.launch(scores_kernel, (row_tiles, key_tiles), (TILE, TILE), q, k, scores, np.float32(problem.scale))
    device.launch(softmax_kernel, problem.blocks(rows=1), SOFTMAX_THREADS, q, k, scores, problem.causal)
    device.launch(output_kernel, (row_tiles, math.ceil(problem.dim / TILE)), (TILE, TILE), scores, v, out)
