"""What to say about a race: why nothing orders its two accesses, and what would."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from attn_numba.sim.ir.lanes import WARP
from attn_numba.sim.ir.regions import Region
from attn_numba.sim.report import Action, Line, sentence
from attn_numba.sim.state.ordering import Sync, SyncKind

if TYPE_CHECKING:
    from attn_numba.sim.state.batch import Batch

UPDATE = (
    "Both threads read this element and then write it, so one update can be lost. Use an atomic, which does the two "
    "as one step, or give each thread an element of its own."
)


class Party(NamedTuple):
    """One of the two accesses."""

    lane: tuple[int, int]
    action: Action
    time: int
    line: Line


@dataclass(frozen=True)
class Race:
    batch: "Batch"
    region: Region
    first: Party
    second: Party
    together: bool  # the first thread is running the second access's step too
    contested: bool  # that step has several threads write this element
    other_writer: Line | None  # where yet another line had another thread write it

    def advice(self) -> str:
        aliases = f"{' and '.join(self.region.aliases)} lie in the same memory. " if self.region.aliases else ""
        return aliases + (self._overlap() or self._misuse() or self._ordering() + self._second_thought())

    @property
    def may_be_update(self) -> bool:
        """Whether all depends on what the line does next: it has read what it wrote before, under no sort of lock."""
        first, second = self.first, self.second
        return (first.action, second.action, first.line) == ("write", "read", second.line) and not self._through_atomic

    def _overlap(self) -> str | None:
        clock, region = self.batch.run.clock, self.region
        sizes = [clock.ticks[party.time].element_bytes for party in (self.first, self.second)]
        if region.nbytes is not None or sizes[0] == sizes[1] or not set(sizes) <= self.batch.written_as:
            return None
        return (
            f"The first takes these bytes for {sizes[0]}-byte elements and the second for {sizes[1]}-byte ones, so two "
            f"arrays overlap in the dynamic shared memory. {_CARVING} If one is meant to take the other's place, a "
            "barrier must lie between their uses."
        )

    def _misuse(self) -> str | None:
        """A cause that no barrier mends."""
        first, second, ticks = self.first, self.second, self.batch.run.clock.ticks
        if ticks[first.time].scope and ticks[second.time].scope:
            return (
                "An atomic with the scope of a block, such as atomicAdd_block, is atomic only among that block's "
                "threads. Use the plain one, whose scope is the whole GPU."
            )
        if first.line != second.line or (first.action, second.action) not in (("read", "write"), ("write", "write")):
            return None
        if first.action == "read":
            return UPDATE if self.contested else None
        if self._apart:
            return (
                "Blocks run in any order, so either value may be the one that stays. Give each block its own elements."
            )
        if first.time == second.time:
            return (
                "Either value may be the one that stays. Give each thread an element of its own, or let just one write."
            )
        return None

    @property
    def _apart(self) -> bool:
        return self.first.lane[0] != self.second.lane[0]

    def _ordering(self) -> str:
        if self._apart:
            return self._between_blocks()
        if wait := self.batch.run.clock.ticks[self.first.time].awaited_on:
            early = self._last("syncthreads")
            before = f", and the syncthreads on line {early.line.line} comes before that wait" if early else ""
            return (
                f"The copy is sure to have landed only at the wait on line {wait.line}{before}. A thread waits just "
                "for its own copies, so the others need a barrier after the wait: wait first, and syncthreads second."
            )
        if self.batch.run.plan.program.split_barriers and not self.together and not self._in_one_warp:
            return self._between_roles()
        return self._within_block()

    @property
    def _in_one_warp(self) -> bool:
        return self.first.lane[1] // WARP == self.second.lane[1] // WARP

    def _between_blocks(self) -> str:
        handovers, first = self.batch.run.handovers, self.first
        block = self.batch.first_block + first.lane[0]
        if fence := handovers.fence_since(block, first.time, "device"):
            return (
                f"The fence on line {fence.line.line} makes nobody wait. To hand data to another block, the fence must "
                "follow the access and an atomic the fence, with a syncthreads between any two that different threads "
                "do. The other block may go on only once an atomic of its own has seen that one."
            )
        if fence := handovers.fence_since(block, first.time, "block"):
            return (
                f"The fence on line {fence.line.line} has the scope of a block, so it orders nothing for other blocks. "
                "Use threadfence, whose scope is the whole GPU."
            )
        if self._through_atomic:
            return f"Blocks run in any order. {_ATOMIC_ALONE}"
        if "atomic" in (actions := {first.action, self.second.action}):
            remedy = "Set it before the launch" if "write" in actions else "Read the total after the launch"
            return (
                "Blocks run in any order, and no barrier joins them, so the plain access may come before or after "
                f"another block's atomic. {remedy}."
            )
        remedy = (
            "Give each block its own elements" if self._both_write else "Write to an array that no other block reads"
        )
        return (
            "Blocks run in any order, and no barrier joins them: a syncthreads holds only its own block. "
            f"{remedy}, or split the work into two launches."
        )

    def _between_roles(self) -> str:
        first, second = self.batch.who(self.first.lane), self.batch.who(self.second.lane)
        rule = (
            "The side that must come first has to arrive at a barrier after its access, and the other has to wait for "
            "that very phase before its own. Look for a missing wait, a wrong parity, or too early an arrival."
        )
        if not (arrival := self._last("arrive")):
            return f"No arrival and wait lie between the two. {rule}"
        where = f"{sentence(first)} arrives at {arrival.name} on line {arrival.line.line}"
        if arrival.time < self.first.time:
            return f"{where}, which is before its {self.first.action} and so does not cover it. {rule}"
        return f"{where}, after its {self.first.action}, but {second} has not waited for that. {rule}"

    def _within_block(self) -> str:
        fix = f"A {'syncwarp or ' * self._in_one_warp}syncthreads between them would order them."
        if syncwarp := self._since_first("syncwarp"):
            whom = "the lanes of its mask" if self._in_one_warp else "the lanes of one warp, and these are in two"
            return f"The syncwarp on line {syncwarp.line.line} joins only {whom}. {fix}"
        if self._through_atomic:
            return f"{_ATOMIC_ALONE} If that is not the idea: {fix[0].lower()}{fix[1:]}"
        if fence := self._since_first("fence"):
            return f"The fence on line {fence.line.line} is no barrier: it makes nobody wait. {fix}"
        barrier, lines = self._last("syncthreads"), sorted([self.first.line, self.second.line])
        if barrier and lines[0] < barrier.line < lines[1]:
            return (
                f"The syncthreads on line {barrier.line.line} ran before both. Here the access on line "
                f"{self.second.line.line} is the later one, as in a loop's next turn, and no barrier stops a thread "
                f"from getting there early. Another syncthreads, after line {self.first.line.line}, would order them."
            )
        if self._in_one_warp:
            return f"They are in one warp, but its lanes need not move in step, so either may come first. {fix}"
        return f"No barrier lies between the two, so either may come first. {fix}"

    def _second_thought(self) -> str:
        """Another cause that looks the same from here."""
        if self.region.nbytes is None and self.other_writer:
            return (
                f" But line {self.other_writer.line} writes these bytes too. If that is meant to be another array, the "
                f"two overlap, which no barrier mends. {_CARVING}"
            )
        if self.contested and self.first.action == "read":
            return " If each thread writes back what it has read and changed, use an atomic instead."
        return ""

    @property
    def _both_write(self) -> bool:
        return self.first.action == self.second.action == "write"

    @property
    def _through_atomic(self) -> bool:
        """Whether it looks like a hand-over: the second thread has seen an atomic's result since the first access."""
        seen = self.batch.ordering.last("atomic", self.second.lane[0])
        return bool(seen and seen.time > self.first.time and "atomic" not in (self.first.action, self.second.action))

    def _last(self, kind: SyncKind) -> Sync | None:
        return self.batch.ordering.last(kind, *self.first.lane)

    def _since_first(self, kind: SyncKind) -> Sync | None:
        sync = self._last(kind)
        return sync if sync and sync.time >= self.first.time else None


_CARVING = "All dynamic shared arrays start at its first byte, so each must be moved past the bytes of those before it."
_ATOMIC_ALONE = (
    "An atomic orders only its own element. To hand other data over with one, as a lock or a counter does, put a "
    "threadfence between the first access and its thread's atomic."
)
