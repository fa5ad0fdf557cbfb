"""How a warp's registers hold a matrix.

Every tensor-core instruction builds its operands from 8 × 8 squares, counted down the rows first. Of a square, lane
`l` holds row `l // 4` and columns `2 * (l % 4)` and the next: in one register if they are 16-bit numbers, and in two if
they are floats. Matrices here have shape `(blocks, warps, rows, columns)`.
"""

from collections.abc import Sequence

import numpy as np

from attn_numba.sim.ir import floats
from attn_numba.sim.ir.lanes import WARP, Group, Value, each_lane, lane_bits
from attn_numba.sim.ir.program import Builder, Expression
from attn_numba.sim.ops import sync
from attn_numba.sim.report import Fault, sentence

SQUARE = 8
ROW = np.dtype("V16")  # one row of a square of 16-bit numbers


def stacked(group: Group, sources: Sequence[Expression]) -> np.ndarray:
    """Registers as one array of shape `(registers, blocks, threads)`."""
    first = sources[0](group)
    stack = np.empty((len(sources), group.batch.blocks, group.batch.threads), first.dtype)
    stack[0] = first
    for index in range(1, len(sources)):
        stack[index] = sources[index](group)
    return stack


def to_matrix(stack: np.ndarray, rows: int) -> np.ndarray:
    """From float32 registers, a matrix of them. From uint32 registers, a matrix of the uint16 that they pack."""
    _, blocks, threads = stack.shape
    warps, down = threads // WARP, rows // SQUARE
    if stack.dtype == np.float32:
        pieces = stack.reshape(-1, down, 2, blocks, warps, SQUARE, 4).transpose(3, 4, 1, 5, 0, 6, 2)
        return pieces.reshape(blocks, warps, rows, -1)
    pairs = stack.reshape(-1, down, blocks, warps, SQUARE, 4).transpose(2, 3, 1, 4, 0, 5)
    return np.ascontiguousarray(pairs).reshape(blocks, warps, rows, -1).view(np.uint16)


def to_registers(matrix: np.ndarray) -> list[Value]:
    blocks, warps, rows, _ = matrix.shape
    if matrix.dtype == np.float32:
        pieces = matrix.reshape(blocks, warps, rows // SQUARE, SQUARE, -1, 4, 2).transpose(4, 2, 6, 0, 1, 3, 5)
    else:
        pairs = np.ascontiguousarray(matrix).view(np.uint32)
        pieces = pairs.reshape(blocks, warps, rows // SQUARE, SQUARE, -1, 4).transpose(4, 2, 0, 1, 3, 5)
    return list(np.ascontiguousarray(pieces).reshape(-1, blocks, warps * WARP))


_EVERY_FLOAT16 = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)


def numbers(matrix: np.ndarray, kind: str) -> np.ndarray:
    """A matrix of the PTX type `kind`, as float32."""
    if kind == "f32":
        return matrix
    return floats.from_bfloat16(matrix) if kind == "bf16" else _EVERY_FLOAT16.take(matrix)  # faster than astype


def whole_warps(b: Builder, what: str) -> None:
    """Wait for all 32 lanes: each holds a part of the matrix, so not even one that has finished can be spared."""

    def check(group: Group) -> None:
        if group.lanes == group.warps * WARP:
            return
        present = each_lane(np.bitwise_count(lane_bits(group.mask)))
        lane = group.first(present < WARP)
        site = group.batch.place(lane, f"runs this {what}")
        message = (
            f"{sentence(site.note)} in a warp of only {present[lane[0] % len(present), lane[1]]} running lanes. "
            "All 32 must take part, because each holds a piece of the matrix."
        )
        raise Fault("inactive-lane", message, sites=(site,))

    sync.converge(b, lambda group: sync.FULL_WARP, what)
    b.emit(check)
