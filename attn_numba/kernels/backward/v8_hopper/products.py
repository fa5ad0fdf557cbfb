"""A consumer's five matrix products, and how dS and dQ leave its registers."""

from collections.abc import Callable

from numba import cuda, uint32

from attn_numba.device import Array
from attn_numba.kernels import fragments, ptx
from attn_numba.kernels.backward import sums
from attn_numba.kernels.backward.v8_hopper.tiling import GROUP_KEYS, KEYS, HopperTiling
from attn_numba.kernels.common import inlined
from attn_numba.kernels.fragments import CHUNK, ELEMENT_BYTES, STEP, lane
from attn_numba.kernels.v8_hopper import ring
from attn_numba.kernels.v8_hopper.ring import Ring

DS_ROW_BYTES = 64 * ELEMENT_BYTES  # dS^T lies in panels too, of 64 query rows for each key
DS_PANEL = KEYS * DS_ROW_BYTES


def build(tiling: HopperTiling, dtype: str) -> tuple[Callable[..., None], ...]:
    dim, rows, columns = tiling.dim, tiling.rows, tiling.panel_columns
    row_bytes, split_by_columns = columns * ELEMENT_BYTES, dim > columns  # how the consumers share a tile of dQ
    q_panel, kv_panel = rows * row_bytes, KEYS * row_bytes
    multiply_rows, multiply_weights = ptx.wgmma_shared(rows, dtype), ptx.wgmma_registers(dim, dtype)
    multiply_ds = ptx.wgmma_transposed(columns, dtype)
    pin_acc, pin_weights = ptx.pin(dim // 2), ptx.pin(rows // 4, "uint32")

    @inlined
    def start_scores(scores: Array, key_tile: int, group: int, row_tile: int) -> None:
        """S^T = K Q^T, or dP^T = V dO^T"""
        a = ptx.matrix_descriptor(key_tile + group * GROUP_KEYS * row_bytes, row_bytes, kv_panel)
        b = ptx.matrix_descriptor(row_tile, row_bytes, q_panel)
        ptx.wgmma_fence()
        for column in range(0, dim, STEP):
            panel, offset = column // columns, column % columns * ELEMENT_BYTES
            a_part, b_part = ptx.advance(a, panel * kv_panel + offset), ptx.advance(b, panel * q_panel + offset)
            multiply_rows(scores, a_part, b_part, column > 0)
        ptx.wgmma_commit()

    @inlined
    def start_sum(acc: Array, weights: Array, row_tile: int) -> None:
        """dV += P^T dO, or dK += dS^T Q"""
        b = ptx.matrix_descriptor(row_tile, row_bytes, q_panel)
        pin_acc(acc)
        pin_weights(weights)
        ptx.wgmma_fence()
        for step in range(rows // STEP):
            multiply_weights(acc, fragments.get(weights[step]), ptx.advance(b, step * STEP * row_bytes), True)
        ptx.wgmma_commit()

    @inlined
    def start_dq(dq: Array, ds_ring: Ring, n: int, k_tile: int, group: int) -> None:
        """This consumer's half of dQ = dS K, over the keys of both."""
        ring.wait_until_full(ds_ring, n)
        ptx.fence_async_proxy()  # threads wrote dS. A fence beside their stores would have had to wait for them
        ds_tile = ring.tile(ds_ring, n)
        a = ptx.matrix_descriptor(ds_tile + (0 if split_by_columns else group * DS_PANEL), DS_ROW_BYTES, DS_PANEL)
        b = ptx.matrix_descriptor(k_tile + (group * kv_panel if split_by_columns else 0), row_bytes, kv_panel)
        ptx.wgmma_fence()
        for key in range(0, KEYS, STEP):
            multiply_ds(dq, ptx.advance(a, key * DS_ROW_BYTES), ptx.advance(b, key * row_bytes), key > 0)
        ptx.wgmma_commit()

    @inlined
    def share_ds(ds_tile: int, ds: Array) -> None:
        """Put this warp's keys of dS^T in shared memory, swizzled as TMA would have."""
        key = (uint32(cuda.threadIdx.x) >> 5) * fragments.ROWS + lane() % 16
        mine = uint32(ds_tile + key * DS_ROW_BYTES + (lane() // 16 ^ key % 8) * CHUNK)
        for step in range(rows // STEP):
            panel, chunk = step // 4, 2 * (step % 4)
            ptx.stmatrix((mine ^ chunk * CHUNK) + panel * DS_PANEL, fragments.get(ds[step]))

    @inlined
    def add_dq(tile_sums: int, dq: Array) -> None:
        warp = uint32(cuda.threadIdx.x) >> 5
        row, column = (warp % 4, warp // 4 * columns) if split_by_columns else (warp, 0)
        sums.add_wide(tile_sums + sums.offset(row * fragments.ROWS, column, dim), dq)

    return start_scores, start_sum, start_dq, share_ds, add_dq
