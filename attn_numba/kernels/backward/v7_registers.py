"""v7's backward pass: a block owns a tile of keys, and the query rows stream past it.

A warp owns 32 of those keys, and keeps their dK and dV in registers from start to end. For each tile of rows it
recomputes P, works out dS, and feeds both straight back to the tensor cores. From dim 128 on its registers are too few
for that, so two warps own the same keys, and each keeps half the columns.

dQ is the hard one: it sums over keys, which belong to different warps and blocks. So the warps pool dS in shared memory
and split that product by its rows and columns, and the block adds the result to global memory with atomics.

What limits it: shared memory. A block of Q or dO that `ldmatrix` fetches feeds only two products.
"""

from functools import cache
from typing import Any

import numpy as np
from numba import cuda, float32, int32, uint8, uint32

from attn_numba.device import Array, Device
from attn_numba.kernels import fragments, ptx
from attn_numba.kernels.backward import hidden, steps, sums, turns, v7_copies, v7_products
from attn_numba.kernels.backward.finish import finish
from attn_numba.kernels.backward.schedule import KeySchedule, find_key_tile, first_meeting, next_meeting, plan
from attn_numba.kernels.backward.v7_copies import RowStage
from attn_numba.kernels.backward.v7_tiling import KeyTiling, tiling_for
from attn_numba.kernels.backward.workspace import LOG2_E, Workspace, prepare, sums_address
from attn_numba.kernels.common import ONE, inlined, strided_kernel
from attn_numba.kernels.fragments import CHUNK, ELEMENT_BYTES, FLOAT_BYTES, ROWS
from attn_numba.kernels.schedule import KeyMask, find_mask
from attn_numba.problem import BackwardTensors, Problem


@cache
def build(tiling: KeyTiling, dtype: str, deterministic: bool, wide: bool) -> Any:
    dim, keys, rows, m_tiles, slice_rows, sharing, _ = tiling
    pitch, ds_pitch, columns = tiling.pitch, tiling.ds_pitch, dim // sharing
    dq_m_tiles, dq_columns = tiling.dq_part
    scores_shape, pairs_shape = (m_tiles, slice_rows // 8, 2, 2), (slice_rows // 8, 2)
    acc_shape, dq_shape = (m_tiles, columns // 8, 2, 2), (dq_m_tiles, dq_columns // 8, 2, 2)
    find_stage, start_copy, start_stage = v7_copies.build(tiling)
    multiply_rows, multiply_weights, multiply_shared, share, multiply_ds = v7_products.build(tiling, dtype)
    add, (_, store) = sums.add_wide if wide else sums.add_narrow, fragments.rounding_to(dtype)

    @inlined
    def my_part() -> tuple[int, int]:
        """This warp's first key within the tile, and its place among the warps that share those keys."""
        warp = uint32(cuda.threadIdx.x) >> 5
        return warp // sharing * m_tiles * ROWS, warp % sharing

    @inlined
    def add_to_dk_and_dv(
        dk: Array, dv: Array, k_tile: int, v_tile: int, stage: RowStage, key_mask: KeyMask, first_key: int,
        first_row: int, scale: float,
    ) -> None:  # fmt: skip
        """Four of the five products, for this warp's keys. dS is left in the stage, for the fifth."""
        p, ds = cuda.local.array(scores_shape, float32), cuda.local.array(scores_shape, float32)
        lse, delta = cuda.local.array(pairs_shape, float32), cuda.local.array(pairs_shape, float32)
        key, place = my_part()
        my_p, my_ds, my_columns = stage.p + key * ds_pitch, stage.ds + key * ds_pitch, place * columns * ELEMENT_BYTES
        for first in range(0, rows, sharing * slice_rows):  # as many rows at a time as the registers have room for
            row = first + place * slice_rows
            q_rows, grad_rows = stage.q + row * pitch, stage.grad + row * pitch
            multiply_rows(p, k_tile + key * pitch, q_rows)
            steps.fetch(lse, stage.lse + row * FLOAT_BYTES)
            for m in range(m_tiles):
                steps.weigh(p[m], lse, scale * LOG2_E)
            multiply_rows(ds, v_tile + key * pitch, grad_rows)
            for m in range(m_tiles):
                steps.mask(p[m], key_mask, first_key + key + m * ROWS, first_row + row)
            steps.fetch(delta, stage.delta + row * FLOAT_BYTES)
            for m in range(m_tiles):
                steps.through_softmax(ds[m], p[m], delta)
            share(my_ds + row * ELEMENT_BYTES, ds)
            multiply_weights(dv, p, grad_rows + my_columns)
            multiply_weights(dk, ds, q_rows + my_columns)

        if sharing == 2:  # the two warps trade their slices
            share(my_p + place * slice_rows * ELEMENT_BYTES, p)
            ptx.named_barrier_wait(1 + key // (m_tiles * ROWS), 2 * 32)
            row = (1 - place) * slice_rows
            multiply_shared(dv, my_p + row * ELEMENT_BYTES, stage.grad + row * pitch + my_columns)
            multiply_shared(dk, my_ds + row * ELEMENT_BYTES, stage.q + row * pitch + my_columns)

    @inlined
    def add_to_dq(tile_sums: int, ds_tile: int, k_tile: int) -> None:
        """dQ += dS K, over all the block's keys, for this warp's rows and columns."""
        warp, across = uint32(cuda.threadIdx.x) >> 5, dim // dq_columns
        row, column = warp // across * dq_m_tiles * ROWS, warp % across * dq_columns
        dq = cuda.local.array(dq_shape, float32)
        multiply_ds(dq, ds_tile + row * ELEMENT_BYTES, k_tile + column * ELEMENT_BYTES)
        for m in range(dq_m_tiles):
            add(tile_sums + sums.offset(row + m * ROWS, column, dim), dq[m])

    @strided_kernel(tiling.threads)
    def register_backward(
        grad: Array, q: Array, k: Array, v: Array, dk: Array, dv: Array, workspace: Workspace,
        schedule: KeySchedule, scale: float,
    ) -> None:  # fmt: skip
        k_tile = ptx.shared_address(cuda.shared.array(0, uint8, alignment=CHUNK))
        v_tile = k_tile + keys * pitch
        stages, sources = v_tile + keys * pitch, (q, grad, workspace)
        dk_acc, dv_acc = cuda.local.array(acc_shape, float32), cuda.local.array(acc_shape, float32)
        for m in range(m_tiles):
            fragments.clear(dk_acc[m])
            fragments.clear(dv_acc[m])

        work = find_key_tile(schedule, cuda.blockIdx.x, keys, rows)
        if work.meetings == 0:
            return
        key_mask = find_mask(schedule, work.batch)
        first_key, end_key = int32(key_mask.first_key + work.rank * keys), key_mask.end_key
        head, first_row = first_meeting(schedule, work, rows)
        next_head, next_row = next_meeting(schedule, work, head, first_row, rows)
        start_copy(k_tile, k[work.batch, work.kv_head, :end_key], first_key, keys)
        start_copy(v_tile, v[work.batch, work.kv_head, :end_key], first_key, keys)
        start_stage(find_stage(stages, 0), sources, work.batch, head, first_row)
        ptx.cp_async_wait_all()
        cuda.syncthreads()  # everyone's copies have landed
        if work.meetings > 1:
            start_stage(find_stage(stages, 1), sources, work.batch, next_head, next_row)

        for n in range(work.meetings):
            stage = find_stage(stages, n)
            add_to_dk_and_dv(dk_acc, dv_acc, k_tile, v_tile, stage, key_mask, first_key, first_row, scale)
            if deterministic and cuda.threadIdx.x == 0:
                turns.wait_for_turn(workspace, work, head, first_row)
            ptx.cp_async_wait_all()
            cuda.syncthreads()  # dS is whole, the next stage has landed, and everyone is done with this one's rows

            later_head, later_row = next_meeting(schedule, work, next_head, next_row, rows)
            if n + 2 < work.meetings:
                start_stage(stage, sources, work.batch, later_head, later_row)
            add_to_dq(sums_address(workspace, work.batch, head, first_row), stage.ds, k_tile)
            if deterministic:
                cuda.syncthreads()  # every warp has added its part
                if cuda.threadIdx.x == 32:  # not the thread that waits, so that no warp is held up twice
                    turns.end_turn(workspace, work, head, first_row)
            head, first_row, next_head, next_row = next_head, next_row, later_head, later_row

        key, place = my_part()
        column = place * columns
        my_dk, my_dv = dk[work.batch, work.kv_head, :end_key, column:], dv[work.batch, work.kv_head, :end_key, column:]
        for m in range(m_tiles):
            store(my_dk, first_key + key + m * ROWS, dk_acc[m], (scale, scale))
            store(my_dv, first_key + key + m * ROWS, dv_acc[m], (ONE, ONE))

    return register_backward


def launch(device: Device, problem: Problem, tensors: BackwardTensors, deterministic: bool = False) -> None:
    tiling = tiling_for(problem.dim, device.capability)
    kernel = build(tiling, problem.dtype, deterministic, sums.are_wide(device))
    schedule = plan(problem, tiling.keys, device.multiprocessors, deterministic, tensors.kv_starts, tensors.kv_ends)

    workspace = prepare(device, problem, tensors)
    arrays = tensors.grad, tensors.q, tensors.k, tensors.v, tensors.dk, tensors.dv, workspace
    args = *arrays, schedule, np.float32(problem.scale)
    device.launch(kernel, int(schedule.work_tiles), tiling.threads, *args, shared_bytes=tiling.shared_bytes)
    finish(device, problem, workspace, tensors.dq)
    hidden.clear(device, problem, tensors)
