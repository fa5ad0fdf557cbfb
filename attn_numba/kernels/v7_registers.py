"""v7: keep the scores in registers, and copy the next tile while the tensor cores work on this one.

This is FlashAttention-2's design. `mma.sync` says which lane holds which score, so the softmax (fragments.py) needs
no trip through shared memory. `cp.async` brings V in during Q K^T, and the next K during P V. A warp owns two slabs
of 16 query rows, so that each block of K or V that `ldmatrix` fetches feeds two products.

What limits it: on Hopper, `mma.sync` reaches only part of the tensor cores' rate, and every operand has to be
fetched into registers by the same warps that compute.
"""

from functools import cache
from typing import Any, NamedTuple

from numba import cuda, float32, int32, uint8, uint32

from attn_numba.device import Array, Device
from attn_numba.kernels import fragments, ptx
from attn_numba.kernels.common import inlined, strided_kernel, tensor_core_type
from attn_numba.kernels.fragments import ELEMENT_BYTES, SHRINK, STATE, SUM, lane
from attn_numba.kernels.schedule import Schedule, find_job, kv_head, plan, quickest

CHUNK = 16  # bytes: one cp.async, and one row of an ldmatrix block
STEP = 16  # the columns of A, and the rows of B, that one mma uses up
STEP_BYTES = STEP * ELEMENT_BYTES


class Tiling(NamedTuple):
    dim: int
    keys: int  # a tile
    warps: int = 4
    slabs: int = 2  # a warp

    @property
    def rows(self) -> int:
        return self.warps * self.slabs * fragments.ROWS

    @property
    def pitch(self) -> int:
        """Bytes from row to row in shared memory. The spare chunk puts a block's 8 rows in different banks."""
        return self.dim * ELEMENT_BYTES + CHUNK

    @property
    def shared_bytes(self) -> int:
        return (self.rows + 2 * self.keys) * self.pitch


# For each dim, the choices and their relative speeds. More keys a tile than these would spill registers.
TILINGS = {
    32: {Tiling(32, keys=128): 1.0, Tiling(32, keys=64, slabs=1): 0.74},
    64: {Tiling(64, keys=96): 1.0, Tiling(64, keys=64, slabs=1): 0.85},
    128: {Tiling(128, keys=64): 1.0, Tiling(128, keys=64, slabs=1): 0.72},
}


@cache
def build(tiling: Tiling, dtype: str) -> Any:
    dim, keys, warps, slabs = tiling
    rows, pitch, threads = tiling.rows, tiling.pitch, 32 * warps
    row_chunks = dim * ELEMENT_BYTES // CHUNK
    scores_shape, total_shape, state_shape = (slabs, keys // 8, 2, 2), (slabs, dim // 8, 2, 2), (slabs, *STATE)
    mma = ptx.mma(dtype)
    as_operand, store = fragments.rounding_to(dtype)

    @inlined
    def start_copy(tile: int, matrix: Array, first: int, count: int) -> None:
        """Rows that the matrix lacks become zeros: a weight of 0 would not cancel a NaN that happened to lie there."""
        my_row, my_chunk = uint32(cuda.threadIdx.x) // row_chunks, uint32(cuda.threadIdx.x) % row_chunks
        target = tile + my_row * pitch + my_chunk * CHUNK
        my_first = int32(first + my_row)
        source = ptx.global_address(matrix[:, my_chunk * CHUNK // ELEMENT_BYTES]) + my_first * matrix.strides[0]
        for row in range(0, count, threads // row_chunks):
            exists = uint32(my_first + row) < uint32(len(matrix))  # a negative row wraps round, and fails too
            ptx.cp_async(target + row * pitch, source, CHUNK if exists else 0)
            source += threads // row_chunks * matrix.strides[0]
        ptx.cp_async_commit()

    @inlined
    def finish_copy() -> None:
        ptx.cp_async_wait_all()  # this thread's chunks have landed
        cuda.syncthreads()  # so have everyone's, and everyone is done with the tile that is overwritten next

    @inlined
    def multiply_keys(scores: Array, q_rows: int, k_tile: int) -> None:
        """scores = Q K^T"""
        query = cuda.local.array((slabs, 4), uint32)
        q_lane = q_rows + lane() % 16 * pitch + lane() // 16 * CHUNK
        k_lane = k_tile + (lane() % 8 + lane() // 16 * 8) * pitch + lane() // 8 % 2 * CHUNK
        for slab in range(slabs):
            fragments.clear(scores[slab])
        for step in range(dim // STEP):
            for slab in range(slabs):
                fragments.put(query[slab], ptx.ldmatrix(q_lane + slab * fragments.ROWS * pitch + step * STEP_BYTES))
            for j in range(keys // STEP):
                b = ptx.ldmatrix(k_lane + j * STEP * pitch + step * STEP_BYTES)
                for slab in range(slabs):
                    a = fragments.get(query[slab])
                    mma(scores[slab, 2 * j], a, b[:2])
                    mma(scores[slab, 2 * j + 1], a, b[2:])

    @inlined
    def multiply_values(total: Array, weights: Array, v_tile: int) -> None:
        """total += P V"""
        v_lane = v_tile + lane() % 16 * pitch + lane() // 16 * CHUNK
        for step in range(keys // STEP):
            for j in range(dim // STEP):
                b = ptx.ldmatrix_transposed(v_lane + step * STEP * pitch + j * STEP_BYTES)
                for slab in range(slabs):
                    a = as_operand(weights[slab], step)
                    mma(total[slab, 2 * j], a, b[:2])
                    mma(total[slab, 2 * j + 1], a, b[2:])

    @strided_kernel(threads)
    def register_attention(q: Array, k: Array, v: Array, out: Array, schedule: Schedule, scale: float) -> None:
        q_tile = ptx.shared_address(cuda.shared.array(0, uint8, alignment=CHUNK))
        k_tile = q_tile + rows * pitch
        v_tile = k_tile + keys * pitch
        scores = cuda.local.array(scores_shape, float32)
        total = cuda.local.array(total_shape, float32)
        state = cuda.local.array(state_shape, float32)
        scales = cuda.local.array(slabs, float32)

        job = find_job(schedule, cuda.blockIdx.x, rows)
        k_head, v_head = k[job.batch, kv_head(schedule, job)], v[job.batch, kv_head(schedule, job)]
        warp_row = int32(cuda.threadIdx.x >> 5) * slabs * fragments.ROWS
        start_copy(q_tile, q[job.batch, job.head], job.first_row, rows)
        start_copy(k_tile, k_head, 0, keys)
        for slab in range(slabs):
            fragments.clear(total[slab])
            fragments.reset(state[slab])

        for start in range(int32(0), job.n_keys, int32(keys)):
            finish_copy()
            start_copy(v_tile, v_head, start, keys)
            multiply_keys(scores, q_tile + warp_row * pitch, k_tile)

            finish_copy()
            if start + keys < job.n_keys:
                start_copy(k_tile, k_head, start + keys, keys)
            for slab in range(slabs):
                fragments.mask(scores[slab], schedule, job.first_row + warp_row + slab * fragments.ROWS, start)
            for slab in range(slabs):
                moved, scales[slab] = fragments.raise_maxima(scores[slab], state[slab], scale)
                if moved:
                    fragments.multiply_rows(total[slab], state[slab, SHRINK])
            for slab in range(slabs):  # no branches from here on, so the compiler interleaves exp2 with mma
                fragments.exponentiate(scores[slab], state[slab], scales[slab])
            multiply_values(total, scores, v_tile)

        for slab in range(slabs):
            first_row = job.first_row + warp_row + slab * fragments.ROWS
            store(out[job.batch, job.head], first_row, total[slab], state[slab, SUM])

    return register_attention


def launch(device: Device, q: Array, k: Array, v: Array, out: Array, scale: float, causal: bool) -> None:
    choices, dtype = TILINGS[q.shape[3]], tensor_core_type(q)
    tiling = quickest(choices, q, causal, device.multiprocessors)
    q, log2_scale = fragments.with_positive_scale(device, q, scale)
    schedule = plan(q, k, tiling.rows, causal, device.multiprocessors)
    args = q, k, v, out, schedule, log2_scale
    for choice in choices:
        device.compile(build(choice, dtype), *args)  # so that no later length has to wait for the compiler
    device.launch(build(tiling, dtype), int(schedule.jobs), 32 * tiling.warps, *args, shared_bytes=tiling.shared_bytes)
