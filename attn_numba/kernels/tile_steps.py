"""Multiplying tiles by `mma.sync`, as v7 does, for kernels with other shapes than v7's.

A tile lies in shared memory in rows, `pitch` bytes apart. An accumulator has the shape (M-tiles, columns / 8, 2, 2).
"""

from collections.abc import Callable

from numba import cuda, uint32

from attn_numba.device import Array
from attn_numba.kernels import fragments, ptx
from attn_numba.kernels.common import inlined
from attn_numba.kernels.fragments import CHUNK, STEP, STEP_BYTES, lane


@inlined
def down_then_across(tile: int, pitch: int) -> int:
    """This lane's address for an `ldmatrix` of 16 x 16 that gives the left two blocks first."""
    return tile + lane() % 16 * pitch + lane() // 16 * CHUNK


@inlined
def across_then_down(tile: int, pitch: int) -> int:
    """The same, for the upper two first."""
    return tile + (lane() % 8 + lane() // 16 * 8) * pitch + lane() // 8 % 2 * CHUNK


def products(m_tiles: int, dim: int, pitch: int, dtype: str, panel_bytes: int = 0) -> tuple[Callable[..., None], ...]:
    """With `panel_bytes`, the tiles are not padded, but lie in swizzled panels that far apart, with a pitch of 128."""
    mma, (as_operand, _) = ptx.mma(dtype), fragments.rounding_to(dtype)

    @inlined
    def block(first: int, down: int, across: int) -> int:
        """This lane's address in another block of 16 x 16, from its address in the first."""
        if panel_bytes:
            swizzled = uint32(first) ^ (lane() % 8 ^ across % 4 * 2) * CHUNK
            return swizzled + down * STEP * pitch + across // 4 * panel_bytes
        return first + down * STEP * pitch + across * STEP_BYTES

    @inlined
    def multiply_blocks(acc: Array, j: int, a: Array, b: tuple[int, int, int, int]) -> None:
        """Add to 16 columns of every M-tile."""
        for m in range(len(acc)):
            mma(acc[m, 2 * j], fragments.get(a[m]), b[:2])
            mma(acc[m, 2 * j + 1], fragments.get(a[m]), b[2:])

    @inlined
    def multiply_rows(acc: Array, a_tile: int, b_tile: int) -> None:
        """acc = A B^T, as in Q K^T"""
        a = cuda.local.array((m_tiles, 4), uint32)
        a_lane, b_lane = down_then_across(a_tile, pitch), across_then_down(b_tile, pitch)
        for m in range(m_tiles):
            fragments.clear(acc[m])
        for step in range(dim // STEP):
            for m in range(m_tiles):
                fragments.put(a[m], ptx.ldmatrix(block(a_lane, m, step)))
            for j in range(acc.shape[1] // 2):
                multiply_blocks(acc, j, a, ptx.ldmatrix(block(b_lane, j, step)))

    @inlined
    def multiply_weights(acc: Array, weights: Array, b_tile: int) -> None:
        """acc += weights B, as in P V"""
        a, b_lane = cuda.local.array((m_tiles, 4), uint32), down_then_across(b_tile, pitch)
        for step in range(weights.shape[1] // 2):
            for m in range(m_tiles):
                fragments.put(a[m], as_operand(weights[m], step))
            for j in range(acc.shape[1] // 2):
                multiply_blocks(acc, j, a, ptx.ldmatrix_transposed(block(b_lane, step, j)))

    return multiply_blocks, multiply_rows, multiply_weights
