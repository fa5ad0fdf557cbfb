"""The producer: one thread that picks the block's work and orders its tiles, as far ahead as the rings allow.

V comes one tile behind K, which is the order in which the consumers need them and free their stages. Otherwise the next
K would wait behind a V whose stage is freed later.
"""

from collections.abc import Callable

from numba import cuda, int32

from attn_numba.device import Array
from attn_numba.kernels import ptx
from attn_numba.kernels.common import inlined
from attn_numba.kernels.options import Options
from attn_numba.kernels.ptx import TensorMap
from attn_numba.kernels.schedule import Schedule, find_work_tile, kv_head
from attn_numba.kernels.v8_hopper import ring
from attn_numba.kernels.v8_hopper.ring import Ring
from attn_numba.kernels.v8_hopper.tiling import Tiling


@inlined
def work_number(turn: int, options: Options) -> int:
    """Work tiles are dealt to the blocks from left to right and then back, so that none always gets the longest."""
    block, blocks = cuda.blockIdx.x, cuda.gridDim.x
    return int32(turn * blocks + (blocks - 1 - block if options.back_and_forth and turn & 1 else block))


def build(tiling: Tiling, options: Options) -> Callable[..., None]:
    rows, keys, columns, panels = tiling.rows, tiling.keys, tiling.panel_columns, tiling.panels

    @inlined
    def fill(tiles: Ring, n: int, source: TensorMap, where: tuple[int, int, int]) -> None:
        (batch, head, row), barrier = where, ring.full_barrier(tiles, n)
        ptx.mbarrier_arrive_expecting(barrier, tiles.tile_bytes)
        for panel in range(panels):
            target = ring.tile(tiles, n) + panel * (tiles.tile_bytes // panels)
            ptx.tma_load(target, source, batch, head, row, panel * columns, barrier)

    @inlined
    def produce(maps: tuple[TensorMap, ...], rings: tuple[Ring, ...], inbox: Array, schedule: Schedule) -> None:
        (q, k, v), (q_ring, k_ring, v_ring) = maps, rings
        turn = n = int32(0)
        last = int32(0), int32(0), int32(0)  # the batch, head and first key of tile `n - 1`
        while work_number(turn, options) < schedule.work_tiles:
            work = find_work_tile(schedule, work_number(turn, options), rows, options)
            head = kv_head(schedule, work)

            ring.wait_until_free(q_ring, turn)
            for field in range(len(work)):  # a work tile's description travels with its Q
                inbox[ring.stage(q_ring, turn), field] = work[field]
            fill(q_ring, turn, q, (work.batch, work.head, work.first_row))

            for start in range(work.first_key, work.end_key, int32(keys)):
                ring.wait_until_free(k_ring, n)
                fill(k_ring, n, k, (work.batch, head, start))
                if n > 0:
                    ring.wait_until_free(v_ring, n - 1)
                    fill(v_ring, n - 1, v, last)
                last, n = (work.batch, head, int32(start)), int32(n + 1)
            turn = int32(turn + 1)

        ring.wait_until_free(v_ring, n - 1)
        fill(v_ring, n - 1, v, last)
        ring.wait_until_free(q_ring, turn)
        for field in range(inbox.shape[1]):  # a work tile with no keys means that there are no more
            inbox[ring.stage(q_ring, turn), field] = 0
        ptx.mbarrier_arrive(ring.full_barrier(q_ring, turn))

    return produce
