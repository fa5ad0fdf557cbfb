"""The last kernel of a fast backward pass: scale the sums of dQ, round them, and put them in rows."""

from functools import cache
from typing import Any

import numpy as np
from numba import cuda, float32

from attn_numba.device import Array, Device
from attn_numba.kernels import fragments
from attn_numba.kernels.backward import sums
from attn_numba.kernels.backward.workspace import WARPS, Workspace, grid, my_rows, sums_address
from attn_numba.kernels.common import strided_kernel
from attn_numba.problem import Problem


@cache
def build(dim: int, dtype: str, wide: bool) -> Any:
    acc_shape, (_, store) = (dim // 8, 2, 2), fragments.rounding_to(dtype)
    load = sums.load_wide if wide else sums.load_narrow

    @strided_kernel(32 * WARPS)
    def finish_backward(workspace: Workspace, dq: Array, scale: float) -> None:
        batch, head, first_row = my_rows(workspace)
        acc = cuda.local.array(acc_shape, float32)
        load(acc, sums_address(workspace, batch, head, first_row))
        store(dq[batch, head], first_row, acc, (scale, scale))

    return finish_backward


def finish(device: Device, problem: Problem, workspace: Workspace, dq: Array) -> None:
    kernel = build(workspace.dq_sums.shape[3], problem.dtype, sums.are_wide(device))
    device.launch(kernel, grid(workspace), 32 * WARPS, workspace, dq, np.float32(problem.scale))
