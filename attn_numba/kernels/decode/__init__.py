"""decode: attention for a few query rows, which is what generating a token needs.

There is little to compute, so the aim is to read K and V once, at the memory's full speed.

- The heads of Q that share a head of K and V are packed into the rows of one tile, so one block serves them all.
- That leaves too few blocks to fill the GPU. So the keys are split into parts, a block for each (tiling.py).
- A block keeps several tiles on their way, in a multi-stage pipeline (tiles.py). With few rows, its warps split each
  tile's keys once more.
- The warps' parts are merged in shared memory (parts.py), and the blocks' by a second kernel (merging.py).

What limits it: the memory. But for a short cache it is the latency of two launches, and past 64 rows the arithmetic.
"""

from functools import cache
from typing import Any

import numpy as np
from numba import cuda, float32, int32, uint8, uint32

from attn_numba.device import Array, Device
from attn_numba.kernels import fragments, ptx
from attn_numba.kernels.common import inlined, sequence_keys, strided_kernel, uniform
from attn_numba.kernels.decode import merging, parts, tiles
from attn_numba.kernels.decode.parts import COLUMNS
from attn_numba.kernels.decode.tiles import ROW_CHUNKS
from attn_numba.kernels.decode.tiling import PITCH, DecodeTiling, KeySplit, plan, tiling_for
from attn_numba.kernels.fragments import RESCALE, ROWS, STATE, STEP, lane
from attn_numba.kernels.options import FASTEST
from attn_numba.kernels.schedule import KeyMask, divide, key_range
from attn_numba.kernels.v8_hopper import TILE_ALIGNMENT
from attn_numba.problem import Problem, Tensors

MOST_ROWS = 16  # of queries, in each head


@inlined
def my_keys(key_mask: KeyMask, split: KeySplit) -> tuple[int, int]:
    """Where this block's part starts and ends. Of a short cache, the last parts are empty."""
    steps, _ = divide(key_mask.end_key - key_mask.first_key + split.parts * STEP - 1, split.parts * STEP)
    first = min(key_mask.first_key + cuda.blockIdx.y * steps * STEP, key_mask.end_key)
    return int32(first), int32(min(first + steps * STEP, key_mask.end_key))


@inlined
def unpack(split: KeySplit, batch: int, kv_head: int, packed_row: int) -> tuple[int, int, int]:
    """The batch, head and query row of one of a group's packed rows."""
    head, query = divide(packed_row, split.n_q)
    return uint32(batch), uint32(kv_head * split.group + head), uint32(query)


@cache
def build(tiling: DecodeTiling, dtype: str) -> Any:
    dim, row_warps, key_warps, warp_keys, stages, wgmma, together = tiling
    rows, keys, scores_shape, acc_shape = tiling.rows, tiling.keys, (1, warp_keys // 8, 2, 2), (1, dim // 8, 2, 2)
    row_lanes = 32 if row_warps == 1 else 8  # those that merge one row
    (start_row, start_tile), (multiply_keys, multiply_values) = tiles.copies(tiling), tiles.products(tiling, dtype)
    _, raise_maxima = fragments.softmax_steps(FASTEST)
    wait_for_oldest, finish, part_bytes = ptx.cp_async_wait(stages - 2), parts.finishing_as(dtype), parts.row_bytes(dim)

    @inlined
    def start_queries(q_tile: int, q: Array, split: KeySplit, batch: int, kv_head: int, first_row: int) -> None:
        row = uint32(cuda.threadIdx.x) // ROW_CHUNKS
        while row < rows:
            exists = first_row + row < split.group * split.n_q
            source = ptx.global_address(q[unpack(split, batch, kv_head, first_row + row if exists else 0)])
            start_row(q_tile, row, source, q.shape[3] if exists else 0)
            row = uint32(row + cuda.blockDim.x // ROW_CHUNKS)

    @inlined
    def k_tile(kv_tiles: int, n: int) -> int:
        """Where tile `n` of K lies. That of V follows it."""
        return uint32(kv_tiles + uint32(n) % stages * 2 * keys * PITCH)

    @inlined
    def start_tiles(kv_tiles: int, n: int, k_part: Array, v_part: Array) -> None:
        if n * keys < len(k_part):
            start_tile(k_tile(kv_tiles, n), k_part, n * keys)
            start_tile(k_tile(kv_tiles, n) + keys * PITCH, v_part, n * keys)

    @inlined
    def merge_warps(
        shared: int,
        workspace: Array,
        out: Array,
        lse: Array | None,
        split: KeySplit,
        batch: int,
        kv_head: int,
        first: int,
    ) -> None:
        """If this block had all the keys, that is the result. Otherwise it is a part for the second kernel."""
        row, first_column = uint32(cuda.threadIdx.x) // row_lanes, uint32(cuda.threadIdx.x) % row_lanes * COLUMNS
        while row < min(rows, split.group * split.n_q - first):
            where = unpack(split, batch, kv_head, first + row)
            number = uint32((where[0] * out.shape[1] + where[1]) * split.n_q + where[2]) if split.parts > 1 else 0
            target = ptx.global_address(workspace[uint32(number), uint32(cuda.blockIdx.y)])
            for offset in range(0, dim, row_lanes * COLUMNS):
                column = int32(first_column + offset)
                if column < dim:
                    merged = parts.load_shared(shared + row * part_bytes, column, dim)
                    for warp in range(1, key_warps):
                        other = parts.load_shared(shared + (warp * rows + row) * part_bytes, column, dim)
                        merged = parts.merge(merged, other)
                    if split.parts == 1:
                        finish(out, lse, where, column, merged)
                    else:
                        parts.store(target, column, dim, merged)
            row = uint32(row + cuda.blockDim.x // row_lanes)

    @strided_kernel(tiling.threads, together)
    def split_attention(
        q: Array, k: Array, v: Array, out: Array, lse: Array | None, workspace: Array, split: KeySplit, scale: float
    ) -> None:
        q_tile = ptx.shared_address(cuda.shared.array(0, uint8, alignment=TILE_ALIGNMENT))
        kv_tiles = q_tile + rows * PITCH
        scores, acc = cuda.local.array(scores_shape, float32), cuda.local.array(acc_shape, float32)
        state = cuda.local.array(STATE, float32)
        seen = cuda.local.array(2, int32)  # how many of the part's keys each of this lane's two rows sees

        batch_head, row_tile = divide(cuda.blockIdx.x, split.row_tiles)
        batch, kv_head = divide(batch_head, split.kv_heads)
        first_key, end_key = sequence_keys(split.kv_starts, split.kv_ends, batch, k.shape[2])
        key_mask = KeyMask(first_key, end_key, int32(split.n_q), int32(split.causal))
        first, end = my_keys(key_mask, split)
        k_part, v_part = k[batch, kv_head, first:end], v[batch, kv_head, first:end]

        for n in range(stages - 1):  # fill the pipeline
            start_tiles(kv_tiles, n, k_part, v_part)
            if n == 0:
                start_queries(q_tile, q, split, batch, kv_head, row_tile * rows)
            ptx.cp_async_commit()

        key_warp, row_warp = divide(uniform(cuda.threadIdx.x >> 5), row_warps)
        my_row, my_key = row_warp * ROWS, key_warp * warp_keys
        seen_by_all = int32(min(key_range(key_mask, 0)[1], end) - first)
        for half in range(2):
            _, query = divide(row_tile * rows + my_row + 8 * half + lane() // 4, split.n_q)
            seen[half] = min(key_range(key_mask, query)[1], end) - first
        fragments.clear(acc[0])
        fragments.reset(state)

        for n in range(int32(uint32(len(k_part) + keys - 1) // keys)):
            wait_for_oldest()
            if wgmma:
                ptx.fence_async_proxy()  # it reads shared memory by another path than cp.async wrote it by
            cuda.syncthreads()  # tile n is whole, and everyone is done with the one before, which is overwritten next
            start_tiles(kv_tiles, int32(n + stages - 1), k_part, v_part)
            ptx.cp_async_commit()  # even with no copies in it, since the wait counts groups

            my_k, start = k_tile(kv_tiles, n) + my_key * PITCH, int32(n * keys + my_key)
            multiply_keys(scores, q_tile + my_row * PITCH, my_k)
            if int32(start + warp_keys) > seen_by_all:
                for half in range(2):
                    fragments.hide(scores[0], half, seen[half] - start)
            moved, factor = raise_maxima(scores[0], state, scale)
            if moved:
                fragments.multiply_rows(acc[0], state[RESCALE])
            fragments.exponentiate(scores[0], state, factor)
            multiply_values(acc, scores, my_k + keys * PITCH)

        ptx.cp_async_wait_all()
        cuda.syncthreads()  # everyone is done with the tiles, whose memory the parts now take
        parts.share(q_tile + (key_warp * rows + my_row) * part_bytes, acc[0], state)
        cuda.syncthreads()  # every warp's parts are there
        merge_warps(q_tile, workspace, out, lse, split, batch, kv_head, row_tile * rows)

    return split_attention


def launch(device: Device, problem: Problem, tensors: Tensors) -> None:
    tiling = tiling_for(problem, device.capability)
    split = plan(device, problem, tensors, tiling)
    q, log2_scale = fragments.with_positive_scale(device, tensors.q, problem.scale)
    all_rows = problem.batch * problem.heads * problem.n_q if split.parts > 1 else 1
    workspace = device.empty((all_rows, int(split.parts), tiling.dim + parts.SPARE), np.float32)

    grid = problem.batch * problem.kv_heads * int(split.row_tiles), int(split.parts)
    args = q, tensors.k, tensors.v, tensors.out, tensors.lse, workspace, split, log2_scale
    device.launch(build(tiling, problem.dtype), grid, tiling.threads, *args, shared_bytes=tiling.shared_bytes)
    if split.parts > 1:
        merging.launch(device, problem.dtype, workspace, tensors)
