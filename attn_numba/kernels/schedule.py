"""Which query rows come when, in v7 and v8.

A work tile is one block's worth of query rows of one head. Under a causal mask work tiles differ in length, and a long
one that starts late keeps the whole GPU waiting: so the short ones must come last. But those that run at the same time
should share K and V, or L2 cannot hold them. So heads go in small sections. The last section runs from its longest
work tiles to its shortest, the one before from shortest to longest, and so on: neighbours are always alike in length.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numba import int32, uint32

from attn_numba.device import Array
from attn_numba.kernels.common import inlined, sequence_keys
from attn_numba.kernels.options import Options
from attn_numba.problem import Problem

SECTION_ROUNDS = 2  # a section has at least this many work tiles per multiprocessor, so each gets long and short


class Schedule(NamedTuple):
    work_tiles: np.int32
    tiles_per_head: np.int32
    section_heads: np.int32
    all_heads: np.int32  # batch * heads
    heads: np.int32
    heads_per_kv_head: np.int32
    n_q: np.int32
    n_k: np.int32
    causal: np.int32
    kv_starts: Array | None = None
    kv_ends: Array | None = None


class KeyMask(NamedTuple):
    """Which keys the query rows of one sequence see."""

    first_key: int
    end_key: int  # 0 and n_k, unless the batch is padded
    n_q: int
    causal: int


class WorkTile(NamedTuple):
    batch: int
    head: int
    first_row: int  # negative if the rows do not fill it: the ragged tile is the top one, which sees the fewest keys
    first_key: int
    end_key: int  # of the keys that any of its rows sees, and at least one


def quickest(speeds: Mapping[Any, float], problem: Problem, multiprocessors: int) -> Any:
    """Tall work tiles do more work for each tile of K and V, but short ones waste fewer rows and spread more evenly.

    `speeds` are the tilings' relative speeds when neither waste nor spread matters.
    """
    all_heads, n_q = problem.batch * problem.heads, problem.n_q

    def time(tiling: Any) -> float:
        if problem.causal:  # the ragged tile is cheap, and the short ones fill the gaps beside the longest
            longest = problem.n_k / (problem.n_k - min(n_q, problem.n_k) / 2)  # over the average
            rounds = max(longest, all_heads * max(1, n_q / tiling.rows) / multiprocessors)
        else:
            rounds = math.ceil(all_heads * math.ceil(n_q / tiling.rows) / multiprocessors)
        return rounds * tiling.rows / speeds[tiling]

    return min(speeds, key=time)


def plan(problem: Problem, rows: int, multiprocessors: int, options: Options, *ranges: Array | None) -> Schedule:
    all_heads, tiles_per_head = problem.batch * problem.heads, -(-problem.n_q // rows)
    sections = max(1, all_heads // math.ceil(SECTION_ROUNDS * multiprocessors / tiles_per_head))
    section_heads = math.ceil(all_heads / sections) if problem.causal and options.balanced_order else 1
    sizes = all_heads * tiles_per_head, tiles_per_head, section_heads, all_heads, problem.heads
    numbers = *sizes, problem.heads // problem.kv_heads, problem.n_q, problem.n_k, problem.causal
    return Schedule(*map(np.int32, numbers), *ranges)


@inlined
def divide(a: int, b: int) -> tuple[int, int]:
    """`divmod` without its care for signs, which costs more than the division."""
    return int32(uint32(a) // uint32(b)), int32(uint32(a) % uint32(b))


@inlined
def find_work_tile(schedule: Schedule, number: int, rows: int, options: Options) -> WorkTile:
    from_the_end = schedule.work_tiles - 1 - number
    section, place = divide(from_the_end, schedule.section_heads * schedule.tiles_per_head)
    first_head = section * schedule.section_heads
    rank, head_in_section = divide(place, min(schedule.section_heads, schedule.all_heads - first_head))
    batch, head = divide(first_head + head_in_section, schedule.heads)

    tiles_below = rank if section % 2 or not options.balanced_order else schedule.tiles_per_head - 1 - rank
    end_row = schedule.n_q - tiles_below * rows
    first_key, end_key = key_range(find_mask(schedule, batch), end_row - 1)
    return WorkTile(batch, head, int32(end_row - rows), first_key, int32(max(first_key + 1, end_key)))


@inlined
def kv_head(schedule: Schedule, work: WorkTile) -> int:
    return divide(work.head, schedule.heads_per_kv_head)[0]


@inlined
def find_mask(schedule: Any, batch: int) -> KeyMask:
    first_key, end_key = sequence_keys(schedule.kv_starts, schedule.kv_ends, batch, schedule.n_k)
    return KeyMask(first_key, end_key, schedule.n_q, schedule.causal)


@inlined
def key_range(key_mask: KeyMask, row: int) -> tuple[int, int]:
    """The first key that a query row sees, and the end of those that it sees. The rows of a tile share the first."""
    return key_mask.first_key, int32(key_mask.end_key - key_mask.causal * (key_mask.n_q - 1 - row))
