"""A beginner's slips in giving each element a thread: was it the grid, the index or the guard?

The launch says how many threads there were, the counters how many of them stored, and the output where.
"""

import math

import numpy as np

from attn_numba.sim.ir.lanes import WARP
from attn_numba.sim.report import Report

_ROUND_UP = "For the number of blocks, divide the number of elements by the size of a block, and round up."
_EARLIER_BLOCKS = "Before a thread come `blockIdx.x` whole blocks, of `blockDim.x` threads each."


def cause_of_gap(written: np.ndarray, report: Report) -> str | None:
    """Why a launch that should have had a thread for each element left some of them unwritten."""
    blocks, threads = math.prod(report.grid), math.prod(report.block)
    storing, done = report.counters.storing_threads, int(written.sum())
    launch = f"The launch has {_count(blocks, 'block')} of {_count(threads, 'thread')}"
    if storing > done:
        slip = _repeated_index(written.ravel(), blocks, threads)
        return f"The index is at fault: {storing:,} threads stored to only {_count(done, 'element')}. {slip}"
    if short_axis := _short_axis(written, report):
        return short_axis
    if blocks * threads < written.size:
        return f"{launch}, which is too few for {written.size:,} elements. {_ROUND_UP}"
    if storing < done:
        return None  # the threads loop
    enough = f"{launch}, which is enough, but only {storing:,} of them stored anything."
    if done == written.size - 1 and not written.flat[-1]:
        return (
            f"{enough} The guard stops one short: the last index is the size minus 1, and `i < size` lets it through."
        )
    either = f"{enough} Either the guard turns away threads that have an element, or the index skips some numbers."
    if written.ndim == 2 and report.grid[1] == report.block[1] == 1:
        return f"{either} The launch has just one axis, so anything that ends in `.y` is the same in every thread."
    return either


def cause_of_fault(size: int, report: Report) -> str | None:
    """What the simulator's finding leaves unsaid, for a launch over `size` elements."""
    if 0 in report.grid and 0 not in report.block:
        return f"A division that rounds down gives 0 blocks for a short array. {_ROUND_UP}"
    blocks, threads = report.grid[0], report.block[0]
    stray = (site for found in report.findings if found.kind == "out-of-bounds" for site in found.sites)
    numbers = [site.block[0] * threads + site.thread[0] for site in stray if site.block and site.thread]
    if numbers and numbers[0] >= size and math.prod(report.grid + report.block) == blocks * threads <= size + threads:
        return (
            f"The output has {_count(size, 'element')}, so this thread, number {numbers[0]:,} of the launch, is a "
            "spare one. A guard such as `if i < out.size:` has to stop it."
        )
    return None


def advice_on_shape(size: int, report: Report) -> str | None:
    """For the slips that give the right numbers, and only waste threads."""
    (blocks, *more), (threads, *others) = report.grid, report.block
    if more == others == [1, 1] and blocks % WARP == 0 and threads < WARP and blocks * threads > 2 * WARP:
        return (
            f"The launch has {blocks:,} blocks of {_count(threads, 'thread')}, so most lanes of each warp are idle. "
            "Are the two numbers swapped? It is kernel[blocks, threads], with the number of blocks first."
        )
    if blocks >= size > threads >= WARP:
        return f"The launch has {blocks:,} blocks of {threads:,} threads, for only {size:,} elements. {_ROUND_UP}"
    return None


def _repeated_index(written: np.ndarray, blocks: int, threads: int) -> str:
    def reaches(end: int) -> bool:
        return np.array_equal(written, np.arange(written.size) < end)

    if reaches(blocks):
        return "All the threads of a block have the same index. It is `threadIdx.x` that tells them apart."
    for step, slip in [
        (0, "Every block writes the same elements, because `threadIdx.x` starts again from 0 in each."),
        (1, "Each block starts just one element after the block before it."),
        (blocks, "The blocks start `gridDim.x` elements apart, which is the number of blocks and not their size."),
    ]:
        if blocks > 1 and reaches((blocks - 1) * step + threads):
            return f"{slip} {_EARLIER_BLOCKS}"
    return "Each thread needs an element of its own. Work out by hand which ones the first few threads take."


def _short_axis(written: np.ndarray, report: Report) -> str | None:
    """If just those rows and columns are written that the threads along x and y reach."""
    x, y = (blocks * threads for blocks, threads in zip(report.grid[:2], report.block[:2], strict=True))
    if written.ndim != 2 or y == 1:
        return None
    rows, columns = np.indices(written.shape)
    for names, (down, across) in {"xy": (x, y), "yx": (y, x)}.items():
        if np.array_equal(written, (rows < down) & (columns < across)):
            is_swapped = across >= written.shape[0] and down >= written.shape[1]
            return (
                f"The written part ends where the threads do. The rows go with {names[0]} and the columns with "
                f"{names[1]}, so the launch needs {written.shape[0]:,} threads along {names[0]} and "
                f"{written.shape[1]:,} along {names[1]}. It has {down:,} and {across:,}."
            ) + " Are x and y swapped?" * is_swapped
    return None


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
