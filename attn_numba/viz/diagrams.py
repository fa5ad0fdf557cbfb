"""Drawings of who works on what, and where it lies."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from attn_numba import cards
from attn_numba.cards import ARCHITECTURES
from attn_numba.sim.ir.lanes import WARP
from attn_numba.viz._render import style
from attn_numba.viz._render.markup import counted
from attn_numba.viz._render.sizes import within
from attn_numba.viz._render.style import BLUE, FAINT, ORANGE, PALE_BLUE, PALE_ORANGE, SKY, Picture, arrow, box, label

_FRAGMENT = 16
_GRID_WIDTH = 48  # threads, or elements


def grid(blocks: int, threads: int, elements: int) -> Picture:
    """A launch, and the element that each of its threads takes."""
    within(blocks=(blocks, _GRID_WIDTH), threads=(threads, _GRID_WIDTH), elements=(elements or 1, _GRID_WIDTH))
    if (total := blocks * threads) > _GRID_WIDTH:
        raise ValueError(f"{blocks} blocks of {threads} are {total} threads: there is room to draw {_GRID_WIDTH}")
    width = max(total, elements)
    size = 9 if width <= 36 else 7
    picture, axes = style.canvas((9, 2.1), (-width / 5, width), (0, 4))
    for y, text in ((0.5, "blockIdx.x"), (1.5, "threadIdx.x"), (3.5, "element")):
        label(axes, -0.2, y, text, ha="right")
    for block in range(blocks):
        box(axes, block * threads, 0, threads, 1, BLUE, f"block {block}" if width <= 12 * threads else str(block), size)
    for i in range(total):
        box(axes, i, 1, 1, 1, PALE_BLUE if i < elements else FAINT, str(i % threads), size)
        if i < elements:
            arrow(axes, (i + 0.5, 2.05), (i + 0.5, 2.95))
    for i in range(elements):
        box(axes, i, 3, 1, 1, PALE_ORANGE if i < total else FAINT, str(i), size)
    if spare := max(0, total - elements):
        axes.plot(np.repeat([elements + 0.1, total - 0.1], 2), [2.08, 2.25, 2.25, 2.08], color=style.GREY, linewidth=1)
        if width <= 14 * spare:
            label(axes, total - spare / 2, 2.6, f"{spare} spare", 8)
        else:
            label(axes, total - spare / 2, 2.35, f"{spare} spare", 8, rotation=90, va="top")
    return picture


def memories() -> Picture:
    """Where a number can be kept. The sizes are an H100's."""
    picture, axes = style.canvas((9, 3.3), (0, 100), (0, 40))
    for x in (0, 20, 44):
        box(axes, x, 0, 19, 22, FAINT)
        label(axes, x + 9.5, 2.2, "multiprocessor", 8.5)
        box(axes, x + 1, 4.5, 17, 7.5, BLUE, "registers")
        box(axes, x + 1, 13, 17, 8, SKY, "shared memory\nand L1 cache")
    label(axes, 41.5, 11, "…", 14)
    box(axes, 0, 24, 63, 6.5, PALE_ORANGE, "L2 cache")
    box(axes, 0, 32.5, 63, 7.5, ORANGE, "global memory")
    for y, text in (
        (8.2, "256 KiB each; a thread's own variables"),
        (17, "256 KiB each; common to a block's threads"),
        (27.2, "50 MiB; keeps what was used lately"),
        (36.2, "80 GB; your arrays"),
    ):
        label(axes, 65, y, text, ha="left")
    style.caption(picture, "Each step down is slower. The sizes are an H100's, which has 132 multiprocessors.")
    return picture


def ownership(
    rows: int = 0, keys: int = 0, warps: int = 1, stored: bool = False, length: int = 256, dim: int = 64
) -> Picture:
    """Attention's matrices to scale, with one block's query rows and one tile of keys picked out.

    `stored` is whether the matrix of scores really exists.
    """
    within(length=(length, 2**20), dim=(dim, 2**20))
    gap = max(length, 3 * dim) / 14
    s_x, s_y, o_x = dim + gap, dim + gap, dim + length + 2 * gap
    picture, axes = style.canvas((7.4, 5), (-length / 3, o_x + 2 * dim + gap + 2), (-gap, s_y + length + gap))
    axes.set_aspect("equal")
    columns = {"Q": 0, "out": o_x + dim + gap}
    for name, x in (*columns.items(), ("V", o_x)):
        box(axes, x, s_y, dim, length, FAINT)
        label(axes, x + dim / 2, s_y - gap / 2, name, 10)
    box(axes, s_x, 0, length, dim, FAINT)
    label(axes, s_x + length / 2, -gap / 2, "K, transposed: a key is a column", 10)
    scores = box(axes, s_x, s_y, length, length, ORANGE if stored else "white")
    scores.set(edgecolor=style.GREY, linestyle="-" if stored else "--")
    label(axes, s_x + length / 2, s_y + length * 0.9, "scores: length × length" + ("" if stored else ", never stored"))

    if rows:
        top, height = s_y + (rows if 2 * rows <= length * 0.8 else 0) + length / 4 * (rows < _FRAGMENT), max(rows, 2.5)
        box(axes, s_x, top, length, height, PALE_BLUE).set(linewidth=0)
        for x in columns.values():
            for warp in range(warps):
                text = f"warp {warp}" if warps > 1 and rows / warps >= _FRAGMENT else ""
                patch = box(axes, x, top + warp * height / warps, dim, height / warps, BLUE, text, 7.5)
                patch.set(linewidth=0.8 if text else 0)
        label(axes, -gap / 2, top + height / 2, f"one block:\n{counted(rows, 'query row')}", ha="right")
        if keys:
            box(axes, s_x + keys, 0, keys, dim, ORANGE, f"{keys}\nkeys", 8)
            box(axes, o_x, s_y + keys, dim, keys, ORANGE, "their\nvalues", 8)
            box(axes, s_x + keys, top, keys, height, SKY).set(linewidth=0)
            arrow(axes, (s_x + 2 * keys + 4, dim / 2), (s_x + 2 * keys + 40, dim / 2))
    blocks = f": {counted(-(-length // rows), 'block')}, each of which reads all of K and V" if rows else ""
    style.caption(picture, f"Length {length} and dim {dim}{blocks}.")
    return picture


def running_maximum(scores: np.ndarray) -> Picture:
    """Scores as they arrive, and the keys at which the sums so far have to shrink."""
    picture = style.figure(8, 2.6)
    axes = picture.subplots()
    style.tidy(axes)
    keys, best = np.arange(len(scores)), np.maximum.accumulate(scores)
    rises = np.diff(best, prepend=-np.inf) > 0
    axes.plot(keys, scores, ".", color=style.GREY, label="score")
    axes.step(keys, best, where="post", color=BLUE, label="maximum so far")
    axes.plot(keys[rises], best[rises], "^", color=style.RED, label=f"it rises: {counted(int(rises.sum()), 'time')}")
    axes.set_xlabel("key", fontsize=9, color=style.INK)
    picture.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=9, labelcolor=style.INK)
    return picture


def halving(threads: int = 8) -> Picture:
    """A sum through shared memory, in which half of the threads drop out at each round."""
    picture, axes, values = _rounds(threads, "thread")
    for step in range(1, threads.bit_length()):
        half, y = threads >> step, 2 * step
        values = values[:half] + values[half:]
        label(axes, -0.2, y + 0.4, f"half = {half}", ha="right")
        for me in range(half):
            _add(axes, me, me + half, y, values[me])
    for y in range(0, 2 * threads.bit_length(), 2):
        axes.plot([0, threads], [y + 1.05] * 2, "--", color=style.RED, linewidth=1)
        label(axes, threads + 0.1, y + 1.05, "barrier", 8, ha="left", color=style.RED)
    return picture


def butterfly(lanes: int = 8) -> Picture:
    """A sum by shuffles, after which every lane has the total."""
    picture, axes, values = _rounds(lanes, "lane")
    for step in range(1, lanes.bit_length()):
        distance, y = lanes >> step, 2 * step
        values = values + values[np.arange(lanes) ^ distance]
        label(axes, -0.2, y + 0.4, f"distance {distance}", ha="right")
        for lane in range(lanes):
            _add(axes, lane, lane ^ distance, y, values[lane])
    return picture


def _rounds(count: int, name: str) -> tuple[Picture, Axes, np.ndarray]:
    if not isinstance(count, int) or count not in (2, 4, 8, 16, 32):
        raise ValueError(f"the number of {name}s is {count!r}: choose 2, 4, 8, 16 or 32")
    depth = 2 * count.bit_length()
    picture, axes = style.canvas((8.5, 0.42 * depth), (-count / 6 - 0.2, count * 1.1 + 0.1), (-0.8, depth - 0.7))
    values = np.arange(1, count + 1)
    label(axes, -0.2, -0.4, name, ha="right")
    for i, value in enumerate(values):
        label(axes, i + 0.5, -0.4, str(i), 8)
        box(axes, i + 0.05, 0, 0.9, 0.8, PALE_BLUE, str(value), 9 if count < 32 else 6)
    return picture, axes, values


def _add(axes: Axes, me: int, other: int, y: int, total: int) -> None:
    arrow(axes, (me + 0.5, y - 1.2), (me + 0.5, y), style.GREY)
    arrow(axes, (other + 0.5, y - 1.2), (me + 0.5, y), BLUE)
    box(axes, me + 0.05, y, 0.9, 0.8, PALE_BLUE, str(total), 9 if axes.get_xlim()[1] < 32 else 6)


def fragments(dim: int = 64, keys: int = 32) -> Picture:
    """One warp's Q K^T, cut into fragments, with the products that make the first fragment of scores."""
    within(dim=(dim, 256), keys=(keys, 256))
    if dim % _FRAGMENT or keys % _FRAGMENT:
        raise ValueError(f"dim is {dim} and keys is {keys}: to be cut into fragments, each must be a multiple of 16")
    steps, across = dim // _FRAGMENT, keys // _FRAGMENT
    picture, axes = style.canvas((7.5, 3.6), (0, steps + 2 * across + 2), (-0.5, steps))
    axes.set_aspect("equal")
    middle, k_x, s_x = (steps - 1) / 2, steps + 1, steps + across + 2
    size = min(9, 200 / max(s_x + across, 2 * steps))
    for step in range(steps):
        box(axes, step, middle, 1, 1, BLUE, f"a{step}", size)
        for j in range(across):
            box(axes, k_x + j, step, 1, 1, FAINT if j else ORANGE, "" if j else f"b{step}", size)
    for j in range(across):
        box(axes, s_x + j, middle, 1, 1, FAINT if j else SKY, "" if j else "c")
    label(axes, steps + 0.5, steps / 2, "@", size + 4)
    label(axes, s_x - 0.5, steps / 2, "=", size + 4)
    label(axes, steps / 2, middle - 0.25, f"Q: 16 × {dim}")
    label(axes, k_x + across / 2, -0.25, f"K transposed: {dim} × {keys}")
    label(axes, s_x + across / 2, middle - 0.25, f"scores: 16 × {keys}")
    terms = [f"a{i} @ b{i}" for i in range(steps)]
    terms = terms if steps <= 4 else [*terms[:2], "…", terms[-1]]
    style.caption(picture, f"Each square is 16 × 16.   c = {' + '.join(terms)}")
    return picture


def shared_memory(parts: Mapping[str, int], gpus: tuple[str, ...] = ("T4", "RTX 4090", "A100", "H100")) -> Picture:
    """One block's shared memory, given in bytes for each part, against what GPUs allow."""
    if negative := [name for name, size in parts.items() if size < 0]:
        raise ValueError(f"{negative[0]} takes {parts[negative[0]]:,} bytes: a size cannot be below 0")
    picture = style.figure(9, 2.1)
    axes = picture.subplots()
    style.tidy(axes)
    allowed = {gpu: ARCHITECTURES[cards.find(gpu).capability].shared_bytes_per_block for gpu in gpus}
    limits = {"without asking": 48 * 1024, **allowed}
    start, colours = 0.0, (ORANGE, PALE_ORANGE, BLUE, SKY)
    for i, (name, size) in enumerate(parts.items()):
        axes.barh(0, size / 1024, 0.6, start, color=colours[i % len(colours)], label=f"{name}: {size / 1024:g} KiB")
        start += size / 1024
    for name, limit in limits.items():
        axes.plot([limit / 1024] * 2, [-0.5, 0.45], "--", color=style.INK, linewidth=1)
        label(axes, limit / 1024, 0.5, f"{name.replace(' a', chr(10) + 'a')}\n{limit // 1024}", 8, va="bottom")
    axes.set(yticks=[], ylim=(-0.5, 1.6), xlim=(0, max(start, max(limits.values()) / 1024) * 1.04))
    axes.set_xlabel(f"KiB for one block: it needs {start:g}", fontsize=9, color=style.INK)
    picture.legend(loc="outside upper center", ncols=len(parts), frameon=False, fontsize=9, labelcolor=style.INK)
    return picture


def accumulator(lane: int = 5, columns: int = 16) -> Picture:
    """Which lane holds each element of `mma.sync`'s results, with one lane and its quad picked out."""
    if lane not in range(WARP):
        raise ValueError(f"lane is {lane!r}: choose from 0 to {WARP - 1}")
    within(columns=(columns, 64))
    if columns % 8:
        raise ValueError(f"columns is {columns}: an accumulator is 8 wide, so choose a multiple of 8")
    picture, axes = style.canvas((1.5 + 0.36 * columns, 4.8), (-1.5, columns), (-2, _FRAGMENT))
    for row in range(_FRAGMENT):
        label(axes, -0.3, row + 0.5, f"row {row}", 7.5, ha="right")
        for column in range(columns):
            holder = row % 8 * 4 + column % 8 // 2
            colour = BLUE if holder == lane else PALE_BLUE if holder // 4 == lane // 4 else FAINT
            box(axes, column, row, 1, 1, colour, str(holder), 8)
    for column in range(columns):
        label(axes, column + 0.5, -0.4, str(column), 7.5)
    label(axes, columns / 2, -1.4, "key", 8.5)
    axes.vlines(range(8, columns, 8), 0, _FRAGMENT, color=style.INK, linewidth=1)
    axes.hlines(8, 0, columns, color=style.INK, linewidth=1)
    quad = lane // 4 * 4
    style.caption(picture, f"Each cell names the lane that holds it. Lanes {quad} to {quad + 3} hold two whole rows.")
    return picture
