"""Happens-before: which earlier accesses a thread is guaranteed to come after.

Each checked access takes the next tick of one clock. Synchronising does not tick; it raises the time up to which one
thread knows of another's accesses. That knowledge is kept for the block, for pairs of warps, and for pairs of lanes.
Arrays have one row for as long as all blocks of the batch agree.
"""

import numpy as np

from attn_numba.sim.ir.lanes import WARP, Mask, Value, by_warp, compact, lane_bits, widen
from attn_numba.sim.report import Line

_LANES = np.arange(WARP)
NEVER = np.iinfo(np.int64).max


class Clock:
    """The time of a launch, and the line that was running at each tick."""

    def __init__(self) -> None:
        self.lines = [Line("", 0)]  # time 0 stands for no access at all
        self.fences: dict[int, list[int]] = {}  # by block of the launch

    @property
    def now(self) -> int:
        return len(self.lines) - 1

    def tick(self, line: Line) -> int:
        self.lines.append(line)
        return len(self.lines) - 1


class Ordering:
    """What the threads of a batch know of each other."""

    def __init__(self, clock: Clock, blocks: int, threads: int) -> None:
        self._clock, self._blocks, self._threads = clock, blocks, threads
        warps = threads // WARP
        self.settled = clock.now  # every block has passed a barrier since this time
        self._block = np.full(1, clock.now)
        self._warps = np.zeros((1, warps, warps), np.int64)  # [block, warp that knows, warp that is known]
        self._lanes: np.ndarray | None = None  # [block, warp, lane that knows, lane that is known]
        self._last_atomic = np.zeros(blocks, np.int64)

    @property
    def same_in_all_blocks(self) -> bool:
        return len(self._block) == len(self._warps) == 1 and (self._lanes is None or len(self._lanes) == 1)

    def ordered(self, time: np.ndarray, other: np.ndarray, block: np.ndarray, thread: np.ndarray) -> np.ndarray:
        """Whether what thread `other` did at `time` happens before what `thread`, of the same block, does now."""
        warp, other_warp = thread // WARP, other // WARP
        known = np.maximum(_rows(self._block, block), _rows(self._warps, block, warp, other_warp))
        if self._lanes is not None:
            by_lane = _rows(self._lanes, block, warp, thread % WARP, other % WARP)
            known = np.maximum(known, np.where(warp == other_warp, by_lane, 0))
        return (time <= known) | (other == thread)

    @property
    def block_times(self) -> np.ndarray:
        """When each block last passed a barrier, as a column."""
        return self._block[:, None]

    def between_warps(self) -> np.ndarray:
        """The time up to which each `[block, warp]` knows of each warp's accesses. It knows all of its own."""
        known = np.maximum(self._block[:, None, None], self._warps)
        return np.where(np.eye(known.shape[1], dtype=bool), self._clock.now, known)

    def knows(self, times: np.ndarray) -> np.ndarray:
        """Given when something happened in each `[block, warp]`, if ever: which warps come after one of those."""
        known = np.maximum(self._block[:, None, None], self._warps)
        return (times != NEVER) | (times[:, None] <= known).any(axis=2)

    def block_barrier(self, mask: Mask, live: Mask) -> None:
        now = self._clock.now
        if len(mask) == 1:
            self._block, self.settled = np.full(1, now), now
        else:
            self._block = compact(np.where(mask.any(axis=1) | ~live.any(axis=1), now, self._block))
            self.settled = int(self._block.min())
        if self.settled == now:
            self._warps, self._lanes = np.zeros_like(self._warps[:1]), None

    def warp_barrier(self, mask: Mask, members: Value, live: Mask) -> None:
        """The threads of `mask` have each met the lanes that their `members` name."""
        present, alive = lane_bits(mask), lane_bits(live)
        if not members.ndim and not np.count_nonzero((present != 0) & (present & members != alive)):
            own = np.eye(present.shape[1], dtype=bool) & (present != 0)[:, :, None]
            self._warps = compact(np.where(own, self._clock.now, self._warps))
            return
        members = widen(members, self._threads)
        known = np.zeros((1, present.shape[1], WARP, WARP), np.int64) if self._lanes is None else self._lanes
        for team in np.unique(np.where(mask, members, 0)):
            met = by_warp(mask & (members == team))
            pooled = np.where(met[..., None], known, 0).max(axis=2)
            pooled = np.where(int(team) >> _LANES & 1, self._clock.now, pooled)
            known = np.where(met[..., None], pooled[:, :, None], known)
        self._lanes = compact(known)

    def release(self, mask: Mask) -> np.ndarray:
        """All that the warps of `mask` have done or know of, as a time for each `[block, warp]`."""
        taking_part = lane_bits(mask) != 0
        known = np.where(taking_part[:, :, None], self._warps, 0).max(axis=1)
        return np.where(taking_part, self._clock.now, known)

    def acquire(self, mask: Mask, released: np.ndarray) -> None:
        """The warps of `mask` now come after whatever was `released`."""
        taking_part = (lane_bits(mask) != 0)[:, :, None]
        self._warps = compact(np.maximum(self._warps, np.where(taking_part, released[:, None], 0)))

    def fence(self, mask: Mask, first_block: int) -> None:
        for block in np.flatnonzero(np.broadcast_to(mask.any(axis=1), self._blocks)).tolist():
            self._clock.fences.setdefault(first_block + block, []).append(self._clock.now)

    def atomic(self, mask: Mask) -> None:
        self._last_atomic = np.where(mask.any(axis=1), self._clock.now, self._last_atomic)

    def published(self, time: np.ndarray, other_block: np.ndarray, block: np.ndarray) -> np.ndarray:
        """Whether a block of the launch fenced after `time`, and `block` of this batch has used an atomic since.

        That is how locks and "last block finishes the job" hand data over. Which atomic was used is not followed, so
        this errs on the side of finding no race.
        """
        fenced = np.full(len(time), NEVER)
        for writer in np.unique(other_block).tolist():
            fences, chosen = np.array([*self._clock.fences.get(writer, ()), NEVER]), other_block == writer
            fenced[chosen] = fences[np.searchsorted(fences, time[chosen])]
        return fenced < self._last_atomic[block]


def _rows(array: np.ndarray, block: np.ndarray, *indices: np.ndarray) -> np.ndarray:
    return array[(block if len(array) > 1 else 0, *indices)]
