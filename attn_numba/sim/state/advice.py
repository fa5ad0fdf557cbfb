"""What to say about a race: why nothing orders its two accesses, and what would."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from attn_numba.sim.ir.lanes import WARP
from attn_numba.sim.ir.regions import Region
from attn_numba.sim.report import Action, Fault, Line, sentence
from attn_numba.sim.state.ordering import Sync, SyncKind
from attn_numba.sim.state.shadow import Conflict, Shadow, Touch

if TYPE_CHECKING:
    from attn_numba.sim.state.batch import Batch

_UPDATE = (
    "Both threads read this element and then write it, so one update can be lost. Use an atomic, which does the two "
    "as one step, or give each thread an element of its own."
)
_SAME_IN_EVERY_BLOCK = " If each block should have elements of its own, the index needs blockIdx."
_CARVING = (
    "Dynamic shared memory is one run of bytes, and each array in it must begin where the one before ends: at its "
    "length times the size of its element."
)
_ATOMIC_ALONE = (
    "An atomic orders only its own element. To hand other data over with one, as a lock or a counter does, put a "
    "threadfence between the first access and its thread's atomic."
)


class _Party(NamedTuple):
    lane: tuple[int, int]
    action: Action
    time: int
    line: Line


class Race:
    """The running access, and an earlier one that nothing orders before it."""

    def __init__(
        self, batch: "Batch", region: Region, shadow: Shadow, touch: Touch, action: Action, conflict: Conflict
    ) -> None:
        self._batch, self._ticks, self.region = batch, batch.run.clock.ticks, region
        entry, (block, thread) = conflict.entry, conflict.lane
        self.first = first = _Party(conflict.lane, conflict.action, conflict.time, self._ticks[conflict.time].line)
        self.second = second = _Party(touch.lane(entry), action, batch.run.clock.now, batch.line)
        self.offset = shadow.offset(touch, entry)
        self._element = region.element(self.offset, shadow.cell_bytes)

        self._actions = first.action, second.action
        self._in_one_block = block == second.lane[0]
        self._in_one_warp = self._in_one_block and thread // WARP == second.lane[1] // WARP
        self._on_one_line = first.line == second.line
        by_first, on_element = (touch.blocks == block) & (touch.threads == thread), touch.cells == touch.cells[entry]
        self._in_step = bool(by_first.any())  # both run this very access
        self._both_on_element = bool((by_first & on_element).any())
        ours, theirs = (touch.cells[touch.blocks == party.lane[0]] for party in (first, second))
        self._blocks_repeat = not self._in_one_block and len(set(ours)) > 1 and np.array_equal(ours, theirs)
        time, writer = (int(each[entry]) for each in shadow.last_writes(touch))
        self._overwrites = self._ticks[time].line if time and action == "write" and writer != second.lane[1] else None
        self._many_write = action == "write" and (self._overwrites == second.line or np.count_nonzero(on_element) > 1)
        seen = batch.ordering.last("atomic", second.lane[0])
        self._through_atomic = bool(seen and seen.time > first.time and "atomic" not in self._actions)

    @property
    def may_be_update(self) -> bool:
        """Whether all depends on what the line does next: it reads what it wrote before, under no sort of lock."""
        return self._actions == ("write", "read") and self._on_one_line and not self._through_atomic

    def fault(self, *, is_update: bool = False) -> Fault:
        first, second = (self._batch.site(p.lane, p.action, self._element, p.line) for p in (self.first, self.second))
        aliases = f" {' and '.join(self.region.aliases)} lie in the same memory." if self.region.aliases else ""
        advice = _UPDATE if is_update else self._overlap() or self._misuse() or self._ordering() + self._lookalike()
        message = (
            f"In {self.region.space} memory, {first.note} on {self._name(self.first.line)}, and {second.note} on "
            f"{self._name(self.second.line)}.{aliases} {advice}"
        )
        return Fault("race", message, self.second.line, (first, second))

    # Causes that no barrier mends

    def _overlap(self) -> str | None:
        if self.region.nbytes is not None:
            return None
        sizes = [self._ticks[party.time].element_bytes for party in (self.first, self.second)]
        reuse = "If one is meant to take the other's place, a barrier must lie between their uses."
        if sizes[0] != sizes[1] and set(sizes) <= self._batch.written_as:
            return (
                f"The first takes these bytes for {sizes[0]}-byte elements and the second for {sizes[1]}-byte ones, so "
                f"two arrays overlap. {_CARVING} {reuse}"
            )
        if self._actions == ("write", "write") and self.first.line != self.second.line and all(sizes):
            return f"If these lines are meant to fill two arrays, the two arrays overlap. {_CARVING} {reuse}"
        return None

    def _misuse(self) -> str | None:
        if self._ticks[self.first.time].scope and self._ticks[self.second.time].scope:
            return (
                "An atomic with the scope of a block, such as atomicAdd_block, is atomic only among that block's "
                "threads. Use the plain one, whose scope is the whole GPU."
            )
        if self._actions == ("read", "write") and (self._both_on_element or (self._many_write and self._on_one_line)):
            if self._in_one_block and not self._on_one_line:
                return f"{_UPDATE} If the write makes no use of the read, a barrier between the two is enough."
            return _UPDATE + (_SAME_IN_EVERY_BLOCK if self._blocks_repeat else "")
        if not self._on_one_line:
            return None
        if self._actions == ("write", "write") and self.first.time == self.second.time and self._in_one_block:
            return "Either value may be the one that stays. Give each thread its own element, or let just one write."
        return None

    def _lookalike(self) -> str:
        """Another cause that the two accesses alone cannot rule out."""
        if self.region.nbytes is None and self._overwrites not in (None, self.first.line, self.second.line):
            assert self._overwrites
            return (
                f" However, {self._name(self._overwrites)} writes these bytes too. If that is meant to be another "
                f"array, the two arrays overlap, which no barrier mends. {_CARVING}"
            )
        if self._many_write and self.first.action == "read":
            return " If each thread writes back what it has read and changed, use an atomic instead."
        return ""

    # What is missing between the two

    def _ordering(self) -> str:
        if not self._in_one_block:
            return self._between_blocks()
        if wait := self._ticks[self.first.time].awaited_on:
            early = self._last("syncthreads")
            before = f", and the syncthreads on {self._name(early.line)} comes before that wait" if early else ""
            return (
                f"The copy is sure to have landed only at the wait on {self._name(wait)}{before}. A thread waits just "
                "for its own copies, so the others need a barrier after the wait: wait first, and syncthreads second."
            )
        if self._batch.run.plan.program.split_barriers and not (self._in_step or self._in_one_warp):
            return self._between_roles()
        return self._within_block()

    def _between_blocks(self) -> str:
        handovers, block = self._batch.run.handovers, self._batch.first_block + self.first.lane[0]
        if fence := handovers.fence_since(block, self.first.time, "device"):
            return (
                f"The fence on {self._name(fence.line)} makes nobody wait. To hand data to another block, the fence "
                "must follow the access and an atomic the fence, with a syncthreads between any two that different "
                "threads do. The other block may go on only once an atomic of its own has seen that one."
            )
        if fence := handovers.fence_since(block, self.first.time, "block"):
            return (
                f"The fence on {self._name(fence.line)} has the scope of a block, so it orders nothing for other "
                "blocks. Use threadfence, whose scope is the whole GPU."
            )
        if self._through_atomic:
            return f"Blocks run in any order. {_ATOMIC_ALONE}"
        if self._actions == ("write", "write"):
            return "Blocks run in any order, so either value may be the one that stays. Give each its own elements."
        if self._actions == ("atomic", "write"):
            return (
                "Blocks run in any order, and a plain write takes no turn among their atomics. To release a lock or "
                "raise a flag, use an atomic exchange. Set a counter before the launch, or let its last user reset it."
            )
        if "atomic" not in self._actions:
            remedy = "Write to an array that no other block reads, or split the work into two launches"
        else:
            remedy = "Set it before the launch" if "write" in self._actions else "Read the total after the launch"
        return f"Blocks run in any order, and no barrier joins them: a syncthreads holds only its own block. {remedy}."

    def _between_roles(self) -> str:
        rule = (
            "The side that must come first has to arrive at a barrier after its access, and the other has to wait for "
            "that very phase before its own. Look for a missing wait, a wrong parity, or too early an arrival."
        )
        if not (arrival := self._last("arrive")):
            return f"No arrival and wait lie between the two. {rule}"
        first, second = (self._batch.who(party.lane) for party in (self.first, self.second))
        arrives = f"{sentence(first)} arrives at {arrival.name} on {self._name(arrival.line)}"
        if arrival.time < self.first.time:
            return f"{arrives}, which is before its {self.first.action} and so does not cover it. {rule}"
        return f"{arrives}, after its {self.first.action}, but {second} has not waited for that. {rule}"

    def _within_block(self) -> str:
        barrier = "syncwarp or syncthreads" if self._in_one_warp else "syncthreads"
        fix = f"A {barrier} between them would order them."
        if self._on_one_line and self._actions == ("read", "write") and self._in_step:
            fix += " So split the line: read into a variable, wait at the barrier, and only then write."
        if syncwarp := self._since_first("syncwarp"):
            whom = "the lanes of its mask" if self._in_one_warp else "the lanes of one warp, and these are in two"
            return f"The syncwarp on {self._name(syncwarp.line)} joins only {whom}. {fix}"
        if self._through_atomic:
            return f"No barrier lies between the two. {fix} {_ATOMIC_ALONE}"
        if fence := self._since_first("fence"):
            return f"The fence on {self._name(fence.line)} is no barrier: it makes nobody wait. {fix}"
        if (last := self._last("syncthreads")) and self.second.line < last.line < self.first.line:
            return (
                f"The syncthreads on {self._name(last.line)} ran before both: the access on "
                f"{self._name(self.second.line)} is the later one, as in a loop's next turn, and nothing stops a "
                f"thread from getting there early. Another syncthreads, after {self._name(self.first.line)}, would."
            )
        if self._in_one_warp:
            return f"They are in one warp, but its lanes need not move in step, so either may come first. {fix}"
        return f"No barrier lies between the two, so either may come first. {fix}"

    def _last(self, kind: SyncKind) -> Sync | None:
        return self._batch.ordering.last(kind, *self.first.lane)

    def _since_first(self, kind: SyncKind) -> Sync | None:
        sync = self._last(kind)
        return sync if sync and sync.time >= self.first.time else None

    def _name(self, line: Line) -> str:
        """With its file, if there are several. A notebook's cell has only a number for a name."""
        path = Path(line.file)
        alone = line.file == self.first.line.file == self.second.line.file
        return f"line {line.line}" if alone or path.stem.isdigit() else f"line {line.line} of {path.name}"
