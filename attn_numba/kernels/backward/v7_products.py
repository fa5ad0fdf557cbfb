"""The matrix products of v7's backward pass. Each accumulator has the shape (M-tiles, columns / 8, 2, 2)."""

from collections.abc import Callable

from numba import cuda, uint32

from attn_numba.device import Array
from attn_numba.kernels import fragments, ptx, tile_steps
from attn_numba.kernels.backward.v7_tiling import KeyTiling
from attn_numba.kernels.common import inlined
from attn_numba.kernels.fragments import CHUNK, ROWS, STEP, STEP_BYTES, lane
from attn_numba.kernels.tile_steps import across_then_down, down_then_across


def build(tiling: KeyTiling, dtype: str) -> tuple[Callable[..., None], ...]:
    dim, keys, m_tiles, pitch, ds_pitch = tiling.dim, tiling.keys, tiling.m_tiles, tiling.pitch, tiling.ds_pitch
    (dq_m_tiles, _), slice_rows = tiling.dq_part, tiling.slice_rows
    as_operand, _ = fragments.rounding_to(dtype)
    # S^T = K Q^T and dP^T = V dO^T are products of rows, and dV += P^T dO and dK += dS^T Q are products of weights.
    multiply_blocks, multiply_rows, multiply_weights = tile_steps.products(m_tiles, dim, pitch, dtype)

    @inlined
    def multiply_shared(acc: Array, weights: int, rows: int) -> None:
        """`multiply_weights`, for a slice whose P^T or dS^T lies in shared memory."""
        a = cuda.local.array((m_tiles, 4), uint32)
        a_lane, b_lane = down_then_across(weights, ds_pitch), down_then_across(rows, pitch)
        for step in range(slice_rows // STEP):
            for m in range(m_tiles):
                fragments.put(a[m], ptx.ldmatrix(a_lane + m * ROWS * ds_pitch + step * STEP_BYTES))
            for j in range(acc.shape[1] // 2):
                multiply_blocks(acc, j, a, ptx.ldmatrix_transposed(b_lane + step * STEP * pitch + j * STEP_BYTES))

    @inlined
    def share(target: int, weights: Array) -> None:
        """Round P^T or dS^T, and put it where the other warps can read it."""
        mine = target + lane() // 4 * ds_pitch + lane() % 4 * 4
        for m in range(m_tiles):
            for step in range(weights.shape[1] // 2):
                corner, blocks = mine + m * ROWS * ds_pitch + step * STEP_BYTES, as_operand(weights[m], step)
                for i in range(4):
                    ptx.store_shared_word(corner + i % 2 * 8 * ds_pitch + i // 2 * CHUNK, blocks[i])

    @inlined
    def multiply_ds(acc: Array, ds_rows: int, k_columns: int) -> None:
        """dQ = dS K. Shared memory has dS^T, which `ldmatrix` turns back."""
        a = cuda.local.array((dq_m_tiles, 4), uint32)
        a_lane, b_lane = across_then_down(ds_rows, ds_pitch), down_then_across(k_columns, pitch)
        for m in range(dq_m_tiles):
            fragments.clear(acc[m])
        for step in range(keys // STEP):
            for m in range(dq_m_tiles):
                fragments.put(a[m], ptx.ldmatrix_transposed(a_lane + step * STEP * ds_pitch + m * STEP_BYTES))
            for j in range(acc.shape[1] // 2):
                multiply_blocks(acc, j, a, ptx.ldmatrix_transposed(b_lane + step * STEP * pitch + j * STEP_BYTES))

    return multiply_rows, multiply_weights, multiply_shared, share, multiply_ds
