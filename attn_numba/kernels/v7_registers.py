"""v7: keep the scores in registers, and copy the next tile while the tensor cores work on this one.

This is FlashAttention-2's design. `mma.sync` says which lane holds which score, so the softmax (fragments.py) needs
no trip through shared memory. `cp.async` brings V in during Q K^T, and the next K during P V. A warp owns two
M-tiles of 16 query rows each, so that each block of K or V that `ldmatrix` fetches feeds two products.

What limits it: on Hopper, `mma.sync` reaches only part of the tensor cores' rate, and every operand has to be
fetched into registers by the same warps that compute.
"""

from functools import cache
from typing import Any, NamedTuple

from numba import cuda, float32, int32, uint8, uint32

from attn_numba.device import Array, Device
from attn_numba.kernels import fragments, ptx
from attn_numba.kernels.common import inlined, strided_kernel
from attn_numba.kernels.fragments import (
    CHUNK,
    CHUNK_COLUMNS,
    ELEMENT_BYTES,
    RESCALE,
    STATE,
    STEP,
    STEP_BYTES,
    SUM,
    lane,
)
from attn_numba.kernels.options import FASTEST, Options
from attn_numba.kernels.schedule import Schedule, find_mask, find_work_tile, kv_head, plan, quickest
from attn_numba.problem import Problem, Tensors


class Tiling(NamedTuple):
    dim: int
    keys: int  # per tile
    warps: int = 4
    m_tiles: int = 2  # per warp
    padding: int = CHUNK
    narrow: bool = False  # the arrays have fewer columns than a tile has room for

    @property
    def rows(self) -> int:
        return self.warps * self.m_tiles * fragments.ROWS

    @property
    def pitch(self) -> int:
        """Bytes from row to row in shared memory. The spare chunk puts a block's 8 rows in different banks."""
        return fragments.tile_width(self.dim) * ELEMENT_BYTES + self.padding

    @property
    def shared_bytes(self) -> int:
        return (self.rows + 2 * self.keys) * self.pitch


# For each width, the choices and their relative speeds. More keys per tile than these would spill registers.
TILINGS = {
    32: {Tiling(32, keys=128): 1.0, Tiling(32, keys=64, m_tiles=1): 0.74},
    64: {Tiling(64, keys=96): 1.0, Tiling(64, keys=64, m_tiles=1): 0.85},
    128: {Tiling(128, keys=64): 1.0, Tiling(128, keys=64, m_tiles=1): 0.72},
}


@cache
def build(tiling: Tiling, dtype: str, options: Options) -> Any:
    dim, keys, warps, m_tiles, _, narrow = tiling
    rows, pitch, threads = tiling.rows, tiling.pitch, 32 * warps
    row_chunks = fragments.tile_width(dim) // CHUNK_COLUMNS
    scores_shape, acc_shape, state_shape = (m_tiles, keys // 8, 2, 2), (m_tiles, dim // 8, 2, 2), (m_tiles, *STATE)
    mma, wait_at_once = ptx.mma(dtype), ptx.cp_async_wait_all
    mask, raise_maxima = fragments.softmax_steps(options)
    as_operand, store = fragments.rounding_to(dtype)

    @inlined
    def start_copy(tile: int, matrix: Array, first: int, count: int) -> None:
        """What the matrix lacks becomes zeros: a weight of 0 would not cancel a NaN that happened to lie there."""
        my_row, my_chunk = uint32(cuda.threadIdx.x) // row_chunks, uint32(cuda.threadIdx.x) % row_chunks
        target = tile + my_row * pitch + my_chunk * CHUNK
        my_first = int32(first + my_row)
        missing = narrow and my_chunk * CHUNK_COLUMNS >= matrix.shape[1]  # this thread's columns
        source = ptx.global_address(matrix[:, 0 if missing else my_chunk * CHUNK_COLUMNS])
        source, length = source + my_first * matrix.strides[0], uint32(0 if missing else len(matrix))
        for row in range(0, count, threads // row_chunks):
            exists = uint32(my_first + row) < length  # a negative row wraps round, and fails too
            ptx.cp_async(target + row * pitch, source, CHUNK if exists else 0)
            source += threads // row_chunks * matrix.strides[0]
        ptx.cp_async_commit()
        if not options.pipelining:
            wait_at_once()  # so that no copy overlaps a product

    @inlined
    def finish_copy() -> None:
        ptx.cp_async_wait_all()  # this thread's chunks have landed
        cuda.syncthreads()  # so have everyone's, and everyone is done with the tile that is overwritten next

    @inlined
    def multiply_keys(scores: Array, q_rows: int, k_tile: int) -> None:
        """scores = Q K^T"""
        query = cuda.local.array((m_tiles, 4), uint32)
        q_lane = q_rows + lane() % 16 * pitch + lane() // 16 * CHUNK
        k_lane = k_tile + (lane() % 8 + lane() // 16 * 8) * pitch + lane() // 8 % 2 * CHUNK
        for m in range(m_tiles):
            fragments.clear(scores[m])
        for step in range(dim // STEP):
            for m in range(m_tiles):
                fragments.put(query[m], ptx.ldmatrix(q_lane + m * fragments.ROWS * pitch + step * STEP_BYTES))
            for j in range(keys // STEP):
                b = ptx.ldmatrix(k_lane + j * STEP * pitch + step * STEP_BYTES)
                for m in range(m_tiles):
                    a = fragments.get(query[m])
                    mma(scores[m, 2 * j], a, b[:2])
                    mma(scores[m, 2 * j + 1], a, b[2:])

    @inlined
    def multiply_values(acc: Array, weights: Array, v_tile: int) -> None:
        """acc += P V"""
        v_lane = v_tile + lane() % 16 * pitch + lane() // 16 * CHUNK
        for step in range(keys // STEP):
            for j in range(dim // STEP):
                b = ptx.ldmatrix_transposed(v_lane + step * STEP * pitch + j * STEP_BYTES)
                for m in range(m_tiles):
                    a = as_operand(weights[m], step)
                    mma(acc[m, 2 * j], a, b[:2])
                    mma(acc[m, 2 * j + 1], a, b[2:])

    @strided_kernel(threads)
    def register_attention(
        q: Array, k: Array, v: Array, out: Array, schedule: Schedule, scale: float, lse: Array | None
    ) -> None:
        q_tile = ptx.shared_address(cuda.shared.array(0, uint8, alignment=CHUNK))
        k_tile = q_tile + rows * pitch
        v_tile = k_tile + keys * pitch
        scores = cuda.local.array(scores_shape, float32)
        acc = cuda.local.array(acc_shape, float32)
        state = cuda.local.array(state_shape, float32)
        scales = cuda.local.array(m_tiles, float32)

        work = find_work_tile(schedule, cuda.blockIdx.x, rows, options)
        key_mask, head = find_mask(schedule, work.batch), kv_head(schedule, work)
        n_keys = uint32(key_mask.end_key)  # what lies behind them is never copied
        k_head, v_head = k[work.batch, head, :n_keys], v[work.batch, head, :n_keys]
        warp_row = int32(cuda.threadIdx.x >> 5) * m_tiles * fragments.ROWS
        start_copy(q_tile, q[work.batch, work.head], work.first_row, rows)
        start_copy(k_tile, k_head, work.first_key, keys)
        for m in range(m_tiles):
            fragments.clear(acc[m])
            fragments.reset(state[m])

        for start in range(work.first_key, work.end_key, int32(keys)):
            finish_copy()
            start_copy(v_tile, v_head, start, keys)
            multiply_keys(scores, q_tile + warp_row * pitch, k_tile)

            finish_copy()
            if start + keys < work.end_key:
                start_copy(k_tile, k_head, start + keys, keys)
            for m in range(m_tiles):
                mask(scores[m], key_mask, work.first_row + warp_row + m * fragments.ROWS, start)
            for m in range(m_tiles):
                moved, scales[m] = raise_maxima(scores[m], state[m], scale)
                if moved:
                    fragments.multiply_rows(acc[m], state[m, RESCALE])
            for m in range(m_tiles):  # no branches from here on, so the compiler interleaves exp2 with mma
                fragments.exponentiate(scores[m], state[m], scales[m])
            multiply_values(acc, scores, v_tile)

        for m in range(m_tiles):
            first_row = work.first_row + warp_row + m * fragments.ROWS
            store(out[work.batch, work.head], first_row, acc[m], fragments.inverse_sums(state[m, SUM]))
            if lse is not None:  # settled by the compiler, which builds one kernel with this and one without
                fragments.store_lse(lse[work.batch, work.head], first_row, state[m])

    return register_attention


def launch(device: Device, problem: Problem, tensors: Tensors, options: Options = FASTEST) -> None:
    dim, width = fragments.whole_steps(problem.dim), fragments.tile_width(problem.dim)
    changes: dict[str, Any] = {"dim": dim, "padding": CHUNK * options.padding, "narrow": problem.dim < width}
    choices = {
        tiling._replace(m_tiles=min(tiling.m_tiles, options.most_m_tiles), **changes): speed
        for tiling, speed in TILINGS[width].items()
    }
    tiling = quickest(choices, problem, device.multiprocessors)
    q, log2_scale = fragments.with_positive_scale(device, tensors.q, problem.scale)
    schedule = plan(problem, tiling.rows, device.multiprocessors, options, tensors.kv_starts, tensors.kv_ends)
    args = q, tensors.k, tensors.v, tensors.out, schedule, log2_scale, tensors.lse
    for choice in choices:
        device.compile(build(choice, problem.dtype, options), *args)  # so that no later length waits for the compiler
    kernel = build(tiling, problem.dtype, options)
    device.launch(kernel, int(schedule.work_tiles), 32 * tiling.warps, *args, shared_bytes=tiling.shared_bytes)
