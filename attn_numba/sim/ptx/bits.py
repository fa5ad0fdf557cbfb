"""Logic, shifts and the other instructions that treat a register as bits."""

import operator
from collections.abc import Callable

import numpy as np

from attn_numba.sim.ir.lanes import Group, Value
from attn_numba.sim.ir.program import Expression
from attn_numba.sim.ptx.syntax import Unsupported
from attn_numba.sim.ptx.table import Op, opcode

_LOGIC: dict[str, Callable[..., Value]] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.invert,
    "cnot": lambda a: (a == 0).astype(a.dtype),
}


def _assign(op: Op, function: Callable[..., Value], *sources: Expression) -> None:
    """Unlike `Op.compute` this drops a taint: compilers do pack unset bits that they then mask away."""
    op.b.assign(op.result, lambda group: function(*[source(group) for source in sources]))


@opcode(*_LOGIC)
def _logic(op: Op) -> None:
    _assign(op, _LOGIC[op.name], *map(op.source, range(1, len(op.operands))))


@opcode("shl", "shr")
def _shift(op: Op) -> None:
    shift, dtype = (operator.lshift if op.name == "shl" else operator.rshift), op.dtype
    if isinstance(amount := op.operands[2], int):
        fixed = dtype.type(min(amount % 2**32, 64))
        _assign(op, lambda a: shift(a, fixed), op.source(1))
    else:
        _assign(op, lambda a, n: shift(a, np.minimum(n, 64).astype(dtype)), op.source(1), op.source(2, "u32"))


@opcode("shf")
def _funnel_shift(op: Op) -> None:
    left, clamp = op.need("l", "r") == "l", op.need("clamp", "wrap") == "clamp"

    def shifted(low: Value, high: Value, amount: Value) -> Value:
        both, amount = high.astype(np.uint64) << 32 | low, np.minimum(amount, 32) if clamp else amount & 31
        return (both << amount >> 32 if left else both >> amount).astype(np.uint32)

    _assign(op, shifted, op.source(1), op.source(2), op.source(3))


@opcode("lop3")
def _truth_table(op: Op) -> None:
    table = op.operands[4]
    if not isinstance(table, int) or len(op.results()) > 1:
        raise Unsupported

    def looked_up(a: Value, b: Value, c: Value) -> Value:
        result = np.uint32(0)
        for row in range(8):
            if table >> row & 1:
                result = result | (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
        return result

    _assign(op, looked_up, op.source(1), op.source(2), op.source(3))


@opcode("prmt")
def _permute_bytes(op: Op) -> None:
    def permuted(low: Value, high: Value, selector: Value) -> Value:
        both, result = high.astype(np.uint64) << 32 | low, np.uint32(0)
        for place in range(4):
            choice = selector >> 4 * place & 15
            byte = (both >> 8 * (choice & 7) & 0xFF).astype(np.uint32)
            result = result | np.where(choice & 8, (byte >> 7) * 0xFF, byte)[()] << 8 * place
        return result

    _assign(op, permuted, op.source(1), op.source(2), op.source(3))


def _length(value: Value) -> Value:
    """The number of bits up to and including the highest that is set."""
    for shift in (1, 2, 4, 8, 16, 32):
        value = value | value >> shift
    return np.bitwise_count(value).astype(np.uint32)


@opcode("popc", "clz")
def _count(op: Op) -> None:
    bits = 8 * op.dtype.itemsize
    _assign(op, lambda a: bits - _length(a) if op.name == "clz" else np.bitwise_count(a).astype("u4"), op.source(1))


@opcode("bfind")
def _highest_bit(op: Op) -> None:
    bits, as_shift = 8 * op.dtype.itemsize, op.take("shiftamt")

    def position(a: Value) -> Value:
        length = _length(np.where(a < 0, ~a, a))
        return np.where(length == 0, ~np.uint32(0), bits - length if as_shift else length - 1)[()]

    _assign(op, position, op.source(1))


@opcode("brev")
def _reverse(op: Op) -> None:
    bits = 8 * op.dtype.itemsize
    _assign(op, lambda a: sum((a >> bit & 1) << bits - 1 - bit for bit in range(bits)), op.source(1))


def _byte(op: Op, index: int) -> Expression:
    source = op.source(index, "u32")

    def read(group: Group) -> Value:
        return (source(group) & 0xFF).astype(op.dtype)

    return read


@opcode("bfe")
def _extract_field(op: Op) -> None:
    bits = 8 * op.dtype.itemsize

    def field(a: Value, start: Value, length: Value) -> Value:
        spare = bits - np.minimum(length, bits)
        return a >> start << spare >> spare

    _assign(op, field, op.source(1), _byte(op, 2), _byte(op, 3))


@opcode("bmsk")
def _bit_mask(op: Op) -> None:
    clamp = op.need("clamp", "wrap") == "clamp"

    def mask(start: Value, length: Value) -> Value:
        start, length = (np.minimum(amount, 32) if clamp else amount & 31 for amount in (start, length))
        return ((np.uint64(1) << length) - 1 << start).astype(np.uint32)

    _assign(op, mask, op.source(1), op.source(2))


@opcode("dp4a")
def _dot_of_bytes(op: Op) -> None:
    def dot(a: Value, b: Value, total: Value) -> Value:
        for shift in (24, 16, 8, 0):
            total = total + (a << shift >> 24).astype(np.int32) * (b << shift >> 24).astype(np.int32)
        return total

    _assign(op, dot, op.source(1, op.types[0]), op.source(2, op.types[1]), op.source(3, "s32"))


@opcode("bfi")
def _insert_field(op: Op) -> None:
    def inserted(field: Value, into: Value, start: Value, length: Value) -> Value:
        mask = (op.dtype.type(1) << length) - 1 << start
        return into & ~mask | field << start & mask

    _assign(op, inserted, op.source(1), op.source(2), _byte(op, 3), _byte(op, 4))
