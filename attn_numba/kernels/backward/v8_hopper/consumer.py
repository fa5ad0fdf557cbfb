"""A consumer: a warpgroup that owns 64 keys of each work tile, and keeps their dK and dV in registers.

Each time that the keys meet a tile of rows, its own arithmetic hides behind the five products:

    tensor cores    S^T    dP^T           dV              dQ of the meeting before    dK
    other units            P = exp2(...)  dS = P (dP - D)                             add dQ to global memory

dQ needs the dS of both consumers. It comes one meeting late, even across work tiles, so that neither waits for the
other. They drift apart, and each has the tensor cores while the other is busy elsewhere.
"""

from collections.abc import Callable

from numba import cuda, float32, int32, uint32, uint64

from attn_numba.device import Array
from attn_numba.kernels import fragments, ptx
from attn_numba.kernels.backward import steps
from attn_numba.kernels.backward.schedule import KeySchedule, first_meeting, next_meeting
from attn_numba.kernels.backward.v8_hopper import products
from attn_numba.kernels.backward.v8_hopper.pipelines import Pipelines, receive_work
from attn_numba.kernels.backward.v8_hopper.tiling import GROUPS, KEYS, HopperTiling
from attn_numba.kernels.backward.workspace import LOG2_E, Workspace, sums_address
from attn_numba.kernels.common import ONE, inlined, uniform
from attn_numba.kernels.fragments import ELEMENT_BYTES, FLOAT_BYTES, ROWS
from attn_numba.kernels.schedule import KeyMask, find_mask
from attn_numba.kernels.v8_hopper import ring
from attn_numba.kernels.v8_hopper.ring import Ring

EARLY = 8  # the pairs of lse that there are registers for while S and dP are on their way


def build(tiling: HopperTiling, dtype: str, deterministic: bool, trims: bool) -> Callable[..., None]:
    dim, rows, q_bytes, lse_bytes = tiling.dim, tiling.rows, tiling.q_bytes, tiling.lse_bytes
    scores_shape, weights_shape, pairs_shape = (rows // 8, 2, 2), (rows // 16, 4), (rows // 8, 2)
    acc_shape, dq_shape = (dim // 8, 2, 2), (tiling.panel_columns // 8, 2, 2)
    start_scores, start_sum, start_dq, share_ds, add_dq = products.build(tiling, dtype)
    pin_scores, pin_weights = ptx.pin(rows // 2), ptx.pin(rows // 4, "uint32")
    pin_acc, pin_dq = ptx.pin(dim // 2), ptx.pin(tiling.panel_columns // 2)
    as_operand, store = fragments.rounding_to(dtype)
    row_bytes = tiling.panel_columns * ELEMENT_BYTES

    @inlined
    def trim(pipes: Pipelines, turn: int, seen: int) -> None:
        """Each warp zeroes its keys past the first `seen` of the tile. They may hold NaN, which 0 would not cancel."""
        first = int32(cuda.threadIdx.x >> 5) * ROWS
        ring.clear_rows(pipes.k, turn, max(first, seen), first + ROWS, KEYS, row_bytes)
        ring.clear_rows(pipes.v, turn, max(first, seen), first + ROWS, KEYS, row_bytes)
        ptx.named_barrier_wait(1, GROUPS * ptx.WARPGROUP)  # the products of both consumers read all of K

    @inlined
    def round_into(weights: Array, values: Array) -> None:
        for step in range(len(weights)):
            fragments.put(weights[step], as_operand(values, step))

    @inlined
    def find_p_and_ds(
        p: Array, ds: Array, dv: Array, pipes: Pipelines, n: int, k_tile: int, group: int, key_mask: KeyMask,
        first_key: int, first_row: int, scale: float,
    ) -> None:  # fmt: skip
        """The first half of meeting `n`. It leaves dV += P^T dO running."""
        scores, dp = cuda.local.array(scores_shape, float32), cuda.local.array(scores_shape, float32)
        lse, delta = cuda.local.array(pairs_shape, float32), cuda.local.array(pairs_shape, float32)
        q_tile, statistics = ring.tile(pipes.rows, n), pipes.statistics + ring.stage(pipes.rows, n) * 2 * lse_bytes
        fragments.clear(scores)
        fragments.clear(dp)
        ring.wait_until_full(pipes.rows, n)
        steps.fetch(lse[:EARLY], statistics)  # now, before the products take up all of shared memory's time
        start_scores(scores, k_tile, group, q_tile)
        start_scores(dp, pipes.v.tiles, group, q_tile + q_bytes)

        ptx.wgmma_wait_older()
        pin_scores(scores)
        steps.fetch(lse[EARLY:], statistics + EARLY * 8 * FLOAT_BYTES)
        steps.weigh(scores, lse, scale * LOG2_E)
        steps.mask(scores, key_mask, first_key, first_row)
        round_into(p, scores)
        start_sum(dv, p, q_tile + q_bytes)

        ptx.wgmma_wait_older()
        pin_scores(dp)
        steps.fetch(delta, statistics + lse_bytes)
        steps.through_softmax(dp, scores, delta)
        round_into(ds, dp)

    @inlined
    def add_in_turn(tile_sums: int, dq: Array, gate: Ring, n: int) -> None:
        if deterministic:
            ring.wait_until_full(gate, n)
        add_dq(tile_sums, dq)
        if deterministic:
            ring.release(gate, n)

    @inlined
    def consume(
        group: int, pipes: Pipelines, inbox: Array, dk: Array, dv: Array, workspace: Workspace, schedule: KeySchedule,
        scale: float,
    ) -> None:  # fmt: skip
        dk_acc, dv_acc = cuda.local.array(acc_shape, float32), cuda.local.array(acc_shape, float32)
        p, ds = cuda.local.array(weights_shape, uint32), cuda.local.array(weights_shape, uint32)
        dq = cuda.local.array(dq_shape, float32)
        turn = n = int32(0)

        # Meeting `n` uses dS number `n`, and makes the next. Number 0 is zeros, and its dQ is thrown away: a wgmma
        # under an `if` would make the compiler wait for each product before it starts another.
        ds[:] = 0
        share_ds(ring.tile(pipes.ds, 0), ds)
        ring.publish(pipes.ds, 0)
        last_k, last_sums = ring.tile(pipes.k, 0), uint64(0)

        while True:
            work = receive_work(pipes.k, inbox, turn)
            if work.meetings == 0:
                break
            k_tile, key_mask = ring.tile(pipes.k, turn), find_mask(schedule, work.batch)
            start = int32(key_mask.first_key + work.rank * KEYS)
            first_key = uniform(start + (cuda.threadIdx.x >> 5) * ROWS)
            head, first_row = first_meeting(schedule, work, rows)
            fragments.clear(dk_acc)
            fragments.clear(dv_acc)
            ring.wait_until_full(pipes.v, turn)
            if trims and start + KEYS > key_mask.end_key:  # only with kv_ends
                trim(pipes, turn, key_mask.end_key - start)

            for left in range(work.meetings, int32(0), int32(-1)):
                find_p_and_ds(p, ds, dv_acc, pipes, n, k_tile, group, key_mask, first_key, first_row, scale)
                if left == 1:
                    ring.release(pipes.v, turn)
                fragments.clear(dq)
                start_dq(dq, pipes.ds, n, last_k, group)
                start_sum(dk_acc, ds, ring.tile(pipes.rows, n))
                share_ds(ring.tile(pipes.ds, n + 1), ds)
                tile_sums = sums_address(workspace, work.batch, head, first_row)  # while the products run
                head, first_row = next_meeting(schedule, work, head, first_row, rows)

                ptx.wgmma_wait_older()
                pin_dq(dq)
                ring.publish(pipes.ds, n + 1)  # only now, so that it also says that number `n` may be overwritten
                if last_k != k_tile:
                    ring.release(pipes.k, turn - 1)
                if n > 0:
                    add_in_turn(last_sums, dq, pipes.gate, n - 1)

                ptx.wgmma_wait_all()
                ring.release_by_thread(pipes.rows, n)
                pin_acc(dk_acc)
                pin_acc(dv_acc)
                pin_weights(p)
                pin_weights(ds)
                last_k, last_sums, n = k_tile, tile_sums, int32(n + 1)

            store(dv[work.batch, work.kv_head, : key_mask.end_key], first_key, dv_acc, (ONE, ONE))
            store(dk[work.batch, work.kv_head, : key_mask.end_key], first_key, dk_acc, (scale, scale))
            turn = int32(turn + 1)

        if n > 0:  # the block's last dQ
            fragments.clear(dq)
            start_dq(dq, pipes.ds, n, last_k, group)
            ptx.wgmma_wait_all()
            pin_dq(dq)
            add_in_turn(last_sums, dq, pipes.gate, n - 1)

    return consume
