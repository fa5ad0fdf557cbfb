"""`decode`'s tiles in shared memory: how they get there, and the two products that read them.

Q and all the stages are rows of one tall matrix, which lies as TMA would lay it: in panels of 64 columns, swizzled.
So `wgmma` can read it as well as `ldmatrix`, and each 128 bytes that `cp.async` fetches land in one piece.
"""

from collections.abc import Callable

from numba import cuda, int32, uint32

from attn_numba.device import Array
from attn_numba.kernels import fragments, ptx, tile_steps
from attn_numba.kernels.common import inlined, uniform
from attn_numba.kernels.decode.tiling import PANEL_COLUMNS, PITCH, DecodeTiling
from attn_numba.kernels.fragments import CHUNK, CHUNK_COLUMNS, ELEMENT_BYTES, ROWS, STEP

ROW_CHUNKS = PITCH // CHUNK


def copies(tiling: DecodeTiling) -> tuple[Callable[..., None], ...]:
    """A thread copies the same chunk of a row in every panel. What the arrays lack becomes zeros."""
    panels, panel_bytes, keys = tiling.panels, tiling.panel_bytes, tiling.keys
    rows_at_once = tiling.threads // ROW_CHUNKS

    @inlined
    def start_row(tile: int, row: int, source: int, columns: int) -> None:
        chunk = uint32(cuda.threadIdx.x) % ROW_CHUNKS
        target = tile + row * PITCH + (chunk ^ row % 8) * CHUNK
        for panel in range(panels):
            exists = int32(panel * PANEL_COLUMNS + chunk * CHUNK_COLUMNS) < int32(columns)
            ptx.cp_async(target + panel * panel_bytes, source + panel * PITCH + chunk * CHUNK, CHUNK if exists else 0)

    @inlined
    def start_tile(tile: int, matrix: Array, first: int) -> None:
        my_row = uint32(cuda.threadIdx.x) // ROW_CHUNKS
        source = ptx.global_address(matrix) + uint32(first + my_row) * matrix.strides[0]
        left = int32(len(matrix) - first - my_row)
        for row in range(0, keys, rows_at_once):
            start_row(tile + row * PITCH, my_row, source, matrix.shape[1] if int32(row) < left else 0)
            source += rows_at_once * matrix.strides[0]

    return start_row, start_tile


def products(tiling: DecodeTiling, dtype: str) -> tuple[Callable[..., None], ...]:
    """`multiply_keys(scores, q_rows, k_rows)` and `multiply_values(acc, weights, v_rows)`, for a warp's one M-tile."""
    dim, warp_keys, panel_bytes = tiling.dim, tiling.warp_keys, tiling.panel_bytes
    if not tiling.wgmma:
        return tile_steps.products(1, dim, PITCH, dtype, panel_bytes)[1:]

    start_scores, start_output = ptx.wgmma_shared(warp_keys, dtype), ptx.wgmma_registers(dim, dtype)
    pin_scores, pin_acc, pin_weights = ptx.pin(warp_keys // 2), ptx.pin(dim // 2), ptx.pin(warp_keys // 4, "uint32")
    (as_operand, _), weights_shape = fragments.rounding_to(dtype), (warp_keys // STEP, 4)

    @inlined
    def multiply_keys(scores: Array, q_rows: int, k_rows: int) -> None:
        group_rows = q_rows - uniform(cuda.threadIdx.x >> 5) % 4 * ROWS * PITCH  # those of the warpgroup's first warp
        a, b = ptx.matrix_descriptor(group_rows, PITCH, panel_bytes), ptx.matrix_descriptor(k_rows, PITCH, panel_bytes)
        fragments.clear(scores[0])
        ptx.wgmma_fence()
        for column in range(0, dim, STEP):
            offset = column // PANEL_COLUMNS * panel_bytes + column % PANEL_COLUMNS * ELEMENT_BYTES
            start_scores(scores[0], ptx.advance(a, offset), ptx.advance(b, offset), column > 0)
        ptx.wgmma_commit()
        ptx.wgmma_wait_all()
        pin_scores(scores[0])

    @inlined
    def multiply_values(acc: Array, scores: Array, v_rows: int) -> None:
        weights, b = cuda.local.array(weights_shape, uint32), ptx.matrix_descriptor(v_rows, PITCH, panel_bytes)
        for step in range(len(weights)):
            fragments.put(weights[step], as_operand(scores[0], step))
        pin_acc(acc[0])
        pin_weights(weights)
        ptx.wgmma_fence()
        for step in range(len(weights)):
            start_output(acc[0], fragments.get(weights[step]), ptx.advance(b, step * STEP * PITCH), True)
        ptx.wgmma_commit()
        ptx.wgmma_wait_all()
        pin_acc(acc[0])
        pin_weights(weights)

    return multiply_keys, multiply_values
