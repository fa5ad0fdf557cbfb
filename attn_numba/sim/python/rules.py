"""Numba's typing rules for numbers, on NumPy dtypes.

Numba lists the signatures of each operation and picks the one that needs the mildest conversions. Doing the same
here gives its surprises for free: int32 * int32 is int64, float32 * 0.5 is float64, uint64 < int64 compares floats.
"""

from collections.abc import Sequence
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np

BOOL = np.dtype(np.bool_)
I8, I16, I32, I64 = SIGNED = tuple(np.dtype(f"i{size}") for size in (1, 2, 4, 8))
U8, U16, U32, U64 = UNSIGNED = tuple(np.dtype(f"u{size}") for size in (1, 2, 4, 8))
F16, F32, F64 = FLOATS = tuple(np.dtype(f"f{size}") for size in (2, 4, 8))
C64, C128 = COMPLEX = (np.dtype(np.complex64), np.dtype(np.complex128))
INTEGERS = SIGNED + UNSIGNED
NUMBERS = (BOOL, *INTEGERS, *FLOATS, *COMPLEX)
PARTS: dict[np.dtype, np.dtype] = {C64: F32, C128: F64}
NARROWED: dict[np.dtype, np.dtype] = {F64: F32, C128: C64}  # what is slow on most GPUs, and what to use for it
NARROW = (F16, F32, C64)


class Signature(NamedTuple):
    result: np.dtype
    operands: tuple[np.dtype, ...]


Overloads = tuple[Signature, ...]


class Conversion(IntEnum):
    EXACT = 0
    PROMOTE = 1
    SAFE = 2
    UNSAFE = 3
    IMPOSSIBLE = 4


def conversion(source: np.dtype, target: np.dtype) -> Conversion:
    if source == target:
        return Conversion.EXACT
    if source.kind == "c" and target.kind != "c":
        return Conversion.IMPOSSIBLE
    if not np.can_cast(source, target) or (source, target) in ((U8, F16), (U16, F32), (U16, C64)):
        return Conversion.UNSAFE
    return Conversion.PROMOTE if source.kind == target.kind else Conversion.SAFE


@cache
def resolve(overloads: Overloads, operands: tuple[np.dtype, ...], allow_unsafe: bool = True) -> Signature | None:
    """The signature that Numba would choose; the first wins a tie."""

    def cost(signature: Signature) -> tuple[int, ...]:
        needed = list(map(conversion, operands, signature.operands))
        return tuple(needed.count(kind) for kind in (Conversion.UNSAFE, Conversion.SAFE, Conversion.PROMOTE))

    def fits(signature: Signature) -> bool:
        worst = Conversion.UNSAFE if allow_unsafe else Conversion.SAFE
        same_length = len(signature.operands) == len(operands)
        return same_length and all(needed <= worst for needed in map(conversion, operands, signature.operands))

    return min(filter(fits, overloads), key=cost, default=None)


def unify(dtypes: Sequence[np.dtype]) -> np.dtype:
    """The type of a variable that holds each of these on some path."""
    first, *rest = sorted(dtypes, key=lambda dtype: dtype.itemsize)
    for dtype in rest:
        first = np.promote_types(first, dtype)
    return first


def alike(dtypes: Sequence[np.dtype], arity: int, result: np.dtype | None = None) -> Overloads:
    """Signatures whose operands all have one type, which is also the result's unless that is given."""
    return tuple(Signature(dtype if result is None else result, (dtype,) * arity) for dtype in dtypes)


def _widened(dtype: np.dtype) -> np.dtype:
    return U64 if dtype.kind == "u" else I64


_MACHINE_PAIRS = ((I64, I64), (I64, U64), (U64, I64), (U64, U64))
_INTEGER_PAIRS = tuple(Signature(U64 if pair == (U64, U64) else I64, pair) for pair in _MACHINE_PAIRS)
_INTEGER_UNARY = tuple(Signature(_widened(dtype), (dtype,)) for dtype in UNSIGNED + SIGNED)

FLOOR_DIVISION = _INTEGER_PAIRS + alike((F32, F64), 2)
ARITHMETIC = FLOOR_DIVISION + alike(COMPLEX, 2)
TRUE_DIVISION = tuple(Signature(F64, pair) for pair in _MACHINE_PAIRS) + alike((F32, F64, *COMPLEX), 2)
POWER = (
    *_INTEGER_PAIRS,
    *(Signature(base, (base, exponent)) for base in (F32, F64) for exponent in (I32, I64, U64)),
    *alike((F32, F64, *COMPLEX), 2),
)
SHIFT = tuple(Signature(_widened(value), (value, count)) for value in INTEGERS for count in (U64, I64))
BITWISE = alike((BOOL,), 2) + _INTEGER_PAIRS
COMPARISON = alike((BOOL, *INTEGERS, F32, F64), 2, BOOL)
EQUALITY = COMPARISON + alike(COMPLEX, 2, BOOL)
SIGN = (*_INTEGER_UNARY, *alike((F32, F64, F16, *COMPLEX), 1), Signature(I64, (BOOL,)))
INVERT = alike((BOOL,), 1) + _INTEGER_UNARY
ABS = alike((*INTEGERS, F32, F64, F16), 1) + tuple(Signature(part, (whole,)) for whole, part in PARTS.items())
DIVMOD = alike((I64, U64, F32, F64), 2)
RANGE = tuple(signature for dtype in (I32, I64, U64) for n in (1, 2, 3) for signature in alike((dtype,), n))


def is_half_operation(operands: Sequence[np.dtype]) -> bool:
    """Whether + - * / or a comparison stays in float16: only when the other side converts to it safely."""
    return F16 in operands and all(conversion(dtype, F16) < Conversion.UNSAFE for dtype in operands)
