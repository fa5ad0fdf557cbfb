"""cp.async: each thread copies a few bytes from global to shared memory in the background."""

from dataclasses import dataclass

import numpy as np

from attn_numba.sim.ir.lanes import Group, Value
from attn_numba.sim.ir.program import Expression
from attn_numba.sim.ops import alignment, memory
from attn_numba.sim.ptx.access import load
from attn_numba.sim.ptx.operands import TYPES, Negated, Register, reader
from attn_numba.sim.ptx.syntax import Unsupported
from attn_numba.sim.ptx.table import Op, opcode
from attn_numba.sim.report import Fault, Line, sentence
from attn_numba.sim.state.async_ops import Queue, Spots
from attn_numba.sim.state.storage import SharedStorage, active

_REMEDY = (
    "The thread that started the copy must commit it and wait for its group. "
    "Any other thread needs a barrier after that wait as well."
)


@dataclass(frozen=True)
class _Copy:
    storage: SharedStorage
    offset: Value
    width: int
    line: Line

    def spots(self, group: Group) -> Spots:
        blocks, threads = group.members
        return Spots(blocks, threads, active(group, self.offset), self.width)


def _queue(group: Group) -> Queue[_Copy]:
    return group.batch.state("cp.async", lambda batch: Queue())


def _source_size(op: Op, width: int) -> Expression:
    """The bytes to read: all, or as many as a fourth operand says, or none if that is a predicate that holds."""
    last = op.operands[:4][-1]
    if isinstance(last, Negated) or (isinstance(last, Register) and last.bits == 1):
        ignored = op.source(3, "pred")
        return lambda group: ~ignored(group) * np.int32(width)
    return reader(last, TYPES["s32"])


@opcode("cp.async")
def _copy(op: Op) -> None:
    if (op.space(), op.space()) != ("shared", "global"):
        raise Unsupported
    if (width := op.constant(2, "Its size")) not in ((16,) if "cg" in op.modifiers else (4, 8, 16)):
        raise op.refusal(f"It copies 16 bytes, or with .ca also 4 or 8, but not {width}.")
    if isinstance(given := op.operands[:4][-1], int) and given > width:
        raise op.refusal(f"It cannot read {given} bytes for a copy of {width}.")
    target, source, dtype = op.address(0, "shared"), op.address(1, "global"), np.dtype(f"V{width}")
    size = _source_size(op, width)

    def run(group: Group) -> None:
        batch, address = group.batch, source(group)
        data = np.zeros((batch.blocks, batch.threads), dtype)
        for part, count in group.partition(size(group)):
            if not 0 <= count <= width:
                site = batch.place(part.first(), f"asks a copy of {width} bytes to read {count}")
                message = f"{sentence(site.note)}. That must be from 0 to {width}, or what lands is undefined."
                raise Fault("out-of-bounds", message, sites=(site,))
            if count == width:
                np.copyto(data, load(part, address, "global", dtype)[0], where=part.mask)
                continue
            for reading, region, offset in memory.by_region(part, address, "read", "global") if count else ():
                alignment.require_aligned(reading, region, offset, width, "read")
            for byte in range(count):
                value = load(part, address + byte, "global", np.dtype(np.uint8))[0]
                np.copyto(data.view(np.uint8)[:, byte::width], value, where=part.mask)
        for part, region, offset in memory.by_region(group, target(group), "write", "shared"):
            memory.store(part, region, offset, [data])
            if batch.run.sanitizer and isinstance(storage := batch.storage(region), SharedStorage):
                copy = _Copy(storage, offset, width, batch.line)
                async_op = batch.async_ops.start(part, "a copy", "write", _REMEDY)
                batch.async_ops.claim(storage, ("cp.async", width), copy.spots(part), async_op)
                _queue(group).add(part.mask, copy)
                batch.run.costs[batch.line].async_copy_bytes += part.lanes * width
                batch.in_flight.set("cp.async", _queue(group).threads)

    op.b.emit(run)


@opcode("cp.async.commit_group")
def _commit(op: Op) -> None:
    op.b.emit(lambda group: _queue(group).commit(group.mask))


@opcode("cp.async.wait_group", "cp.async.wait_all")
def _wait(op: Op) -> None:
    if op.name.endswith("all"):
        _commit(op)
    latest = op.constant(0, "Its number of groups") if op.operands else 0

    def run(group: Group) -> None:
        batch = group.batch
        for done, copy in _queue(group).wait(group.mask, latest):
            landed = group.only(done)
            assert landed and batch.run.sanitizer
            batch.async_ops.claim(copy.storage, ("cp.async", copy.width), copy.spots(landed), None)
            batch.run.sanitizer.rewrite(landed, copy.storage, copy.offset, copy.width, copy.line)
        batch.in_flight.set("cp.async", _queue(group).threads)

    op.b.emit(run)
