"""A consumer's two matrix products, and whose turn it is at the tensor cores."""

from collections.abc import Callable

from attn_numba.device import Array
from attn_numba.kernels import fragments, ptx
from attn_numba.kernels.common import inlined
from attn_numba.kernels.fragments import ELEMENT_BYTES, STEP
from attn_numba.kernels.options import Options
from attn_numba.kernels.v8_hopper import ring
from attn_numba.kernels.v8_hopper.ring import Ring
from attn_numba.kernels.v8_hopper.tiling import GROUP_ROWS, Tiling

FIRST_BARRIER = 1  # syncthreads is barrier 0
TWO_GROUPS = 2 * ptx.WARPGROUP  # one waits at a turn's barrier, and one arrives


def build(tiling: Tiling, dtype: str, options: Options) -> tuple[Callable[..., None], ...]:
    dim, keys, columns = tiling.dim, tiling.keys, tiling.panel_columns
    groups, ping_pong = tiling.groups, options.ping_pong and tiling.groups > 1
    row_bytes = columns * ELEMENT_BYTES
    q_panel, kv_panel = tiling.rows * row_bytes, keys * row_bytes
    multiply_keys, multiply_values = ptx.wgmma_shared(keys, dtype), ptx.wgmma_registers(dim, dtype)
    pin_scores, pin_acc, pin_weights = ptx.pin(keys // 2), ptx.pin(dim // 2), ptx.pin(keys // 4, "uint32")

    @inlined
    def start_scores(scores: Array, q_tile: int, group: int, k_tile: int) -> None:
        """scores = Q K^T"""
        a = ptx.matrix_descriptor(q_tile + group * GROUP_ROWS * row_bytes, row_bytes, q_panel)
        b = ptx.matrix_descriptor(k_tile, row_bytes, kv_panel)
        ptx.wgmma_fence()
        for column in range(0, dim, STEP):
            panel, offset = column // columns, column % columns * ELEMENT_BYTES
            a_part, b_part = ptx.advance(a, panel * q_panel + offset), ptx.advance(b, panel * kv_panel + offset)
            multiply_keys(scores, a_part, b_part, column > 0)
        ptx.wgmma_commit()

    @inlined
    def finish_scores(scores: Array, k_ring: Ring, n: int) -> None:
        """Follows the wait for the product with tile `n` of K."""
        pin_scores(scores)
        ring.release(k_ring, n)

    @inlined
    def start_output(acc: Array, weights: Array, v_tile: int) -> None:
        """acc += P V"""
        b = ptx.matrix_descriptor(v_tile, row_bytes, kv_panel)
        pin_acc(acc)
        pin_weights(weights)
        ptx.wgmma_fence()
        for step in range(keys // STEP):
            multiply_values(acc, fragments.get(weights[step]), ptx.advance(b, step * STEP * row_bytes), True)
        ptx.wgmma_commit()

    @inlined
    def finish_output(acc: Array, weights: Array, v_ring: Ring, n: int) -> None:
        """Wait for the product with tile `n` of V."""
        ptx.wgmma_wait_all()
        pin_acc(acc)
        pin_weights(weights)
        ring.release(v_ring, n)

    @inlined
    def take_turn(group: int) -> None:
        if ping_pong:
            ptx.named_barrier_wait(FIRST_BARRIER + group, TWO_GROUPS)

    @inlined
    def pass_turn(group: int) -> None:
        if ping_pong:
            ptx.named_barrier_arrive(FIRST_BARRIER + (group + 1 if group + 1 < groups else 0), TWO_GROUPS)

    return start_scores, finish_scores, start_output, finish_output, take_turn, pass_turn
