"""Which query rows come when, in v7 and v8.

A job is one block's worth of query rows of one head. Under a causal mask jobs differ in length, and a long one that
starts late keeps the whole GPU waiting: so the short ones must come last. But jobs that run at the same time should
share K and V, or L2 cannot hold them. So heads go in small sections. The last section runs from its longest
jobs to its shortest, the one before from shortest to longest, and so on: neighbouring jobs are always alike in length.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
from numba import int32, uint32

from attn_numba.device import Array
from attn_numba.kernels.common import inlined

SECTION_ROUNDS = 2  # a section has at least this many jobs for each multiprocessor, so that each gets long and short


class Schedule(NamedTuple):
    jobs: np.int32
    jobs_per_head: np.int32
    section_heads: np.int32
    all_heads: np.int32  # batch * heads
    heads: np.int32
    heads_per_kv_head: np.int32
    n_q: np.int32
    n_k: np.int32
    causal: np.int32


class Job(NamedTuple):
    batch: int
    head: int
    first_row: int  # negative if the rows do not fill it: the ragged job is the top one, which sees the fewest keys
    n_keys: int  # what its last row sees, and at least 1


class _HasRows(Protocol):
    @property
    def rows(self) -> int: ...


Tiling = TypeVar("Tiling", bound=_HasRows)


def quickest(speeds: Mapping[Tiling, float], q: Array, causal: bool, multiprocessors: int) -> Tiling:
    """Tall jobs do more work for each tile of K and V, but short ones waste fewer rows and spread more evenly.

    `speeds` are the tilings' relative speeds when neither waste nor spread matters.
    """
    batch, heads, n_q, _ = q.shape

    def time(tiling: Tiling) -> float:
        if causal:  # the ragged job is cheap, and the short ones fill the gaps at the end
            rounds = max(1, batch * heads * max(1, n_q / tiling.rows) / multiprocessors)
        else:
            rounds = math.ceil(batch * heads * math.ceil(n_q / tiling.rows) / multiprocessors)
        return rounds * tiling.rows / speeds[tiling]

    return min(speeds, key=time)


def plan(q: Array, k: Array, rows: int, causal: bool, multiprocessors: int) -> Schedule:
    (batch, heads, n_q, _), (_, kv_heads, n_k, _) = q.shape, k.shape
    all_heads, jobs_per_head = batch * heads, -(-n_q // rows)
    sections = max(1, all_heads // math.ceil(SECTION_ROUNDS * multiprocessors / jobs_per_head))
    section_heads = math.ceil(all_heads / sections) if causal else 1
    sizes = (all_heads * jobs_per_head, jobs_per_head, section_heads, all_heads, heads, heads // kv_heads, n_q, n_k)
    return Schedule(*map(np.int32, (*sizes, causal)))


@inlined
def divide(a: int, b: int) -> tuple[int, int]:
    """`divmod` without its care for signs, which costs more than the division."""
    return int32(uint32(a) // uint32(b)), int32(uint32(a) % uint32(b))


@inlined
def find_job(schedule: Schedule, number: int, rows: int) -> Job:
    from_the_end = schedule.jobs - 1 - number
    section, place = divide(from_the_end, schedule.section_heads * schedule.jobs_per_head)
    first_head = section * schedule.section_heads
    rank, head_in_section = divide(place, min(schedule.section_heads, schedule.all_heads - first_head))
    batch, head = divide(first_head + head_in_section, schedule.heads)

    jobs_below = rank if section % 2 else schedule.jobs_per_head - 1 - rank
    end_row = schedule.n_q - jobs_below * rows
    return Job(batch, head, int32(end_row - rows), int32(max(1, keys_seen(schedule, end_row - 1))))


@inlined
def kv_head(schedule: Schedule, job: Job) -> int:
    return divide(job.head, schedule.heads_per_kv_head)[0]


@inlined
def keys_seen(schedule: Schedule, row: int) -> int:
    """How many keys a query row sees. Zero or less means none."""
    return int32(schedule.n_k - schedule.causal * (schedule.n_q - 1 - row))
