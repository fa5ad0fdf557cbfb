"""How v7's backward pass brings its tiles into shared memory, by `cp.async`."""

from collections.abc import Callable
from typing import Any, NamedTuple

from numba import cuda, int32, uint32

from attn_numba.device import Array
from attn_numba.kernels import ptx
from attn_numba.kernels.backward.v7_tiling import STAGES, KeyTiling
from attn_numba.kernels.backward.workspace import Workspace
from attn_numba.kernels.common import inlined
from attn_numba.kernels.fragments import CHUNK, CHUNK_COLUMNS, FLOAT_BYTES


class RowStage(NamedTuple):
    """The shared addresses of all that goes with one tile of rows."""

    q: int
    grad: int
    lse: int
    delta: int
    ds: int
    p: int  # only if warps share their keys


def build(tiling: KeyTiling) -> tuple[Callable[..., Any], ...]:
    rows, pitch, stage_bytes, ds_bytes = tiling.rows, tiling.pitch, tiling.stage_bytes, tiling.keys * tiling.ds_pitch
    row_chunks, narrow = tiling.dim // CHUNK_COLUMNS, tiling.narrow
    rows_at_once = tiling.threads // row_chunks

    @inlined
    def find_stage(stages: int, n: int) -> RowStage:
        q = stages + uint32(n) % STAGES * stage_bytes
        lse = q + 2 * rows * pitch
        ds = lse + 2 * rows * FLOAT_BYTES
        return RowStage(q, q + rows * pitch, lse, lse + rows * FLOAT_BYTES, ds, ds + ds_bytes)

    @inlined
    def start_copy(tile: int, matrix: Array, first: int, count: int) -> None:
        """Rows and columns that the matrix lacks become zeros."""
        my_row, my_chunk = uint32(cuda.threadIdx.x) // row_chunks, uint32(cuda.threadIdx.x) % row_chunks
        left = int32(0 if narrow and my_chunk * CHUNK_COLUMNS >= matrix.shape[1] else len(matrix) - first - my_row)
        target = tile + my_row * pitch + my_chunk * CHUNK
        source = ptx.global_address(matrix) + uint32(first + my_row) * matrix.strides[0] + my_chunk * CHUNK
        for row in range(0, count, rows_at_once):
            ptx.cp_async(target + row * pitch, source, CHUNK if int32(row) < left else 0)
            source += rows_at_once * matrix.strides[0]

    @inlined
    def start_stage(
        stage: RowStage, sources: tuple[Array, Array, Workspace], batch: int, head: int, first: int
    ) -> None:
        (q, grad, workspace), where = sources, (uint32(batch), uint32(head))
        start_copy(stage.q, q[where], first, rows)
        start_copy(stage.grad, grad[where], first, rows)
        mine = uint32(cuda.threadIdx.x * CHUNK)
        if mine < rows * FLOAT_BYTES:
            offset = first * FLOAT_BYTES + mine
            ptx.cp_async(stage.lse + mine, ptx.global_address(workspace.lse[where]) + offset, CHUNK)
            ptx.cp_async(stage.delta + mine, ptx.global_address(workspace.delta[where]) + offset, CHUNK)
        ptx.cp_async_commit()

    return find_stage, start_copy, start_stage
