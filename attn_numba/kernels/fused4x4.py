"""fused4x4: the baseline's three kernels as one, in float32, with a 4 x 4 tile of scores in each thread's registers.

The baseline gives a thread one result, so each multiply-add needs two loads from shared memory. Here a thread loads
4 values of Q and 4 of K and gets 16 multiply-adds from them. A block of 256 threads owns 64 query rows and takes 64
keys at a time; with v1's online softmax, those scores never leave it.

Above dim 128 a block has fewer rows and more keys, so that its output still fits in registers.

What limits it: ordinary arithmetic units, fed through shared memory, and few blocks unless the problem is large.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from numba import cuda, float32, uint32

from attn_numba.device import Array, Device
from attn_numba.kernels.common import (
    ALL_LANES,
    LOWEST,
    MASKED,
    ZERO,
    inlined,
    kernel,
    locate,
    normalise,
    sequence_keys,
    visible_keys,
)
from attn_numba.problem import Problem, Tensors

THREADS = 256
SIDE = 4  # of a thread's tile of scores
PAD = 4  # spreads rows over the banks, and leaves them aligned for 128-bit loads


def block_rows(dim: int) -> int:
    return min(64, 8192 // dim)


@inlined
def thread() -> int:
    """Unsigned, so that indices made from it need no check for Python's negative ones."""
    return uint32(cuda.threadIdx.x)


@inlined
def load_tile(tile: Array, width: int, matrix: Array, first_row: int, first_column: int) -> None:
    """Past the matrix's end, its last row is repeated. Such rows get no weight, and the loads need no branch."""
    for first in range(0, len(tile) * width, THREADS):
        row, column = (first + thread()) // width, (first + thread()) % width
        if len(tile) * width >= THREADS or row < len(tile):
            tile[row, column] = matrix[
                min(uint32(first_row + row), uint32(len(matrix) - 1)), uint32(first_column + column)
            ]


@inlined
def clear(registers: Array) -> None:
    for i in range(registers.shape[0]):
        for j in range(registers.shape[1]):
            registers[i, j] = ZERO


@inlined
def add_products(acc: Array, a: Array, y: int, first: int, b: Array, x: int, across: int, depth: int) -> None:
    """acc += a[y : y + 4, first : first + depth] @ b[x::across, :depth].T, four terms of each sum at a time."""
    left = cuda.local.array((SIDE, SIDE), float32)
    for step in range(depth // SIDE):
        d = uint32(step * SIDE)
        for i in range(SIDE):
            for term in range(SIDE):
                left[i, term] = a[y + i, uint32(first) + d + term]  # neighbours: they merge into one 128-bit load
        for j in range(acc.shape[1]):
            for term in range(SIDE):
                right = b[x + j * across, d + term]
                for i in range(SIDE):
                    acc[i, j] += left[i, term] * right


@cache
def build(dim: int) -> Any:
    rows = block_rows(dim)
    across = THREADS * SIDE // rows  # threads side by side; thread x has the keys, and the columns, x, x + across, ...
    keys, columns = across * SIDE, dim // across
    k_depth, v_depth = min(16, 2048 // keys), min(keys, 4096 // dim)  # what fits in 48 KiB, of each product's sum
    q_shape, k_shape, p_shape = (rows, k_depth + PAD), (keys, k_depth + PAD), (rows, keys + PAD)
    row_threads = THREADS // rows  # neighbouring lanes, which share a row's softmax

    @inlined
    def update_softmax(row: Array, visible: int, scale: float, old_max: float, old_sum: float) -> tuple[float, ...]:
        """Turn this thread's share of a row's scores into weights. Returns the new maximum, sum and correction."""
        first, new_max = thread() % row_threads, old_max
        for key in range(0, keys, row_threads):
            row[first + key] = row[first + key] * scale if first + key < visible else MASKED
            new_max = max(new_max, row[first + key])
        for step in range(4):
            if 1 << step < row_threads:
                new_max = max(new_max, cuda.shfl_xor_sync(ALL_LANES, new_max, 1 << step))
        added = ZERO
        for key in range(0, keys, row_threads):
            row[first + key] = math.exp(row[first + key] - new_max)
            added += row[first + key]
        for step in range(4):
            if 1 << step < row_threads:
                added += cuda.shfl_xor_sync(ALL_LANES, added, 1 << step)
        rescale = math.exp(old_max - new_max)
        return new_max, old_sum * rescale + added, rescale

    @kernel
    def fused_attention(
        q: Array,
        k: Array,
        v: Array,
        out: Array,
        scale: float,
        causal: bool,
        kv_starts: Array | None,
        kv_ends: Array | None,
    ) -> None:
        q_tile = cuda.shared.array(q_shape, float32, alignment=16)
        k_tile = cuda.shared.array(k_shape, float32, alignment=16)
        p_tile = cuda.shared.array(p_shape, float32, alignment=16)
        v_tile = cuda.shared.array((v_depth, dim), float32)
        rescales, sums = cuda.shared.array(rows, float32), cuda.shared.array(rows, float32)
        scores, acc = cuda.local.array((SIDE, SIDE), float32), cuda.local.array((SIDE, columns), float32)

        batch, head, kv_head, first_row = locate(q, k, rows)
        x, y = thread() % across, thread() // across * SIDE
        if kv_starts is not None or kv_ends is not None:  # a padded batch: go on with this sequence's keys alone
            first_key, end = sequence_keys(kv_starts, kv_ends, batch, k.shape[2])
            if first_key == end:  # there is no last row for `load_tile` to repeat
                out[batch, head, first_row + y : first_row + y + SIDE, x::across] = ZERO
                return
            k, v = k[:, :, first_key:end], v[:, :, first_key:end]
        softmax_row, row_max, row_sum = thread() // row_threads, LOWEST, ZERO
        row_keys = visible_keys(q, k, first_row + softmax_row, causal)
        clear(acc)

        for start in range(0, max(1, visible_keys(q, k, first_row + rows - 1, causal)), keys):
            clear(scores)
            for first in range(0, dim, k_depth):
                load_tile(q_tile, k_depth, q[batch, head], first_row, first)
                load_tile(k_tile, k_depth, k[batch, kv_head], start, first)
                cuda.syncthreads()  # the tiles are whole before anyone reads them
                add_products(scores, q_tile, y, 0, k_tile, x, across, k_depth)
                cuda.syncthreads()  # everyone is done before the next load overwrites them
            for i in range(SIDE):
                for j in range(SIDE):
                    p_tile[y + i, x + j * across] = scores[i, j]
            cuda.syncthreads()  # the rows are whole before the softmax reads them

            row_max, row_sum, rescale = update_softmax(p_tile[softmax_row], row_keys - start, scale, row_max, row_sum)
            if thread() % row_threads == 0:
                rescales[softmax_row], sums[softmax_row] = rescale, row_sum
            cuda.syncthreads()  # the weights and corrections are there before anyone uses them
            for i in range(SIDE):
                for j in range(columns):
                    acc[i, j] *= rescales[y + i]

            for first in range(0, keys, v_depth):
                load_tile(v_tile, dim, v[batch, kv_head], start + first, 0)
                cuda.syncthreads()  # the tile is whole before anyone reads it
                add_products(acc, p_tile, y, first, v_tile.T, x, across, v_depth)
                cuda.syncthreads()  # everyone is done before the next load overwrites it

        for i in range(SIDE):
            if first_row + y + i < q.shape[2]:
                for j in range(columns):
                    out[batch, head, first_row + y + i, x + j * across] = normalise(acc[i, j], sums[y + i])

    return fused_attention


def launch(device: Device, problem: Problem, tensors: Tensors) -> None:
    arguments = *tensors.qkvo, np.float32(problem.scale), problem.causal, tensors.kv_starts, tensors.kv_ends
    device.launch(build(problem.dim), problem.blocks(block_rows(problem.dim)), THREADS, *arguments)
