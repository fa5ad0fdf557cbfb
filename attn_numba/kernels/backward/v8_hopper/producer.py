"""The producer: a warp that draws the block's work and orders its tiles, as far ahead as the rings allow.

Work tiles are drawn as tickets are, from a counter in global memory. So whichever block is free first takes the next.
One lane gives the orders. But all take part in the sums, which the compiler can then keep in the warp's uniform
registers: the 24 that each thread has are too few.
"""

from collections.abc import Callable

from numba import cuda, int32, uint32

from attn_numba.device import Array
from attn_numba.kernels import ptx
from attn_numba.kernels.backward.schedule import KeySchedule, KeyTile, find_key_tile, first_meeting, next_meeting
from attn_numba.kernels.backward.v8_hopper.pipelines import Pipelines
from attn_numba.kernels.backward.v8_hopper.tiling import KEYS, HopperTiling
from attn_numba.kernels.backward.workspace import Workspace
from attn_numba.kernels.common import inlined, uniform
from attn_numba.kernels.fragments import FLOAT_BYTES, lane
from attn_numba.kernels.ptx import TensorMap
from attn_numba.kernels.schedule import find_mask
from attn_numba.kernels.v8_hopper import ring
from attn_numba.kernels.v8_hopper.ring import Ring


@inlined
def draw_ticket(workspace: Workspace) -> int:
    return uniform(cuda.atomic.add(workspace.tickets, 0, int32(1)) if lane() == 0 else int32(0))


@inlined
def post(k_ring: Ring, inbox: Array, turn: int, work: KeyTile) -> None:
    """A work tile's description travels with its K."""
    if lane() == 0:
        ring.wait_until_free(k_ring, turn)
        for field in range(len(work)):
            inbox[ring.stage(k_ring, turn), field] = work[field]


def build(tiling: HopperTiling) -> Callable[..., None]:
    rows, columns, panels = tiling.rows, tiling.panel_columns, tiling.dim // tiling.panel_columns
    q_bytes, kv_bytes, lse_bytes = tiling.q_bytes, tiling.kv_bytes, tiling.lse_bytes

    @inlined
    def load(target: int, size: int, source: TensorMap, batch: int, head: int, row: int, barrier: int) -> None:
        for panel in range(panels):
            ptx.tma_load(target + panel * (size // panels), source, batch, head, row, panel * columns, barrier)

    @inlined
    def fill_keys(tiles: Ring, turn: int, source: TensorMap, work: KeyTile, schedule: KeySchedule) -> None:
        first_key = find_mask(schedule, work.batch).first_key + work.rank * KEYS
        if lane() == 0:
            ring.wait_until_free(tiles, turn)
            barrier = ring.full_barrier(tiles, turn)
            ptx.mbarrier_arrive_expecting(barrier, kv_bytes)
            load(ring.tile(tiles, turn), kv_bytes, source, work.batch, work.kv_head, first_key, barrier)

    @inlined
    def fill_rows(
        pipes: Pipelines, n: int, q: TensorMap, grad: TensorMap, workspace: Workspace, batch: int, head: int, row: int
    ) -> None:
        if lane() == 0:
            ring.wait_until_free(pipes.rows, n)
            barrier, where = ring.full_barrier(pipes.rows, n), (uint32(batch), uint32(head))
            ptx.mbarrier_arrive_expecting(barrier, 2 * (q_bytes + lse_bytes))
            load(ring.tile(pipes.rows, n), q_bytes, q, batch, head, row, barrier)
            load(ring.tile(pipes.rows, n) + q_bytes, q_bytes, grad, batch, head, row, barrier)
            lse, offset = pipes.statistics + ring.stage(pipes.rows, n) * 2 * lse_bytes, row * FLOAT_BYTES
            ptx.bulk_load(lse, ptx.global_address(workspace.lse[where]) + offset, lse_bytes, barrier)
            ptx.bulk_load(lse + lse_bytes, ptx.global_address(workspace.delta[where]) + offset, lse_bytes, barrier)

    @inlined
    def produce(
        maps: tuple[TensorMap, ...], pipes: Pipelines, inbox: Array, workspace: Workspace, schedule: KeySchedule
    ) -> None:
        grad, q, k, v = maps
        turn = n = int32(0)
        number = draw_ticket(workspace)
        while number < schedule.work_tiles:
            work = find_key_tile(schedule, number, KEYS, rows)
            if work.meetings:  # it has none if all its keys are padding
                post(pipes.k, inbox, turn, work)
                fill_keys(pipes.k, turn, k, work, schedule)
                head, first_row = first_meeting(schedule, work, rows)
                for meeting in range(work.meetings):
                    fill_rows(pipes, n, q, grad, workspace, work.batch, head, first_row)
                    if meeting == 0:  # V's only stage is free later than a stage of rows is
                        fill_keys(pipes.v, turn, v, work, schedule)
                    head, first_row = next_meeting(schedule, work, head, first_row, rows)
                    n = int32(n + 1)
                turn = int32(turn + 1)
            number = draw_ticket(workspace)

        post(pipes.k, inbox, turn, KeyTile(0, 0, 0, 0))
        ring.publish(pipes.k, turn)

    return produce
