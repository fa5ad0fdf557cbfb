"""What an instruction's operands can be, and how a running step reads them.

A register holds whatever NumPy type last wrote it, and a reader takes the bits as the type that it wants.
"""

import re
import struct
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from attn_numba.sim.ir.lanes import WARP, Group, Tainted, Value
from attn_numba.sim.ir.program import Expression
from attn_numba.sim.ir.regions import SHARED_BASE, Region
from attn_numba.sim.ptx.syntax import Unsupported

TYPES = {
    "pred": np.dtype(bool),
    **{f"{kind}{bits}": np.dtype(f"u{bits // 8}") for kind in "bu" for bits in (8, 16, 32, 64)},
    **{f"s{bits}": np.dtype(f"i{bits // 8}") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"f{bits // 8}") for bits in (16, 32, 64)},
    "bf16": np.dtype(np.uint16),
    "f16x2": np.dtype(np.uint32),
    "bf16x2": np.dtype(np.uint32),
}


@dataclass(frozen=True, slots=True)
class Register:
    key: Hashable
    bits: int


@dataclass(frozen=True, slots=True)
class Computed:
    """A value that needs no register: a special register, or the argument of a wrapper."""

    expression: Expression
    bits: int = 32


@dataclass(frozen=True, slots=True)
class Parameter:
    """A kernel's parameter. `region` makes it addressable, which few kernels need."""

    number: int
    region: Callable[[], Region]


@dataclass(frozen=True, slots=True)
class Negated:
    predicate: "Operand"


@dataclass(frozen=True, slots=True)
class Address:
    base: "Operand"
    offset: int = 0
    coordinates: tuple["Operand", ...] = ()  # within a tensor


@dataclass(frozen=True, slots=True)
class Name:
    """A label, a function, or something that the simulator does not know."""

    text: str


Literal: TypeAlias = int | float | np.generic
Operand: TypeAlias = "Register | Computed | Parameter | Negated | Address | Name | Region | Literal | Vector"
Vector: TypeAlias = "tuple[Operand, ...]"

SINK = Register("_", 0)


def _lane_mask(compare: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Expression:
    lanes = np.arange(WARP)
    masks = (compare(lanes, lanes[:, None]) @ (1 << lanes)).astype(np.uint32)
    return lambda group: masks[group.batch.lane_index]


def _axis(attribute: str, axis: int) -> Expression:
    return lambda group: getattr(group.batch, attribute)[axis]


_GEOMETRY = {"tid": "thread_index", "ntid": "block_dim", "ctaid": "block_index", "nctaid": "grid_dim"}
SPECIAL: dict[str, Expression] = {
    **{f"%{name}.{axis}": _axis(field, i) for name, field in _GEOMETRY.items() for i, axis in enumerate("xyz")},
    "%laneid": lambda group: group.batch.lane_index,
    "%warpid": lambda group: np.arange(group.batch.threads, dtype=np.int32)[None] // WARP,
    "%dynamic_smem_size": lambda group: np.int32(group.batch.shared_bytes),
    "%lanemask_eq": _lane_mask(np.equal),
    "%lanemask_lt": _lane_mask(np.less),
    "%lanemask_le": _lane_mask(np.less_equal),
    "%lanemask_gt": _lane_mask(np.greater),
    "%lanemask_ge": _lane_mask(np.greater_equal),
    "WARP_SZ": lambda group: np.int32(WARP),
}
_UNMODELLED = {
    "%clock": "clocks, such as clock() and clock64()",
    "%globaltimer": "the clock %globaltimer, which cuda::barrier reads as it waits",
    "%envreg": "cooperative launches, which grid.sync() needs",
    "%reserved_smem": "the reserved shared memory that cooperative groups use for tiles of over 32 threads",
    "%cluster": "thread block clusters",
}


def number(text: str) -> Literal | None:
    """A literal, or None if the text is not one."""
    if found := re.fullmatch(r"0[fF]([0-9a-fA-F]{8})", text):
        return np.uint32(int(found[1], 16)).view(np.float32)
    if found := re.fullmatch(r"0[dD]([0-9a-fA-F]{16})", text):
        return struct.unpack(">d", bytes.fromhex(found[1]))[0]
    if found := re.fullmatch(r"(-?)\s*(0[xX][0-9a-fA-F]+|0[bB][01]+|\d+)U?", text):
        return int(found[1] + found[2], 8 if re.fullmatch(r"0\d+", found[2]) else 0)
    return float(text) if re.fullmatch(r"-?\d+\.?\d*(?:[eE][-+]?\d+)?", text) else None


def constant(literal: Literal, dtype: np.dtype) -> Value:
    if dtype.kind == "b":
        return np.bool_(literal)
    if isinstance(literal, int) and dtype.kind != "f":
        return np.uint64(literal % 2**64).astype(dtype)
    return dtype.type(literal) if dtype.kind == "f" else reinterpret(np.asarray(literal)[()], dtype)


def reinterpret(value: Value, dtype: np.dtype) -> Value:
    """The same bits as another type: the low ones if that is narrower."""
    if value.itemsize == dtype.itemsize:
        return value.view(dtype)
    return value.view(f"u{value.itemsize}").astype(f"u{dtype.itemsize}").view(dtype)


def space_address(region: Region) -> int:
    """A variable's address within its own space, which is what its name stands for."""
    return region.address + region.start - (SHARED_BASE if region.space == "shared" else 0)


def reader(operand: Operand, dtype: np.dtype) -> Expression:
    match operand:
        case Register(key):
            return _register_reader(key, dtype)
        case Computed(expression):
            return lambda group: value if (value := expression(group)).dtype is dtype else reinterpret(value, dtype)
        case Negated(predicate):
            holds = reader(predicate, dtype)
            return lambda group: ~holds(group)
        case Parameter(_, region):
            return reader(region(), dtype)
        case Region():
            return reader(space_address(operand), dtype)
        case int() | float() | np.generic():
            fixed = constant(operand, dtype)
            return lambda group: fixed
        case Name(text):
            meanings = (meaning for start, meaning in _UNMODELLED.items() if text.startswith(start))
            raise Unsupported(next(meanings, f"the operand {text}"))
    raise Unsupported


def _register_reader(key: Hashable, dtype: np.dtype) -> Expression:
    unset = Tainted(np.False_ if dtype.kind == "b" else reinterpret(np.int64(-1), dtype), np.True_, None)

    def read(group: Group) -> Value:
        value = group.registers.get(key, unset)
        if value.dtype is dtype:
            return value
        if value.dtype is None:
            earlier = group.batch.taint or value
            group.batch.taint = Tainted(None, earlier.lanes | value.lanes, earlier.line or value.line)
            value = value.value
        return reinterpret(value, dtype)

    return read


def registers_in(operand: "Operand | None") -> Iterator[Register]:
    match operand:
        case Register():
            yield operand
        case Negated(predicate):
            yield from registers_in(predicate)
        case Address(base, _, coordinates):
            yield from registers_in((base, *coordinates))
        case tuple():
            for part in operand:
                yield from registers_in(part)


def renamed(operand: Operand, names: dict[Hashable, Register]) -> Operand:
    match operand:
        case Register(key):
            return names.get(key, operand)
        case Negated(predicate):
            return Negated(renamed(predicate, names))
        case Address(base, offset, coordinates):
            return Address(renamed(base, names), offset, tuple(renamed(part, names) for part in coordinates))
        case tuple():
            return tuple(renamed(part, names) for part in operand)
    return operand
