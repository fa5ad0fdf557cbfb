"""Loads, stores, atomics and fences."""

from collections.abc import Callable, Sequence

import numpy as np

from attn_numba.sim.ir.lanes import Group, Value, select
from attn_numba.sim.ir.regions import Region
from attn_numba.sim.ops import atomics, memory, sync
from attn_numba.sim.ptx.conversion import widened
from attn_numba.sim.ptx.operands import SINK, Address, Parameter
from attn_numba.sim.ptx.syntax import Unsupported
from attn_numba.sim.ptx.table import Op, escape, opcode
from attn_numba.sim.state.handover import Strong

_ORDERINGS = ("relaxed", "acquire", "release", "acq_rel")


def load(
    group: Group, address: Value, space: str | None, dtype: np.dtype, count: int = 1, *, strong: Strong | None = None
) -> list[Value]:
    """Read from generic addresses, which must lie in `space` if that is given."""
    values: list[Value] = [None] * count
    for part, region, offset in memory.by_region(group, address, "read", space):
        loaded = memory.load(part, region, offset, dtype, count, strong=strong)
        values = [select(part.mask, new, old) for new, old in zip(loaded, values, strict=True)]
    return values


def store(
    group: Group, address: Value, space: str | None, values: Sequence[Value], *, strong: Strong | None = None
) -> None:
    for part, region, offset in memory.by_region(group, address, "write", space):
        memory.store(part, region, offset, values, strong=strong)


@opcode("ld", "ldu")
def _load(op: Op) -> None:
    space, dtype, count = op.space(), op.dtype, len(op.results())
    op.take("v2", "v4", "v8")
    strong = Strong(op.scope) if op.take("volatile", *_ORDERINGS) else None
    read = _parameter(op.operands[1], dtype, count) if space == "param" else None
    if read is None:
        address, space = op.address(1, space), None if space == "param" else space

        def read(group: Group) -> list[Value]:
            group.batch.polls += bool(strong)
            return load(group, address(group), space, dtype, count, strong=strong)

    widen = widened(max(op.results(), key=lambda register: register.bits), dtype)
    op.produce((lambda group: [widen(value) for value in read(group)]) if widen else read)


def _parameter(operand: object, dtype: np.dtype, count: int) -> Callable[[Group], list[Value]] | None:
    """Read a parameter by its name. Nothing is checked, since a struct's padding is copied along with it."""
    match operand:
        case Address(Parameter(number), offset):
            end = offset + count * dtype.itemsize
            return lambda group: list(group.batch.arguments[number][offset:end].view(dtype))
        case Address(Region() as region, offset):
            places = [np.int64(offset + element * dtype.itemsize) for element in range(count)]
            return lambda group: [group.batch.storage(region).read(place, dtype) for place in places]
    return None


@opcode("st")
def _store(op: Op) -> None:
    space = op.space()
    op.take("v2", "v4", "v8")
    if (ordering := op.take("volatile", *_ORDERINGS)) == "release":
        sync.fence(op.b, op.scope)
    strong = Strong(op.scope, acquires=False) if ordering else None
    address, sources = op.address(0, space), op.sources(1)
    private = space in ("param", "local")

    def run(group: Group) -> None:
        values = [source(group) for source in sources] if private else escape(group, sources)
        # After a fence a volatile store raises a flag. With none, it is data that the author hopes will arrive in time.
        plain = ordering == "volatile" and not group.batch.run.handovers.has_fenced(group)
        store(group, address(group), "local" if private else space, values, strong=None if plain else strong)

    op.b.emit(run)


@opcode("atom", "red")
def _atomic(op: Op) -> None:
    space, operation, first = op.space(), op.need(*atomics.OPERATIONS), int(op.name == "atom")
    op.take("noftz")
    if op.take(*_ORDERINGS) in ("release", "acq_rel"):
        sync.fence(op.b, op.scope)
    strong = Strong(op.scope, acquires=bool(first) and op.operands[0] != SINK)
    if not first and (space, operation, op.types[-1]) == ("global", "add", "f32"):
        _add_floats(op, strong._replace(signals=False))
        return
    if op.types[-1] in ("bf16", "bf16x2", "f16x2"):
        if operation != "add":
            raise Unsupported
        operation = f"add.{op.types[-1]}"
    address, sources = op.address(first, space), [op.source(i) for i in range(first + 1, len(op.operands))]

    def run(group: Group) -> Value:
        operands, old = escape(group, sources), None
        for part, region, offset in memory.by_region(group, address(group), "atomic", space):
            old = select(part.mask, memory.atomic(part, region, offset, operation, operands, strong), old)
        return old

    if first:
        op.b.assign(op.result, run)
    else:
        op.b.emit(run)


def _add_floats(op: Op, strong: Strong) -> None:
    address, sources = op.address(0, "global"), op.sources(1)
    if len(sources) != int((op.take("v2", "v4") or "v1")[1]):
        raise Unsupported

    def run(group: Group) -> None:
        values = escape(group, sources)
        for part, region, offset in memory.by_region(group, address(group), "atomic", "global"):
            memory.accumulate(part, region, offset, values, strong)

    op.b.emit(run)


@opcode("membar", "fence")
def _fence(op: Op) -> None:
    if op.take("gl", "sc", *_ORDERINGS) != "acquire":
        sync.fence(op.b, op.scope)


@opcode("fence.proxy.async", "fence.mbarrier_init")
def _proxy_fence(op: Op) -> None:
    only_mbarriers, space = op.name.endswith("init"), op.space()
    op.left.clear()

    def run(group: Group) -> None:
        if not (sanitizer := group.batch.run.sanitizer):
            return
        if space != "global":
            group.batch.proxy_fences.fence(group, only_mbarriers=only_mbarriers)
        if space != "shared" and not only_mbarriers:
            sanitizer.global_fences.fence(group)

    op.b.emit(run)


@opcode("fence.proxy.tensormap::generic.acquire")
def _acquire_map(op: Op) -> None:
    op.take("cluster")
    address = op.address(0, None)

    def run(group: Group) -> None:
        for part, each in group.partition(address(group)) if group.batch.run.sanitizer else ():
            group.batch.proxy_fences.acquire(part, int(each))

    op.b.emit(run)


@opcode("fence.proxy", "prefetch", "prefetchu", "nanosleep", "griddepcontrol")
def _no_effect(op: Op) -> None:
    """These concern caches, time and kernels that overlap, none of which the simulator has."""
    op.left.clear()
