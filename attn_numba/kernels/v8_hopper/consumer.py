"""A consumer: a warpgroup that owns 64 query rows of each work tile.

Its work is staggered. It hands the tensor cores two products at once, and then leaves them to the other consumers:

    tensor cores    Q K(n)^T    P(n-1) V(n-1)    (other consumers' products)
    other units                 maximum(n)       P(n) = exp2(...)

The stagger carries on into the next work tile, whose first scores start before this one's output is finished.
"""

from collections.abc import Callable

from numba import cuda, float32, int32, uint32

from attn_numba.device import Array
from attn_numba.kernels import fragments, ptx
from attn_numba.kernels.common import inlined, uniform
from attn_numba.kernels.fragments import RESCALE, STATE, SUM, inverse_sums
from attn_numba.kernels.options import Options
from attn_numba.kernels.schedule import Schedule, WorkTile, find_mask
from attn_numba.kernels.v8_hopper import products, ring
from attn_numba.kernels.v8_hopper.ring import Ring
from attn_numba.kernels.v8_hopper.tiling import Tiling


@inlined
def receive_work(q_ring: Ring, inbox: Array, turn: int) -> WorkTile:
    """The block's next work tile, with `first_row` moved on to this warp's own rows."""
    ring.wait_until_full(q_ring, turn)
    batch = head = first_row = first_key = end_key = int32(0)
    if fragments.lane() == 0:  # the lane that will release the stage
        fields = inbox[ring.stage(q_ring, turn)]
        batch, head, first_row, first_key, end_key = fields[0], fields[1], fields[2], fields[3], fields[4]
    warp_row = first_row + (cuda.threadIdx.x >> 5) * fragments.ROWS
    return WorkTile(uniform(batch), uniform(head), uniform(warp_row), uniform(first_key), uniform(end_key))


def build(tiling: Tiling, dtype: str, options: Options) -> Callable[..., None]:
    keys, last_group = tiling.keys, tiling.groups - 1
    scores_shape, weights_shape, acc_shape = (keys // 8, 2, 2), (keys // 16, 4), (tiling.dim // 8, 2, 2)
    steps = products.build(tiling, dtype, options)
    start_scores, finish_scores, start_output, finish_output, take_turn, pass_turn = steps
    mask, raise_maxima = fragments.softmax_steps(options)
    as_operand, store = fragments.rounding_to(dtype)

    @inlined
    def weigh(weights: Array, scores: Array, state: Array, scale: float) -> None:
        fragments.exponentiate(scores, state, scale)
        for step in range(len(weights)):
            fragments.put(weights[step], as_operand(scores, step))

    @inlined
    def next_scores(
        scores: Array, acc: Array, weights: Array, rings: tuple[Ring, ...], group: int, turn: int, n: int
    ) -> None:
        """Get the scores of tile `n`, and leave the output of tile `n - 1` running."""
        q_ring, k_ring, v_ring = rings
        ring.wait_until_full(k_ring, n)
        take_turn(group)
        start_scores(scores, ring.tile(q_ring, turn), group, ring.tile(k_ring, n))
        ring.wait_until_full(v_ring, n - 1)
        start_output(acc, weights, ring.tile(v_ring, n - 1))
        pass_turn(group)
        if options.early_maximum:
            ptx.wgmma_wait_older()
        else:
            ptx.wgmma_wait_all()
        finish_scores(scores, k_ring, n)

    @inlined
    def consume(
        group: int,
        rings: tuple[Ring, ...],
        inbox: Array,
        out: Array,
        schedule: Schedule,
        scale: float,
        lse: Array | None,
    ) -> None:
        q_ring, k_ring, v_ring = rings
        scores = cuda.local.array(scores_shape, float32)
        weights = cuda.local.array(weights_shape, uint32)
        acc = cuda.local.array(acc_shape, float32)
        state = cuda.local.array(STATE, float32)
        fragments.clear(scores)
        fragments.clear(acc)
        fragments.reset(state)
        if group == last_group:
            pass_turn(group)  # the first turn is group 0's

        # The block's very first tile has nothing to overlap with.
        turn = n = int32(0)
        work = receive_work(q_ring, inbox, turn)
        key_mask = find_mask(schedule, work.batch)
        ring.wait_until_full(k_ring, n)
        start_scores(scores, ring.tile(q_ring, turn), group, ring.tile(k_ring, n))
        ptx.wgmma_wait_all()
        finish_scores(scores, k_ring, n)
        mask(scores, key_mask, work.first_row, work.first_key)
        _, factor = raise_maxima(scores, state, scale)
        weigh(weights, scores, state, factor)

        while True:
            for start in range(int32(work.first_key + keys), work.end_key, int32(keys)):
                n = int32(n + 1)
                next_scores(scores, acc, weights, rings, group, turn, n)
                mask(scores, key_mask, work.first_row, start)
                moved, factor = raise_maxima(scores, state, scale)
                finish_output(acc, weights, v_ring, n - 1)
                if moved:
                    fragments.multiply_rows(acc, state[RESCALE])
                weigh(weights, scores, state, factor)

            if lse is not None:  # settled by the compiler, which builds one kernel with this and one without
                fragments.store_lse(lse[work.batch, work.head], work.first_row, state)
            done, sums = work, (state[SUM, 0], state[SUM, 1])
            ring.release(q_ring, turn)
            turn = int32(turn + 1)
            work = receive_work(q_ring, inbox, turn)
            if work.end_key == 0:
                break
            key_mask = find_mask(schedule, work.batch)

            # The new work tile's first scores, with the old one's last output.
            n = int32(n + 1)
            next_scores(scores, acc, weights, rings, group, turn, n)
            fragments.reset(state)
            mask(scores, key_mask, work.first_row, work.first_key)
            _, factor = raise_maxima(scores, state, scale)
            finish_output(acc, weights, v_ring, n - 1)
            weigh(weights, scores, state, factor)
            store(out[done.batch, done.head], done.first_row, acc, inverse_sums(sums))
            fragments.clear(acc)

        ring.wait_until_full(v_ring, n)
        start_output(acc, weights, ring.tile(v_ring, n))
        finish_output(acc, weights, v_ring, n)
        store(out[done.batch, done.head], done.first_row, acc, inverse_sums(sums))
        if group == 0:
            take_turn(group)  # leave no barrier half arrived at

    return consume
