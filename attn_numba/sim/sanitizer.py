"""Finds races and reads of memory that nobody wrote, from the accesses alone and never from the results.

Neither ends a launch. The first is kept and the checks then stop, since what follows is mostly its effects.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from attn_numba.sim.lanes import WARP, Group, Value, at
from attn_numba.sim.regions import Region
from attn_numba.sim.report import Action, Fault, Finding, Site, sentence
from attn_numba.sim.shadow import Conflict, Shadow, Touch, Written
from attn_numba.sim.storage import GlobalStorage, LocalStorage, SharedStorage, Storage, active

if TYPE_CHECKING:
    from attn_numba.sim.batch import Batch

_RACES_WITH: dict[Action, tuple[Action, ...]] = {
    "read": ("write", "atomic"),
    "write": ("read", "write", "atomic"),
    "atomic": ("write", "read"),
}


class ReadsWereNeeded(Exception):
    """A global array was written after reads of it had gone unnoted. The launch starts again, noting them."""

    def __init__(self, region: Region) -> None:
        self.region = region


class Sanitizer:
    """Most global arrays are only read or only written, so reads are noted just for those in `read_and_written`."""

    def __init__(self, read_and_written: set[Region]) -> None:
        self.finding: Finding | None = None
        self._read_and_written = read_and_written
        self._only_read: set[Region] = set()
        self._global: dict[Region, Shadow] = {}
        self._unwritten: tuple[Storage, int] | None = None  # where and when `finding` was an uninitialised read

    def access(
        self, group: Group, storage: Storage, offset: Value, width: int, action: Action, values: Sequence[Value]
    ) -> None:
        # An uninitialised read is really a race if the write is on its way, so that one region is still watched.
        if self.finding and not (self._unwritten and self._unwritten[0] is storage):
            return
        if isinstance(storage, LocalStorage):
            self._local(group, storage, offset, width, action)
        elif shadow := self._shadow(group.batch, storage, action):
            self._shared_or_global(group, storage, shadow, offset, width, action, values)

    def forget(self, group: Group, storage: Storage) -> None:
        assert isinstance(storage, LocalStorage)
        _written(group.batch, storage).forget(group)

    def _shadow(self, batch: "Batch", storage: GlobalStorage | SharedStorage, action: Action) -> Shadow | None:
        region = storage.region
        if isinstance(storage, SharedStorage):
            return batch.state(("shadow", region), lambda _: Shadow(storage))
        if region not in self._global:
            if action == "read" and region not in self._read_and_written:
                self._only_read.add(region)
                return None
            if region in self._only_read:
                raise ReadsWereNeeded(region)
            self._global[region] = Shadow(storage)
        return self._global[region]

    def _shared_or_global(
        self,
        group: Group,
        storage: GlobalStorage | SharedStorage,
        shadow: Shadow,
        offset: Value,
        width: int,
        action: Action,
        values: Sequence[Value],
    ) -> None:
        batch = group.batch
        time = batch.run.clock.tick(batch.line)
        touch = shadow.touch(group, offset, width, time)

        def repeats_last_write() -> np.ndarray:
            """Threads that store the same value from the same line, as when raising a flag, do no harm."""
            times, which = np.unique(shadow.last_write_times(touch), return_inverse=True)
            same_line = np.array([batch.run.clock.lines[time] == batch.line for time in times])[which]
            stored = [storage.read(offset + i * value.itemsize, value.dtype) for i, value in enumerate(values)]
            same = _bytes(group, values) == _bytes(group, stored)
            return same_line & same.reshape(-1, len(touch.cells), shadow.cell_bytes).all(axis=(0, 2))

        for earlier in _RACES_WITH[action]:
            excused = repeats_last_write if earlier == action == "write" else None
            if conflict := shadow.conflict(batch, touch, earlier, excused):
                self._race(batch, storage, shadow, touch, action, conflict)
                return
        if shadow.shared and not values and not self.finding and (entry := shadow.unwritten(touch)) is not None:
            self._uninitialised(batch, storage, _site(batch, storage, shadow, touch, entry, action))
            self._unwritten = storage, time

        if action == "read":
            shadow.read(batch, touch, time)
        elif action == "atomic":
            batch.ordering.atomic(group.mask)
            shadow.atomic(batch, touch, time)
        elif (last := shadow.write(touch, time)) is not None:
            written = _bytes(group, values).reshape(-1, len(last), shadow.cell_bytes)
            clash = (written != written[:, last]).any(axis=(0, 2))
            if clash.any():
                first = int(np.argmax(clash))
                conflict = Conflict(int(last[first]), "write", time, _lane(touch, first))
                self._race(batch, storage, shadow, touch, action, conflict)

    def _local(self, group: Group, storage: LocalStorage, offset: Value, width: int, action: Action) -> None:
        written = _written(group.batch, storage)
        if action == "write":
            written.mark(group, offset, width)
        elif (missing := written.missing(offset, width)) is not None and group.any(missing):
            lane = group.first(missing)
            site = group.batch.site(lane, action, storage.region.element(int(at(offset, lane)), width))
            self._uninitialised(group.batch, storage, site)

    def _uninitialised(self, batch: "Batch", storage: Storage, site: Site) -> None:
        nobody = "it has not written" if storage.region.space == "local" else "no thread of its block has written"
        message = (
            f"{sentence(site.note)}, which {nobody}. {storage.region.space.capitalize()} memory does not start as "
            "zeros: it holds whatever was left there."
        )
        self.finding = Fault("uninitialised-read", message, sites=(site,)).finding(batch.line)

    def _race(
        self, batch: "Batch", storage: Storage, shadow: Shadow, touch: Touch, action: Action, conflict: Conflict
    ) -> None:
        earlier_line = batch.run.clock.lines[conflict.time]
        unwritten, self._unwritten = self._unwritten, None
        if unwritten and (conflict.action == "write" or earlier_line != batch.run.clock.lines[unwritten[1]]):
            return
        second = _site(batch, storage, shadow, touch, conflict.entry, action)
        first = batch.site(conflict.lane, conflict.action, second.element or "", earlier_line)
        lanes = conflict.lane, _lane(touch, conflict.entry)
        message = (
            f"In {storage.region.space} memory, {first.note} on line {first.line}, and {second.note} on line "
            f"{second.line}. {_remedy(*lanes, {conflict.action, action}, earlier_line == batch.line)}"
        )
        self.finding = Fault("race", message, sites=(first, second)).finding(batch.line)


def _remedy(first: tuple[int, int], second: tuple[int, int], actions: set[Action], same_line: bool) -> str:
    if first[0] != second[0]:
        return (
            "Blocks run in any order and no barrier joins them, so either may come first. "
            "Give each block elements of its own, or use an atomic."
        )
    if actions == {"write"} and same_line:
        return "Either value may be the one that stays. Give each thread an element of its own, or let just one write."
    if first[1] // WARP != second[1] // WARP:
        fix = "No barrier lies between the two, so either may come first. A syncthreads between them would order them."
    else:
        fix = (
            "They are in one warp, but its lanes need not move in step, so either may come first. "
            "A syncwarp or syncthreads between them would order them."
        )
    return f"{fix} If many threads are updating one element, use an atomic instead." if same_line else fix


def _lane(touch: Touch, entry: int) -> tuple[int, int]:
    return int(touch.blocks[entry]), int(touch.threads[entry])


def _site(batch: "Batch", storage: Storage, shadow: Shadow, touch: Touch, entry: int, action: Action) -> Site:
    offset = int(touch.cells[entry]) % shadow.row_cells * shadow.cell_bytes
    return batch.site(_lane(touch, entry), action, storage.region.element(offset, shadow.cell_bytes))


def _bytes(group: Group, values: Sequence[Value]) -> np.ndarray:
    """All that the group stores, in order of block and thread."""
    return np.stack([active(group, value) for value in values], axis=1).view(np.uint8)


def _written(batch: "Batch", storage: LocalStorage) -> Written:
    return batch.state(("written", storage.region), lambda _: Written(storage.nbytes, batch.blocks, batch.threads))
