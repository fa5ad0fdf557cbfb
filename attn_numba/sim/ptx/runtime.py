"""The functions that the driver supplies: printf and assert."""

import re

import numpy as np

from attn_numba.sim.ir.lanes import Group, Value, at
from attn_numba.sim.ir.regions import Region
from attn_numba.sim.ops import memory
from attn_numba.sim.ptx.operands import Name
from attn_numba.sim.ptx.syntax import Unsupported
from attn_numba.sim.ptx.table import Op, opcode
from attn_numba.sim.report import Fault, sentence

_CONVERSION = re.compile(r"%([-+ #0]*[\d*]*(?:\.[\d*]*)?)(hh?|ll?|z)?([diouxXcsfFeEgGp%])")
_POINTER = np.dtype(np.int64)


@opcode("call")
def _call(op: Op) -> None:
    name = op.operands[0].text if isinstance(op.operands[0], Name) else ""
    arguments = [argument for argument in op.vector(1) if isinstance(argument, Region)]
    if name not in ("vprintf", "__assertfail"):
        raise Unsupported(f"a call to {name}")

    def pointers(group: Group) -> list[Value]:
        return [group.batch.storage(region).read(np.int64(0), _POINTER) for region in arguments[:2]]

    def printf(group: Group) -> None:
        template, values = pointers(group)
        group.batch.effort += group.lanes
        for block, thread in zip(*group.members, strict=True):
            lane = int(block), int(thread)
            group.batch.print(_formatted(group, lane, _string(group, at(template, lane)), at(values, lane)))

    def fail(group: Group) -> None:
        condition = _string(group, at(pointers(group)[0], group.first()))
        site = group.batch.place(group.first(), f"fails assert({condition})")
        raise Fault("assertion", f"{sentence(site.note)}.", sites=(site,))

    op.b.emit(printf if name == "vprintf" else fail)


@opcode("trap")
def _trap(op: Op) -> None:
    def stop(group: Group) -> None:
        site = group.batch.place(group.first(), "stops the kernel here, with a trap")
        raise Fault("assertion", f"{sentence(site.note)}.", sites=(site,))

    op.b.emit(stop)


def _string(group: Group, address: Value) -> str:
    _, region, offset = next(memory.by_region(group, address, "read"))
    if region.data is None:
        raise Fault("unsupported", "The simulator prints only strings that are in global or constant memory.")
    return region.data[offset:].tobytes().partition(b"\0")[0].decode(errors="replace")


def _formatted(group: Group, lane: tuple[int, int], template: str, address: Value) -> str:
    def next_value(dtype: np.dtype) -> Value:
        nonlocal address
        address += -address % dtype.itemsize
        _, region, offset = next(memory.by_region(group, address, "read"))
        address += dtype.itemsize
        return at(memory.reachable(group, region, offset, dtype.itemsize, "read").read(offset, dtype), lane)

    def converted(found: re.Match[str]) -> str:
        flags, size, letter = found.groups("")
        if letter == "%":
            return letter
        wide = size in ("l", "ll", "z") or letter in "sp"
        flags = re.sub(r"\*", lambda _: str(next_value(np.dtype(np.int32))), flags)
        value = next_value(np.dtype("f8" if letter in "fFeEgG" else f"{'i' if letter in 'dis' else 'u'}{4 + 4 * wide}"))
        if letter == "p":
            return hex(value)
        return f"%{flags}{letter}" % (_string(group, value) if letter == "s" else value.item())

    return _CONVERSION.sub(converted, template)
