"""Drawings of how things are numbered and laid out: threads on data, matrices in memory, blocks on a card."""

import re

import numpy as np

from attn_numba.sim.ir.lanes import WARP
from attn_numba.viz import code, diagrams
from attn_numba.viz._render import style
from attn_numba.viz._render.markup import counted
from attn_numba.viz._render.sizes import within
from attn_numba.viz._render.style import BLUE, FAINT, ORANGE, PALE_BLUE, PALE_ORANGE, SKY, Picture, box, label

_ROWS_A_WARP = 16  # in the WMMA rungs


def owners(version: str) -> Picture:
    """Who owns which tile in a rung from v0 to v6, by the constants in its source."""
    rows, keys, warps = block_of(version)
    return diagrams.ownership(rows=rows, keys=keys, warps=warps)


def block_of(version: str) -> tuple[int, int, int]:
    """A block's query rows, the keys of its tile, and the warps among which the rows are divided."""
    if version not in (known := [f"v{number}" for number in range(7)]):
        raise ValueError(f"version is {version!r}: choose from {', '.join(known)}")
    path = code.find(version)
    found = re.findall(r"\b(ROWS|KEYS|WARPS) = (\d+)\b(?! \*)", path.read_text(encoding="utf-8"))
    constants = {name: int(value) for name, value in found}
    if path.suffix == ".cu":
        warps = constants.get("WARPS", 1)
        return warps * _ROWS_A_WARP, constants["KEYS"], warps
    return constants.get("ROWS", 1), constants.get("KEYS", 0), constants.get("ROWS", 1)


def matrix_threads(rows: int, columns: int, threads: int) -> Picture:
    """A thread for each element of a matrix, numbered row after row."""
    within(rows=(rows, 12), columns=(columns, 16), threads=(threads, 1024))
    picture, axes = style.canvas((max(6, 1.2 + 0.8 * columns), 0.8 + 0.55 * rows), (-1, columns), (-0.6, rows))
    for column in range(columns):
        label(axes, column + 0.5, -0.3, f"column {column}", 8)
    for row in range(rows):
        label(axes, -0.1, row + 0.5, f"row {row}", 8, ha="right")
        for column in range(columns):
            i = row * columns + column
            box(
                axes, column, row, 1, 1, (PALE_BLUE, PALE_ORANGE)[i // threads % 2], f"i = {i}\nblock {i // threads}", 8
            )
    style.caption(picture, f"Blocks of {threads} threads. A block does not care where a row ends.")
    return picture


def weights(matrices: dict[str, np.ndarray]) -> Picture:
    """Matrices of attention weights side by side, under their titles."""
    picture = style.figure(1 + 3.2 * len(matrices), 3.2)
    panels = picture.subplots(1, len(matrices), squeeze=False)[0]
    for axes, (title, matrix) in zip(panels, matrices.items(), strict=True):
        style.tidy(axes)
        image = axes.imshow(np.ma.masked_equal(matrix, 0), cmap="Blues", vmin=0, vmax=1)
        axes.set_facecolor(PALE_ORANGE)
        axes.set_title(title, fontsize=10, color=style.INK)
        axes.set_xlabel("key", fontsize=9, color=style.INK)
        axes.set_ylabel("query", fontsize=9, color=style.INK)
    picture.colorbar(image, ax=panels, label="weight").ax.tick_params(labelsize=9)
    style.caption(picture, "Each row adds up to 1. Orange is a weight of exactly 0.")
    return picture


def warps(threads: int) -> Picture:
    """One block, cut into warps."""
    within(threads=(threads, 512))
    count = -(-threads // WARP)
    picture, axes = style.canvas((9.5, 0.9 + 0.36 * count), (-3, WARP), (-0.9, count))
    label(axes, -0.3, -0.4, "lane", 8.5, ha="right")
    for lane in range(WARP):
        label(axes, lane + 0.5, -0.4, str(lane), 7.5)
    for warp in range(count):
        label(axes, -0.3, warp + 0.5, f"warp {warp}", 8.5, ha="right")
        for thread in range(warp * WARP, (warp + 1) * WARP):
            real = thread < threads
            box(axes, thread % WARP, warp, 1, 1, PALE_BLUE if real else FAINT, str(thread) if real else "", 7)
    idle = f", with {counted(count * WARP - threads, 'idle lane')}" if threads % WARP else ""
    about = f"A block of {threads} threads is {counted(count, 'warp')}{idle}. Each cell is a threadIdx.x."
    style.caption(picture, about)
    return picture


def strides(rows: int = 3, columns: int = 4, stride: int = 6) -> Picture:
    """A tile of a wider matrix, and the same elements as they lie in memory."""
    within(rows=(rows, 4), stride=(stride, 8), columns=(columns, 8))
    if stride < columns:
        raise ValueError(f"stride is {stride} and columns is {columns}: with a stride below the width, rows overlap")
    size = rows * stride
    picture, axes = style.canvas((9, 1.6 + 0.4 * rows), (-size / 7, size), (0, rows + 2.6))
    label(axes, -0.2, rows / 2, "the matrix", ha="right")
    label(axes, -0.2, rows + 1.3, "in memory", ha="right")
    for i in range(size):
        row, column = divmod(i, stride)
        colour = (PALE_BLUE, PALE_ORANGE)[row % 2] if column < columns else FAINT
        for x, y in ((column, row), (i, rows + 0.8)):
            box(axes, x, y, 1, 1, colour, f"{row},{column}", 8)
        label(axes, i + 0.5, rows + 2.2, str(i), 8)
    label(axes, -0.2, rows + 2.2, "index", ha="right")
    style.caption(picture, f"The coloured tile is {rows} × {columns}, and its rows start {stride} elements apart.")
    return picture


def register_tile(side: int) -> Picture:
    """What one thread loads, and what it computes from that, at one step of a matrix product."""
    within(side=(side, 8))
    picture, axes = style.canvas((6.5, 1.4 + 0.45 * side), (-1.4, side), (-1.4, side))
    axes.set_aspect("equal")
    for i in range(side):
        box(axes, -1.4, i, 1, 1, BLUE, f"q{i}")
        box(axes, i, -1.4, 1, 1, ORANGE, f"k{i}")
        for j in range(side):
            box(axes, j, i, 1, 1, SKY, f"q{i}·k{j}", 7)
    style.caption(picture, f"{2 * side} loads feed {counted(side**2, 'multiply-add')}: {side / 2:g} for each load.")
    return picture


def waves(blocks: int, multiprocessors: int = 4, blocks_each: int = 2) -> Picture:
    """Blocks of equal length, as a small card takes them in."""
    within(multiprocessors=(multiprocessors, 8), blocks_each=(blocks_each, 4))
    places = multiprocessors * blocks_each
    within(blocks=(blocks, 10 * places))
    count = -(-blocks // places)
    width = max(count, 3)
    picture, axes = style.canvas((8, 1 + 0.28 * places), (-width / 4, width), (0, places))
    for unit in range(multiprocessors):
        label(axes, -width / 60, (unit + 0.5) * blocks_each, f"multiprocessor {unit}", ha="right")
    for block in range(count * places):
        wave, place = divmod(block, places)
        y = place % multiprocessors * blocks_each + place // multiprocessors * 0.92
        box(axes, wave, y, 1, 0.92, *((BLUE, f"block {block}") if block < blocks else (FAINT, "empty")), 8)
    style.headline(
        picture, f"{blocks / places:.3g} waves: the places are in use {blocks / places / count:.0%} of the time."
    )
    style.caption(picture, "Time runs to the right. A sketch, not a measurement.")
    return picture
