"""Moving values between registers, types and address spaces."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from attn_numba.sim.ir import floats
from attn_numba.sim.ir.lanes import Group, Value, select
from attn_numba.sim.ir.program import Expression
from attn_numba.sim.ir.regions import SHARED_BASE
from attn_numba.sim.ptx.arithmetic import ROUNDINGS, decoded, encoded, finished, is_float
from attn_numba.sim.ptx.operands import TYPES, Register
from attn_numba.sim.ptx.syntax import Unsupported
from attn_numba.sim.ptx.table import Op, opcode

_TO_WHOLE: dict[str, Callable[..., Value]] = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}


def _with_taint(source: Expression) -> Expression:
    """Copying a register that nobody set is no fault: compilers do it at the top of loops."""

    def read(group: Group) -> Value:
        group.batch.taint = None
        value = source(group)
        return replace(taint, value=value) if (taint := group.batch.taint) else value

    return read


@opcode("mov")
def _move(op: Op) -> None:
    dtype, parts = op.dtype, max(len(op.vector(0)), len(op.vector(1)))
    if parts == 1:
        op.b.assign(op.result, _with_taint(op.sources(1)[0]))
        return
    bits = 8 * dtype.itemsize // parts
    if dtype.kind != "u" or bits < 8:
        raise Unsupported
    if len(op.vector(0)) > 1:
        whole, narrow = op.source(1), TYPES[f"b{bits}"]
        op.produce(lambda group: [(whole(group) >> bits * part).astype(narrow) for part in range(parts)])
        return
    lowest, *others = op.sources(1, f"b{bits}")

    def packed(group: Group) -> Value:
        value = lowest(group).astype(dtype)
        for part, source in enumerate(others, start=1):
            value = value | source(group).astype(dtype) << bits * part
        return value

    op.b.assign(op.result, packed)


@opcode("selp")
def _select(op: Op) -> None:
    chosen, other, condition = _with_taint(op.source(1)), _with_taint(op.source(2)), op.source(3, "pred")

    def run(group: Group) -> Value:
        holds = condition(group)
        if not holds.ndim:
            return chosen(group) if holds else other(group)
        return select(holds, chosen(group), other(group))

    op.b.assign(op.result, run)


@opcode("cvta")
def _convert_address(op: Op) -> None:
    sign, space, source = -1 if op.take("to") else 1, op.space(), op.source(1, f"s{8 * op.dtype.itemsize}")
    op.b.assign(op.result, (lambda group: source(group) + sign * SHARED_BASE) if space == "shared" else source)


def widened(register: Register, dtype: np.dtype) -> Callable[[Value], Value] | None:
    """How a narrow integer fills a wider register, if it has to: by its sign, if it has one."""
    if register.bits <= 8 * dtype.itemsize:
        return None
    wide = np.dtype(f"{'i' if dtype.kind == 'i' else 'u'}{register.bits // 8}")
    return lambda value: (value.view(f"u{value.itemsize}") if dtype.kind == "f" else value).astype(wide)


@opcode("cvt")
def _convert(op: Op) -> None:
    target, source = op.types[0], op.types[1]
    if target.endswith("x2"):
        half = _to_float(op, target[:-2], source)

        def pair(high: Value, low: Value) -> Value:
            return half(high).view(np.uint16).astype(np.uint32) << 16 | half(low).view(np.uint16)

        op.compute(pair, op.source(1), op.source(2))
        return
    convert = _to_float(op, target, source) if is_float(target) else _to_integer(op, TYPES[target], source)
    widen = widened(op.results()[0], TYPES[target])
    op.compute((lambda value: widen(convert(value))) if widen else convert, op.source(1))


def _to_float(op: Op, target: str, source: str) -> Callable[[Value], Value]:
    whole, rounding = op.take(*_TO_WHOLE), op.take(*ROUNDINGS) or "rn"
    dtype = TYPES["f32" if target == "bf16" else target]
    if rounding != "rn" and (target == "bf16" or source in ("s64", "u64")):
        raise Unsupported

    def convert(value: Value) -> Value:
        value = decoded(value, source)
        value = _TO_WHOLE[whole](value) if whole else value
        return value.astype(dtype) if rounding == "rn" else floats.rounded(value.astype(np.float64), dtype, rounding)

    complete = finished(op, target, convert)
    return (lambda value: encoded(complete(value), target)) if target == "bf16" else complete


def _to_integer(op: Op, dtype: np.dtype, source: str) -> Callable[[Value], Value]:
    saturate = op.take("sat")
    if is_float(source):
        op.take("ftz")
        whole = _TO_WHOLE[op.need(*_TO_WHOLE)]
        return lambda value: floats.to_integer(whole(decoded(value, source)), dtype)
    if not saturate:
        return lambda value: value.astype(dtype)
    limits = np.iinfo(dtype), np.iinfo(TYPES[source])
    low, high = max(limit.min for limit in limits), min(limit.max for limit in limits)
    return lambda value: np.clip(value, low, high).astype(dtype)
