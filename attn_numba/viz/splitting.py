"""Drawings of how the keys are split into parts, and of how the parts are merged."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from attn_numba.cards import CARDS
from attn_numba.viz._render import style
from attn_numba.viz._render.markup import counted
from attn_numba.viz._render.sizes import within
from attn_numba.viz._render.style import BLUE, FAINT, ORANGE, PALE_BLUE, PALE_ORANGE, SKY, Picture, arrow, box, label

_SMS, _SMS_ACROSS = CARDS["H200"].multiprocessors, 12


def blocks(heads: int = 8, parts: int = 4) -> Picture:
    """Each head's keys cut into parts, beside the multiprocessors that so many blocks can keep busy."""
    within(heads=(heads, 12), parts=(parts, 64))
    down, busy = _SMS // _SMS_ACROSS, min(heads * parts, _SMS)
    picture, axes = style.canvas((9, 3.6), (-2.5, 22 + _SMS_ACROSS), (-1.2, down))
    label(axes, 9, -0.6, "the keys: each piece is one block's", 10)
    height = min(1.4, down / heads)
    for head in range(heads):
        label(axes, -0.2, (head + 0.4) * height, f"head {head}", ha="right")
        for part in range(parts):
            box(axes, 18 * part / parts, head * height, 18 / parts, 0.8 * height, (BLUE, SKY)[part % 2])
    arrow(axes, (18.8, down / 2), (21.2, down / 2))
    label(axes, 22 + _SMS_ACROSS / 2, -0.6, "an H200's SMs: the grey ones are idle", 10)
    for sm in range(_SMS):
        box(axes, 22 + sm % _SMS_ACROSS, sm // _SMS_ACROSS, 1, 1, ORANGE if sm < busy else FAINT)
    grid = f"{counted(heads, 'head')} × {counted(parts, 'part')} = {counted(heads * parts, 'block')}"
    style.headline(picture, f"{grid}, which is work for {busy} of the {_SMS} SMs.")
    return picture


def merging(scores: ArrayLike, cut: int) -> Picture:
    """The weights of two parts by themselves, each part's share, and the weights of the whole row."""
    scores = np.asarray(scores, float)
    if scores.ndim != 1 or not 2 <= len(scores) <= 12 or not np.isfinite(scores).all():
        raise ValueError("scores must be a row of 2 to 12 finite numbers")
    within(cut=(cut, len(scores) - 1))
    picture, axes = style.canvas((9, 4.2), (-0.3 * len(scores), len(scores) + 0.6), (-0.5, 4.1))
    for y, words in [(0.75, "each part by itself"), (2.1, "times the part's share"), (3.4, "the whole row")]:
        label(axes, -0.3 * len(scores), y, words, 10, ha="left")
    for name, keys, colour, pale in [
        ("A", np.arange(cut), BLUE, PALE_BLUE),
        ("B", np.arange(cut, len(scores)), ORANGE, PALE_ORANGE),
    ]:
        left, lse = keys[0] + 0.6 * (name == "B"), np.logaddexp.reduce(scores[keys])
        share = np.exp(lse - np.logaddexp.reduce(scores))
        label(axes, left + len(keys) / 2, -0.3, f"part {name}", 10)
        box(axes, left, 1.85, len(keys), 0.5, pale, f"× {share:.2f}", 10)
        for top, bottom in [(1.45, 1.8), (2.4, 2.75)]:
            arrow(axes, (left + len(keys) / 2, top), (left + len(keys) / 2, bottom))
        for place, weight in enumerate(np.exp(scores[keys] - lse)):
            for floor, height in [(1.35, weight), (4.05, weight * share)]:
                box(axes, left + place + 0.15, floor - height, 0.7, height, colour)
                label(axes, left + place + 0.5, floor - height - 0.13, f"{height:.2f}")
    style.caption(picture, "A bar is a key's weight. At the top, each part adds up to 1. At the bottom, the row does.")
    return picture


def growing(lengths: Sequence[int] = (3, 14, 21), parts: int = 4, slots: int = 24) -> Picture:
    """One grid on a cache that grows. Each part has the length divided by the parts, rounded up."""
    within(parts=(parts, 8), slots=(slots, 32), lengths=(len(lengths), 6))
    picture, axes = style.canvas((9, 0.9 + 0.5 * len(lengths)), (-slots / 8, 1.2 * slots), (0, len(lengths)))
    for y, length in enumerate(lengths):
        within(length=(length, slots))
        edges = np.minimum(np.arange(parts + 1) * -(-length // parts), length)
        label(axes, -0.2, y + 0.5, counted(length, "key"), ha="right")
        for slot in range(length, slots):
            box(axes, slot, y + 0.15, 1, 0.7, FAINT)
        for part, (start, end) in enumerate(pairwise(edges)):
            for slot in range(start, end):
                box(axes, slot, y + 0.15, 1, 0.7, (BLUE, SKY)[part % 2], str(part))
        if empty := int((np.diff(edges) == 0).sum()):
            label(axes, slots + 0.3, y + 0.5, counted(empty, "empty part"), ha="left")
    style.headline(picture, f"The grid always has {counted(parts, 'block')}.")
    style.caption(picture, "A square is a slot of the cache, with the number of the block that reads it.")
    return picture


def levels() -> Picture:
    """A head's keys go to blocks, a block's to tiles, and a tile's to warps."""
    picture, axes = style.canvas((9.5, 3.3), (-3.2, 18), (-0.1, 5))
    for row, (whole, piece, count, fate) in enumerate(
        [
            ("a head's keys", "part", 4, "A block for each, all at once.\nThe second kernel merges them."),
            ("one part", "tile", 6, "One after another, through the pipeline.\nThe online softmax adds them up."),
            ("one tile", "slice", 4, "A warp for each, all at once.\nThe block merges them at its end."),
        ]
    ):
        y, width = 2 * row, 11 / count
        label(axes, -0.2, y + 0.45, whole, 10, ha="right")
        label(axes, 11.3, y + 0.45, fate, ha="left")
        for number in range(count):
            is_opened = number == 1 and row < 2
            box(axes, number * width, y, width, 0.9, BLUE if is_opened else PALE_BLUE, f"{piece} {number}")
        if row < 2:
            axes.fill([width, 2 * width, 11, 0], [y + 0.9, y + 0.9, y + 2, y + 2], color=FAINT, linewidth=0)
    style.caption(picture, "Each row is a close-up of the dark piece above it. A sketch: the real counts vary.")
    return picture
