"""v8: give each of Hopper's engines its own program, and let none of them wait.

TMA copies whole tiles by itself, and `wgmma` multiplies them straight from shared memory, in the background. So the
warps specialise: a block splits into a producer, which only orders tiles (producer.py), and up to three consumer
warpgroups, which only compute (consumer.py). They meet at multi-stage pipelines (ring.py). There is one block on each
multiprocessor, and it stays for work tile after work tile, so that its pipelines fill only once.

What limits it: the tensor cores at dim 128 and up, and `exp2` below that.
"""

from functools import cache
from typing import Any

from numba import cuda, int32, uint8, uint64

from attn_numba.device import Array, Device
from attn_numba.kernels import fragments, ptx
from attn_numba.kernels.common import strided_kernel, uniform
from attn_numba.kernels.options import FASTEST, Options
from attn_numba.kernels.ptx import WARPGROUP, TensorMap
from attn_numba.kernels.schedule import Schedule, WorkTile, plan, quickest
from attn_numba.kernels.v8_hopper import consumer, producer, ring, trimmer
from attn_numba.kernels.v8_hopper.tiling import Tiling, tilings
from attn_numba.problem import Problem, Tensors

TILE_ALIGNMENT = 1024  # the swizzle goes by the address, and repeats after this many bytes
WORK_FIELDS = len(WorkTile._fields)


@cache
def build(tiling: Tiling, dtype: str, options: Options, trims: bool = False) -> Any:
    groups, stages, q_stages = tiling.groups, tiling.stages, tiling.q_stages
    q_bytes, kv_bytes, consumer_warps = tiling.q_bytes, tiling.kv_bytes, groups * WARPGROUP // 32
    produce, consume = producer.build(tiling, options), consumer.build(tiling, dtype, options)
    trim, moves_registers = trimmer.build(tiling, options), options.move_registers and groups > 1
    kept, claimed = tiling.registers
    release_registers, claim_registers = ptx.release_registers(kept), ptx.claim_registers(claimed)

    @strided_kernel(tiling.threads)
    def hopper_attention(
        q: TensorMap, k: TensorMap, v: TensorMap, out: Array, schedule: Schedule, scale: float, lse: Array | None
    ) -> None:
        q_tiles = ptx.shared_address(cuda.shared.array(0, uint8, alignment=TILE_ALIGNMENT))
        k_tiles = q_tiles + q_stages * q_bytes
        v_tiles = k_tiles + stages * kv_bytes
        inbox = cuda.shared.array((q_stages, WORK_FIELDS), int32)  # the work tile that goes with each Q
        rings = (
            ring.create(q_tiles, q_bytes, cuda.shared.array((2, q_stages), uint64), consumer_warps),
            ring.create(k_tiles, kv_bytes, cuda.shared.array((2, stages), uint64), consumer_warps),
            ring.create(v_tiles, kv_bytes, cuda.shared.array((2, stages), uint64), consumer_warps),
        )
        landing = ring.detour(rings[2], cuda.shared.array((2, stages), uint64)) if trims else rings[2]
        cuda.syncthreads()  # the barriers exist before anyone uses them

        group = uniform(cuda.threadIdx.x // WARPGROUP)
        if group == groups:
            if moves_registers:
                release_registers()
            if cuda.threadIdx.x == groups * WARPGROUP:
                produce((q, k, v), (rings[0], rings[1], landing), inbox, schedule)
            elif trims and cuda.threadIdx.x // 32 == consumer_warps + 1:  # only with kv_ends
                trim(landing, rings[2], schedule)
        else:
            if moves_registers:
                claim_registers()
            consume(group, rings, inbox, out, schedule, scale, lse)

    return hopper_attention


def launch(device: Device, problem: Problem, tensors: Tensors, options: Options = FASTEST) -> None:
    choices = tilings(problem.dim, options)
    tiling = quickest(choices, problem, device.multiprocessors)
    q, log2_scale = fragments.with_positive_scale(device, tensors.q, problem.scale)
    schedule = plan(problem, tiling.rows, device.multiprocessors, options, tensors.kv_starts, tensors.kv_ends)
    heights = (q, tiling.rows), (tensors.k, tiling.keys), (tensors.v, tiling.keys)
    maps = (TensorMap(array, rows, tiling.panel_columns) for array, rows in heights)
    args = *maps, tensors.out, schedule, log2_scale, tensors.lse
    kernels = {choice: build(choice, problem.dtype, options, tensors.kv_ends is not None) for choice in choices}
    for kernel in kernels.values():
        device.compile(kernel, *args)  # so that no later length waits for the compiler
    blocks = min(int(schedule.work_tiles), device.multiprocessors) if options.persistent else int(schedule.work_tiles)
    device.launch(kernels[tiling], blocks, tiling.threads, *args, shared_bytes=tiling.shared_bytes)
