"""Decoding with a KV cache: drawings of its steps, its slots and its groups of heads, and what a kernel reads of it."""

from collections.abc import Sequence

import numpy as np

from attn_numba import ladder
from attn_numba.problem import Problem
from attn_numba.sim.device import Simulator
from attn_numba.viz._render import markup, style
from attn_numba.viz._render.markup import Display, counted
from attn_numba.viz._render.sizes import within
from attn_numba.viz._render.style import BLUE, FAINT, ORANGE, PALE_BLUE, PALE_ORANGE, Picture, arrow, box, label


def steps(prompt: int = 4, new: int = 3) -> Picture:
    """The scores of a whole generation, by the call that computes them."""
    within(prompt=(prompt, 8), new=(new, 6))
    total, gap = prompt + new, 0.35
    picture, axes = style.canvas((8, 1.3 + 0.36 * total), (-1.6, 1.7 * total + 3), (-0.8, total + gap * new))
    for row in range(total):
        y = row + gap * max(0, row + 1 - prompt)
        label(axes, row + 0.5, -0.4, f"key {row}" if total < 10 else str(row), 8.5)
        label(axes, -0.1, y + 0.5, f"query {row}", 8.5, ha="right")
        for key in range(max(prompt, row + 1)):
            is_new = row < prompt or key == row
            box(axes, key, y, 1, 1, FAINT if key > row else ORANGE if is_new else BLUE)
        if row >= prompt:
            label(axes, total + 0.3, y + 0.5, f"decoding: 1 query, {row + 1} keys", ha="left")
    both = "1 query, 1 key" if prompt == 1 else f"{prompt} queries, {prompt} keys"
    label(axes, total + 0.3, prompt / 2, f"prefill: {both}", ha="left")
    style.caption(
        picture, "A square is a score. Orange: its key is new in this call. Blue: its key is cached. Grey: masked."
    )
    return picture


def slots(kv_starts: Sequence[int], kv_ends: Sequence[int], length: int) -> Picture:
    """Which slots of a cache each sequence of a batch sees."""
    within(length=(length, 24), sequences=(len(kv_ends), 8))
    ranges = list(zip(kv_starts, kv_ends, strict=False))
    if len(kv_starts) != len(kv_ends) or not all(0 <= start <= end <= length for start, end in ranges):
        raise ValueError(f"each sequence needs a start and an end, with 0 <= start <= end <= {length}")
    span = max(length, 8)
    picture, axes = style.canvas((9, 1 + 0.42 * len(ranges)), (-span / 5, length + span / 2.4), (-0.7, len(ranges)))
    for slot in range(length):
        label(axes, slot + 0.5, -0.35, str(slot), 8.5)
    for row, (start, end) in enumerate(ranges):
        label(axes, -span / 60, row + 0.5, f"sequence {row}", ha="right")
        label(axes, length + span / 60, row + 0.5, f"start {start}, end {end}", ha="left")
        for slot in range(length):
            colour, word = (PALE_ORANGE, "pad") if slot < start else (BLUE, "key") if slot < end else (FAINT, "free")
            box(axes, slot, row, 1, 0.92, colour, word if length <= 16 else "", 8)
    style.caption(picture, "The slots of one head of K. Attention may see only the blue ones.")
    return picture


def groups(heads: int = 8, kv_heads: int = 2, packed: bool = False) -> Picture:
    """The blocks of a decoding step, each with its tile of query rows and the head of the cache that it reads."""
    within(heads=(heads, 8), kv_heads=(kv_heads, 8))
    if heads % kv_heads:
        raise ValueError(f"heads is {heads}: it must be a multiple of kv_heads, which is {kv_heads}")
    group = heads // kv_heads
    blocks, used = (kv_heads, group) if packed else (heads, 1)
    rows, width = 8, heads / blocks
    picture, axes = style.canvas((8, 3.3), (0, heads), (-1, rows + 4))
    for block in range(blocks):
        middle = (block + 0.5) * width
        label(axes, middle, -0.55, f"block {block}", 8.5)
        for row in range(rows):
            colour, text = (ORANGE, f"head {block * used + row}") if row < used else (FAINT, "")
            box(axes, middle - 0.42, row, 0.84, 1, colour, text, 8)
        arrow(axes, (middle, rows + 2), (middle, rows + 0.1))
    for kv_head in range(kv_heads):
        box(axes, kv_head * group + 0.05, rows + 2, group - 0.1, 2, PALE_BLUE, f"K and V,\nhead {kv_head}", 8.5)
    style.headline(picture, f"{counted(blocks, 'block')}. The cache is read {_times(group // used)}.")
    style.caption(picture, "Each block has a tile of 8 query rows. The grey rows are empty.")
    return picture


def reads(q: np.ndarray, k: np.ndarray, v: np.ndarray, version: str = "v2") -> Display:
    """What the simulator counts when a rung runs on these arrays with no mask, beside the size of K and V."""
    if version not in ladder.RUNGS:
        raise ValueError(f"version is {version!r}: choose from {', '.join(ladder.RUNGS)}")
    rung, device, problem = ladder.RUNGS[version], Simulator(True), Problem.of(q, k, v)
    if obstacle := rung.obstacle(problem, device):
        raise obstacle
    q, k, v, out = (device.to_device(one) for one in (q, k, v, np.empty_like(q)))
    rung.run(device, q, k, v, out, problem.scale, False)
    blocks = sum(int(np.prod(report.grid)) for report in device.reports)
    loaded, cache = sum(report.counters.global_load_bytes for report in device.reports), k.nbytes + v.nbytes
    return markup.paragraph(
        f"{version} on the simulator: {counted(blocks, 'block')} loaded {loaded:,} bytes. "
        f"The cache has {cache:,}, so that is {loaded / cache:.1f} times its size."
    )


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")
