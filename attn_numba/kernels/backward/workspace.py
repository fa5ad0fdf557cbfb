"""What the fast backward passes keep in global memory, and the kernel that prepares it."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import cuda, float32, int32, uint32

from attn_numba.device import Array, Device
from attn_numba.kernels import fragments, ptx
from attn_numba.kernels.backward import sums
from attn_numba.kernels.common import MASKED, constant, inlined, strided_kernel
from attn_numba.kernels.fragments import ELEMENT_BYTES, ROWS, lane
from attn_numba.kernels.schedule import divide
from attn_numba.problem import BackwardTensors, Problem

WARPS = 4  # of the first kernel and of the last. Each warp has 16 rows
PADDED_ROWS = 128  # every tiling's rows divide this
LOG2_E = constant(math.log2(math.e))

# A float32 is too coarse for the lse of huge scores: at 1e10 its steps are a thousand wide. So lse is lowered by a few
# steps, which makes P a little too large at worst, and P is held at 1. A row's only key then gets exactly 1.
LSE_MARGIN = constant(2**-20)


class Workspace(NamedTuple):
    lse: Array  # (batch, heads, padded rows): to base 2, and +inf for a row whose weights are all 0
    delta: Array  # likewise
    dq_sums: Array  # (batch, heads, padded rows, dim): see sums.py
    turns: Array  # (batch, heads, padded rows / 16): how many tiles of keys have added to the tile that starts here
    tickets: Array  # (1,): how many work tiles have been drawn


def prepare(device: Device, problem: Problem, tensors: BackwardTensors) -> Workspace:
    heads, rows = (problem.batch, problem.heads), -(-problem.n_q // PADDED_ROWS) * PADDED_ROWS
    dim = fragments.tile_width(problem.dim)
    workspace = Workspace(
        lse=device.empty((*heads, rows), np.float32),
        delta=device.empty((*heads, rows), np.float32),
        dq_sums=device.empty((*heads, rows, dim), np.float32),
        turns=device.empty((*heads, rows // ROWS), np.int32),
        tickets=device.empty((1,), np.int32),
    )
    arguments = tensors.grad, tensors.out, tensors.lse, tensors.grad_lse, workspace
    device.launch(build(dim, problem.dtype), grid(workspace), 32 * WARPS, *arguments)
    return workspace


def grid(workspace: Workspace) -> int:
    return workspace.turns.size // WARPS


@inlined
def my_rows(workspace: Workspace) -> tuple[int, int, int]:
    """This warp's batch, head and first row, in a launch of `grid` blocks."""
    _, heads, groups = workspace.turns.shape
    batch_head, group = divide(cuda.blockIdx.x * WARPS + (cuda.threadIdx.x >> 5), groups)
    batch, head = divide(batch_head, heads)
    return batch, head, int32(group * ROWS)


@inlined
def sums_address(workspace: Workspace, batch: int, head: int, first_row: int) -> int:
    return ptx.global_address(workspace.dq_sums[uint32(batch), uint32(head), uint32(first_row)])


@cache
def build(dim: int, dtype: str) -> Any:
    mma = ptx.mma(dtype)

    @inlined
    def load_operand(matrix: Array, first_row: int, column: int) -> tuple[int, int, int, int]:
        """16 x 16 of a matrix in global memory, as the A of a product. What it lacks is zeros."""
        row = first_row + lane() // 4
        upper = ptx.global_address(matrix) + row * matrix.strides[0] + (column + 2 * (lane() % 4)) * ELEMENT_BYTES
        lower, right = upper + 8 * matrix.strides[0], 8 * ELEMENT_BYTES
        has_upper, has_lower = row < len(matrix), row + 8 < len(matrix)
        has_left, has_right = column < matrix.shape[1], column + 8 < matrix.shape[1]
        return (
            ptx.load_word(upper, has_upper & has_left),
            ptx.load_word(lower, has_lower & has_left),
            ptx.load_word(upper + right, has_upper & has_right),
            ptx.load_word(lower + right, has_lower & has_right),
        )

    @strided_kernel(32 * WARPS)
    def prepare_backward(grad: Array, out: Array, lse: Array, grad_lse: Array | None, workspace: Workspace) -> None:
        batch, head, first_row = my_rows(workspace)

        # D is the diagonal of dO O^T. The tensor cores round it just as they will round dP, so equal ones cancel.
        products = cuda.local.array((2, 2, 2), float32)
        fragments.clear(products)
        for column in range(0, dim, 16):
            a, b = load_operand(grad[batch, head], first_row, column), load_operand(out[batch, head], first_row, column)
            mma(products[0], a, (b[0], b[2]))
            mma(products[1], a, (b[1], b[3]))

        if lane() % 4 == lane() // 8:  # this lane's row is one of its two columns
            for half in range(2):
                row = first_row + 8 * half + lane() // 4
                delta, row_lse = products[half, half, 1] if row % 2 else products[half, half, 0], MASKED
                if row < lse.shape[2]:
                    row_lse = lse[batch, head, row] * LOG2_E
                    if grad_lse is not None:
                        delta -= grad_lse[batch, head, row]
                workspace.lse[batch, head, row] = -MASKED if row_lse == MASKED else row_lse - abs(row_lse) * LSE_MARGIN
                workspace.delta[batch, head, row] = delta

        sums.clear(sums_address(workspace, batch, head, first_row), dim)
        if lane() == 0:
            workspace.turns[batch, head, first_row // ROWS] = 0
        if cuda.grid(1) == 0:
            workspace.tickets[0] = 0

    return prepare_backward
