"""Which keys come when in the fast backward passes, and which query rows they meet.

A work tile is one block's worth of keys, of one head of K and V. It meets each tile of rows that sees it, in each head
of Q that shares it, from the last rows to the first. So all the work tiles of a head read Q and dO, and add to dQ, in
the same order, and what one brings into L2 is there for the others.

Heads go in sections, and within a section they take turns: the first work tile of each head, then the second of each,
and so on. Under a causal mask the first keys are seen by the most rows, so the short work tiles come last.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import int32, uint32

from attn_numba.device import Array
from attn_numba.kernels.common import inlined
from attn_numba.kernels.schedule import KeyMask, divide, find_mask
from attn_numba.problem import Problem

# A section's work tiles per multiprocessor, by (deterministic, causal). Small sections suit L2 best. But a
# deterministic work tile has to stay behind the one before it, and a large section lets that one start earlier.
SECTION_ROUNDS = {(False, False): 0, (False, True): 1, (True, False): 2, (True, True): 3}


class KeySchedule(NamedTuple):
    work_tiles: np.int32
    tiles_per_head: np.int32
    section_heads: np.int32
    all_heads: np.int32  # batch * kv_heads
    kv_heads: np.int32
    group: np.int32  # heads of Q for each head of K and V
    n_q: np.int32
    n_k: np.int32
    causal: np.int32
    kv_starts: Array | None = None
    kv_ends: Array | None = None


class KeyTile(NamedTuple):
    batch: int
    kv_head: int
    rank: int  # among the work tiles of its head: it starts `rank * keys` after its sequence's first key
    meetings: int  # the tiles of rows that see it, in all heads of its group: none only if it is all padding


def plan(problem: Problem, keys: int, multiprocessors: int, deterministic: bool, *ranges: Array | None) -> KeySchedule:
    all_heads, tiles_per_head = problem.batch * problem.kv_heads, -(-problem.n_k // keys)
    wanted = math.ceil(SECTION_ROUNDS[deterministic, problem.causal] * multiprocessors / tiles_per_head)
    sizes = problem.key_blocks(keys), tiles_per_head, min(max(1, wanted), all_heads), all_heads, problem.kv_heads
    numbers = *sizes, problem.heads // problem.kv_heads, problem.n_q, problem.n_k, problem.causal
    return KeySchedule(*map(np.int32, numbers), *ranges)


@inlined
def first_row_seeing(key_mask: KeyMask, key: int) -> int:
    """The first query row that sees a key; all later ones do too. It may be negative, or `n_q` if there is none."""
    _, end_key, n_q, causal = key_mask
    return int32(causal * (key + n_q - end_key) if key < end_key else n_q)


@inlined
def find_key_tile(schedule: KeySchedule, number: int, keys: int, rows: int) -> KeyTile:
    from_the_end = schedule.work_tiles - 1 - number  # so that the last section is a whole one
    section, place = divide(from_the_end, schedule.section_heads * schedule.tiles_per_head)
    first_head = section * schedule.section_heads
    tiles_after, head_in_section = divide(place, min(schedule.section_heads, schedule.all_heads - first_head))
    rank = int32(schedule.tiles_per_head - 1 - tiles_after)
    batch, kv_head = divide(first_head + head_in_section, schedule.kv_heads)
    key_mask = find_mask(schedule, batch)
    first_row = uint32(max(0, first_row_seeing(key_mask, key_mask.first_key + rank * keys)))
    row_tiles = uint32(schedule.n_q - 1) // rows - first_row // rows + 1
    return KeyTile(batch, kv_head, rank, int32(row_tiles * schedule.group if first_row < schedule.n_q else 0))


@inlined
def first_meeting(schedule: KeySchedule, work: KeyTile, rows: int) -> tuple[int, int]:
    """The head of Q, and the first row, of the tile of rows that a work tile meets first."""
    return int32(work.kv_head * schedule.group), int32(uint32(schedule.n_q - 1) // rows * rows)


@inlined
def next_meeting(schedule: KeySchedule, work: KeyTile, head: int, first_row: int, rows: int) -> tuple[int, int]:
    """Those of the one after: the same rows of the group's next head, or else the rows above."""
    if int32(head + 1) < int32((work.kv_head + 1) * schedule.group):
        return int32(head + 1), int32(first_row)
    return int32(head + 1 - schedule.group), int32(first_row - rows)
