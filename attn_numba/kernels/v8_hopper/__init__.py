"""v8: give each of Hopper's engines its own program, and let none of them wait.

TMA copies whole tiles by itself, and `wgmma` multiplies them straight from shared memory, in the background. So a
block splits into a producer, which only orders tiles (producer.py), and two or three consumer warpgroups, which only
compute (consumer.py). They meet at rings of tiles (ring.py). There is one block on each multiprocessor, and it stays
for job after job, so that its pipeline fills only once.

What limits it: the tensor cores at dim 128 and up, and `exp2` below that.
"""

from functools import cache
from typing import Any

from numba import cuda, int32, uint8, uint64

from attn_numba.device import Array, Device
from attn_numba.kernels import fragments, ptx
from attn_numba.kernels.common import strided_kernel, tensor_core_type, uniform
from attn_numba.kernels.ptx import WARPGROUP, TensorMap
from attn_numba.kernels.schedule import Job, Schedule, plan, quickest
from attn_numba.kernels.v8_hopper import consumer, producer, ring
from attn_numba.kernels.v8_hopper.tiling import TILINGS, Tiling

TILE_ALIGNMENT = 1024  # the swizzle goes by the address, and repeats after this many bytes
JOB_FIELDS = len(Job._fields)


@cache
def build(tiling: Tiling, dtype: str) -> Any:
    groups, stages, q_stages = tiling.groups, tiling.stages, tiling.q_stages
    q_bytes, kv_bytes, consumer_warps = tiling.q_bytes, tiling.kv_bytes, groups * WARPGROUP // 32
    produce, consume = producer.build(tiling), consumer.build(tiling, dtype)
    release_registers, claim_registers = (
        ptx.release_registers(tiling.registers[0]),
        ptx.claim_registers(tiling.registers[1]),
    )

    @strided_kernel(tiling.threads)
    def hopper_attention(
        q: TensorMap, k: TensorMap, v: TensorMap, out: Array, schedule: Schedule, scale: float
    ) -> None:
        q_tiles = ptx.shared_address(cuda.shared.array(0, uint8, alignment=TILE_ALIGNMENT))
        k_tiles = q_tiles + q_stages * q_bytes
        v_tiles = k_tiles + stages * kv_bytes
        jobs = cuda.shared.array((q_stages, JOB_FIELDS), int32, alignment=16)
        rings = (
            ring.create(q_tiles, q_bytes, cuda.shared.array((2, q_stages), uint64), consumer_warps),
            ring.create(k_tiles, kv_bytes, cuda.shared.array((2, stages), uint64), consumer_warps),
            ring.create(v_tiles, kv_bytes, cuda.shared.array((2, stages), uint64), consumer_warps),
        )
        cuda.syncthreads()  # the barriers exist before anyone uses them

        group = uniform(cuda.threadIdx.x // WARPGROUP)
        if group == groups:
            release_registers()
            if cuda.threadIdx.x == groups * WARPGROUP:
                produce((q, k, v), rings, jobs, schedule)
        else:
            claim_registers()
            consume(group, rings, jobs, out, schedule, scale)

    return hopper_attention


def launch(
    device: Device, q: Array, k: Array, v: Array, out: Array, scale: float, causal: bool, ping_pong: bool = True
) -> None:
    choices = {tiling._replace(ping_pong=ping_pong): speed for tiling, speed in TILINGS[q.shape[3]].items()}
    tiling, dtype = quickest(choices, q, causal, device.multiprocessors), tensor_core_type(q)
    q, log2_scale = fragments.with_positive_scale(device, q, scale)
    schedule = plan(q, k, tiling.rows, causal, device.multiprocessors)
    heights = (q, tiling.rows), (k, tiling.keys), (v, tiling.keys)
    args = *(TensorMap(array, rows, tiling.panel_columns) for array, rows in heights), out, schedule, log2_scale
    for choice in choices:
        device.compile(build(choice, dtype), *args)  # so that no later length has to wait for the compiler

    blocks = min(int(schedule.jobs), device.multiprocessors)
    device.launch(build(tiling, dtype), blocks, tiling.threads, *args, shared_bytes=tiling.shared_bytes)
