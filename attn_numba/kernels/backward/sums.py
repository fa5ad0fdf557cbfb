"""The running sums of dQ, in float32 in global memory, to which every tile of keys adds its share.

Nobody reads them until the end, so they need not lie in rows. Each 16 rows lie as a warp's accumulator does, one block
of 16 x 8 after another, and so every atomic addition of a warp covers one unbroken run of memory.

From Hopper on, an addition may be wide: a lane adds its four numbers of a block at once, and they are neighbours.
Before that it adds one at a time, and its neighbours in memory are the other lanes'.
"""

from attn_numba.device import Array, Device
from attn_numba.kernels import ptx
from attn_numba.kernels.common import ZERO, inlined
from attn_numba.kernels.fragments import FLOAT_BYTES, lane

BLOCK_BYTES = 16 * 8 * FLOAT_BYTES


def are_wide(device: Device) -> bool:
    return device.capability >= (9, 0)


@inlined
def offset(row: int, column: int, dim: int) -> int:
    """The bytes to the block that begins at this row, a multiple of 16, and this column, a multiple of 8."""
    return row * dim * FLOAT_BYTES + column // 8 * BLOCK_BYTES


@inlined
def wide(sums: int, j: int) -> int:
    return sums + j * BLOCK_BYTES + lane() * 4 * FLOAT_BYTES


@inlined
def narrow(sums: int, j: int, element: int) -> int:
    return sums + j * BLOCK_BYTES + (element * 32 + lane()) * FLOAT_BYTES


@inlined
def clear(sums: int, dim: int) -> None:
    for j in range(dim // 8):
        ptx.store_floats(wide(sums, j), (ZERO, ZERO, ZERO, ZERO))


@inlined
def add_wide(sums: int, acc: Array) -> None:
    for j in range(len(acc)):
        ptx.add_floats(wide(sums, j), (acc[j, 0, 0], acc[j, 0, 1], acc[j, 1, 0], acc[j, 1, 1]))


@inlined
def add_narrow(sums: int, acc: Array) -> None:
    for j in range(len(acc)):
        for element in range(4):
            ptx.add_float(narrow(sums, j, element), acc[j, element // 2, element % 2])


@inlined
def load_wide(acc: Array, sums: int) -> None:
    for j in range(len(acc)):
        acc[j, 0, 0], acc[j, 0, 1], acc[j, 1, 0], acc[j, 1, 1] = ptx.load_floats(wide(sums, j))


@inlined
def load_narrow(acc: Array, sums: int) -> None:
    for j in range(len(acc)):
        for element in range(4):
            acc[j, element // 2, element % 2] = ptx.load_float(narrow(sums, j, element))
