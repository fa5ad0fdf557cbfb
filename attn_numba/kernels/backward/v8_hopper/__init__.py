"""v8's backward pass: v7's division of the work, with a program for each of Hopper's engines.

A block stays for work tile after work tile. Its producer orders the tiles from TMA (producer.py). Two consumer
warpgroups own 64 keys each, and do the five products by `wgmma` (consumer.py). A deterministic build adds two warps
that keep the additions to dQ in order (gatekeeper.py). They meet at the forward pass's kind of ring (pipelines.py).

What limits it: shared memory, from which three of the five products read both their operands, and the card's power.
"""

from functools import cache
from typing import Any

import numpy as np
from numba import cuda, float32, int32, uint8, uint64

from attn_numba.device import Array, Device
from attn_numba.kernels import ptx
from attn_numba.kernels.backward import hidden, v7_registers
from attn_numba.kernels.backward.finish import finish
from attn_numba.kernels.backward.schedule import KeySchedule, KeyTile, plan
from attn_numba.kernels.backward.v8_hopper import consumer, producer
from attn_numba.kernels.backward.v8_hopper.gatekeeper import keep_gate
from attn_numba.kernels.backward.v8_hopper.pipelines import Pipelines
from attn_numba.kernels.backward.v8_hopper.tiling import (
    CLAIMED_REGISTERS,
    CONSUMER_WARPS,
    DS_STAGES,
    GATEKEEPERS,
    GROUPS,
    K_STAGES,
    KEPT_REGISTERS,
    KEYS,
    ROW_STAGES,
    THREADS,
    TILINGS,
    HopperTiling,
)
from attn_numba.kernels.backward.workspace import Workspace, prepare
from attn_numba.kernels.common import strided_kernel, uniform
from attn_numba.kernels.fragments import tile_width
from attn_numba.kernels.ptx import WARPGROUP, TensorMap
from attn_numba.kernels.v8_hopper import TILE_ALIGNMENT, ring
from attn_numba.problem import BackwardTensors, Problem

WORK_FIELDS = len(KeyTile._fields)


@cache
def build(tiling: HopperTiling, dtype: str, deterministic: bool, trims: bool) -> Any:
    rows, kv_bytes, q_bytes, ds_bytes = tiling.rows, tiling.kv_bytes, tiling.q_bytes, tiling.ds_bytes
    produce, consume = producer.build(tiling), consumer.build(tiling, dtype, deterministic, trims)
    release_registers, claim_registers = ptx.release_registers(KEPT_REGISTERS), ptx.claim_registers(CLAIMED_REGISTERS)
    inbox_readers = CONSUMER_WARPS + GATEKEEPERS * deterministic

    @strided_kernel(THREADS)
    def hopper_backward(
        grad: TensorMap, q: TensorMap, k: TensorMap, v: TensorMap, dk: Array, dv: Array, workspace: Workspace,
        schedule: KeySchedule, scale: float,
    ) -> None:  # fmt: skip
        k_tiles = ptx.shared_address(cuda.shared.array(0, uint8, alignment=TILE_ALIGNMENT))
        v_tile = k_tiles + K_STAGES * kv_bytes
        row_tiles = v_tile + kv_bytes
        ds_tiles = row_tiles + ROW_STAGES * 2 * q_bytes
        inbox = cuda.shared.array((K_STAGES, WORK_FIELDS), int32)
        pipes = Pipelines(
            ring.create(k_tiles, kv_bytes, cuda.shared.array((2, K_STAGES), uint64), inbox_readers),
            ring.create(v_tile, kv_bytes, cuda.shared.array((2, 1), uint64), CONSUMER_WARPS),
            ring.create(row_tiles, 2 * q_bytes, cuda.shared.array((2, ROW_STAGES), uint64), 32 * CONSUMER_WARPS),
            ring.create(ds_tiles, ds_bytes, cuda.shared.array((2, DS_STAGES), uint64), CONSUMER_WARPS, CONSUMER_WARPS),
            ring.create(0, 0, cuda.shared.array((2, GATEKEEPERS), uint64), CONSUMER_WARPS),
            ptx.shared_address(cuda.shared.array((ROW_STAGES, 2, rows), float32, alignment=16)),
        )
        cuda.syncthreads()  # the barriers exist before anyone uses them

        group = uniform(cuda.threadIdx.x // WARPGROUP)
        if group == GROUPS:
            release_registers()
            warp = uniform(cuda.threadIdx.x // 32 - CONSUMER_WARPS)
            if warp == 0:
                produce((grad, q, k, v), pipes, inbox, workspace, schedule)
            elif deterministic and warp <= GATEKEEPERS:
                keep_gate(warp - 1, pipes, inbox, workspace, schedule, rows)
        else:
            claim_registers()
            consume(group, pipes, inbox, dk, dv, workspace, schedule, scale)

    return hopper_backward


def launch(device: Device, problem: Problem, tensors: BackwardTensors, deterministic: bool = False) -> None:
    if tile_width(problem.dim) not in TILINGS:  # dK and dV alone would need more registers than a thread can have
        return v7_registers.launch(device, problem, tensors, deterministic)
    tiling = TILINGS[tile_width(problem.dim)]
    kernel = build(tiling, problem.dtype, deterministic, tensors.kv_ends is not None)
    schedule = plan(problem, KEYS, device.multiprocessors, deterministic, tensors.kv_starts, tensors.kv_ends)
    heights = (tensors.grad, tiling.rows), (tensors.q, tiling.rows), (tensors.k, KEYS), (tensors.v, KEYS)
    maps = (TensorMap(array, rows, tiling.panel_columns) for array, rows in heights)

    workspace = prepare(device, problem, tensors)
    args = *maps, tensors.dk, tensors.dv, workspace, schedule, np.float32(problem.scale)
    blocks = min(int(schedule.work_tiles), device.multiprocessors)
    device.launch(kernel, blocks, THREADS, *args, shared_bytes=tiling.shared_bytes)
    finish(device, problem, workspace, tensors.dq)
    hidden.clear(device, problem, tensors)
