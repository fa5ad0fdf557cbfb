"""The second kernel of `decode`: merge the parts that the blocks have left in global memory.

It has next to nothing to do, so its time is that of one thread's chain of loads. To keep that chain short, several
lanes share four columns of a row. Each loads four parts at once, and then the lanes merge theirs by shuffles.
"""

from functools import cache
from typing import Any

import numpy as np
from numba import cuda, int32, uint32

from attn_numba.device import Array, Device
from attn_numba.kernels import ptx
from attn_numba.kernels.common import ALL_LANES, inlined, strided_kernel
from attn_numba.kernels.decode import parts
from attn_numba.kernels.decode.parts import COLUMNS, Part, merge
from attn_numba.kernels.dependent_launch import LEAST_CAPABILITY, declare_dependent, wait_for_kernel_before
from attn_numba.kernels.fragments import lane
from attn_numba.kernels.schedule import divide
from attn_numba.problem import Tensors

THREADS = 128
AT_ONCE = 4


@inlined
def from_lane(part: Part, distance: int) -> Part:
    x0, x1, x2, x3 = part.acc
    return Part(
        cuda.shfl_xor_sync(ALL_LANES, part.top, distance),
        cuda.shfl_xor_sync(ALL_LANES, part.total, distance),
        (
            cuda.shfl_xor_sync(ALL_LANES, x0, distance),
            cuda.shfl_xor_sync(ALL_LANES, x1, distance),
            cuda.shfl_xor_sync(ALL_LANES, x2, distance),
            cuda.shfl_xor_sync(ALL_LANES, x3, distance),
        ),
    )


@cache
def build(dim: int, dtype: str, early: bool) -> Any:
    finish, row_bytes = parts.finishing_as(dtype), parts.row_bytes(dim)

    @inlined
    def load(row_parts: Array, number: int, column: int) -> Part:
        if number >= len(row_parts):
            return parts.empty()
        return parts.load(ptx.global_address(row_parts) + number * row_bytes, column, dim)

    @strided_kernel(THREADS)
    def merge_parts(workspace: Array, out: Array, lse: Array | None, sharing: int) -> None:
        """`workspace` is (all query rows, parts, floats of a part). `sharing` lanes, a power of two, work together."""
        across, _ = divide(32, sharing)
        first, place = divide(lane(), across)
        row, quad = divide((cuda.grid(1) >> 5) * across + place, dim // COLUMNS)
        column, exists = quad * COLUMNS, row < len(workspace)
        if early:
            wait_for_kernel_before()

        merged = parts.empty()
        for number in range(first, int32(workspace.shape[1] if exists else 0), int32(AT_ONCE * sharing)):
            mine = workspace[uint32(row)]
            a, b = load(mine, number, column), load(mine, number + sharing, column)
            c, d = load(mine, number + 2 * sharing, column), load(mine, number + 3 * sharing, column)
            merged = merge(merged, merge(merge(a, b), merge(c, d)))
        while across < 32:
            merged = merge(merged, from_lane(merged, across))
            across = int32(2 * across)

        if exists and first == 0:
            batch_head, query = divide(row, out.shape[2])
            batch, head = divide(batch_head, out.shape[1])
            finish(out, lse, (uint32(batch), uint32(head), uint32(query)), column, merged)

    return declare_dependent(merge_parts) if early else merge_parts


def launch(device: Device, dtype: str, workspace: Array, tensors: Tensors) -> None:
    rows, count, floats = workspace.shape
    dim, sharing = floats - parts.SPARE, min(32, 1 << ((count - 1) // AT_ONCE).bit_length())
    blocks = -(-rows * dim // COLUMNS * sharing // THREADS)
    kernel = build(dim, dtype, early=device.capability >= LEAST_CAPABILITY)
    device.launch(kernel, blocks, THREADS, workspace, tensors.out, tensors.lse, np.int32(sharing))
