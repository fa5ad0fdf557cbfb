"""Making complex numbers and taking them apart, and the `cmath` module."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from attn_numba.sim.ir.lanes import Value
from attn_numba.sim.python import complexes, operators, rules
from attn_numba.sim.python.casts import cast, compute
from attn_numba.sim.python.errors import RefusedError
from attn_numba.sim.python.library.registry import FUNCTIONS, Call, provides
from attn_numba.sim.python.rules import BOOL, C64, C128, COMPLEX, F16, F32, PARTS, alike
from attn_numba.sim.python.terms import Number, Term, Tuple, constant
from attn_numba.sim.python.typecheck import as_number, describe

_CONVERTING = ("exp", "sqrt", "sin", "cos", "tan", "asin", "acos", "atan", "asinh", "atanh")  # these take real numbers
_WIDENING = ("log10", "tanh", "acosh")  # Numba's code for these has float64 constants
_COMPLEX_ONLY = ("sinh", "cosh", *_WIDENING)


def part(number: Number, name: str) -> Number:
    """`.real` or `.imag`, which real numbers have too."""
    if number.dtype in COMPLEX:
        return replace(compute(PARTS[number.dtype], attrgetter(name), number), cause=number.cause)
    if number.dtype == BOOL:
        raise RefusedError(f"There is no `.{name}` on a bool in a kernel.")
    return number if name == "real" else constant(number.dtype.type(0))


@provides("builtins.complex")
def _complex(call: Call, real: Term, imag: Term | None = None, /) -> Term:
    given = [as_number(term, "An argument of complex()") for term in (real, imag) if term]
    if unfit := [number for number in given if number.dtype in (BOOL, F16)]:
        raise RefusedError(f"Numba's complex() does not take {describe(unfit[0])}. Convert it with float32() first.")
    dtype = C64 if all(number.dtype == F32 for number in given) else C128
    if imag is None:
        result = cast(given[0], dtype)
    else:
        result = compute(dtype, complexes.from_parts, *(cast(number, PARTS[dtype]) for number in given))
    return operators.traced(call.code, result, "complex", given)


@provides("np.real", "np.imag")
def _part(call: Call, z: Term, /) -> Term:
    return part(as_number(z, f"The argument of {call.name}()"), call.name.removeprefix("np."))


@provides("number.conjugate", "np.conjugate")
def _conjugate(call: Call, z: Term, /) -> Term:
    number = as_number(z, f"The argument of {call.name}()")
    if number.dtype == BOOL:
        raise RefusedError("There is no `.conjugate` on a bool in a kernel.")
    return replace(compute(number.dtype, np.conjugate, number), cause=number.cause)


def _as_complex(call: Call, term: Term) -> Number:
    if not isinstance(term, Number) or term.dtype not in COMPLEX:
        raise RefusedError(f"Numba's {call.name}() takes a complex number, not {describe(term)}.")
    return term


def _apply(function: Callable[..., Any], result: np.dtype | None, call: Call, z: Term, /) -> Term:
    return operators.overloaded(call.code, call.name, alike(COMPLEX, 1, result), function, z)


def _apply_to_complex(name: str, call: Call, z: Term, /) -> Term:
    number = _as_complex(call, z)
    return _apply(_numpy(name), None, call, cast(number, C128) if name in _WIDENING else number)


@provides("cmath.log")
def _log(call: Call, *operands: Term) -> Term:
    def logarithm(z: Value, base: Value = None) -> Value:
        return np.log(z) if base is None else complexes.divide(np.log(z), np.log(base))

    return operators.overloaded(call.code, call.name, alike(COMPLEX, 1) + alike(COMPLEX, 2), logarithm, *operands)


@provides("cmath.phase")
def _phase(call: Call, z: Term, /) -> Term:
    return operators.overloaded(call.code, call.name, rules.ABS, np.angle, _as_complex(call, z))


@provides("cmath.polar")
def _polar(call: Call, z: Term, /) -> Term:
    z = call.code.settle(z)
    return Tuple((operators.overloaded(call.code, call.name, rules.ABS, np.abs, _as_complex(call, z)), _phase(call, z)))


@provides("cmath.rect")
def _rect(call: Call, radius: Term, angle: Term, /) -> Term:
    given = [term for term in (radius, angle) if isinstance(term, Number) and term.dtype.kind == "f"]
    if len(given) < 2:
        raise RefusedError(f"Numba's {call.name}() takes two floats, not {describe(radius)} and {describe(angle)}.")

    dtype = C64 if all(number.dtype == F32 for number in given) else C128
    result = compute(dtype, complexes.from_polar, *(cast(number, PARTS[dtype]) for number in given), flops=4)
    return operators.traced(call.code, result, call.name, given)


def _numpy(name: str) -> Any:
    if name == "exp":
        return complexes.exp
    return getattr(np, f"arc{name[1:]}" if name.startswith("a") else name)


FUNCTIONS |= {f"cmath.{name}": partial(_apply, _numpy(name), None) for name in _CONVERTING}
FUNCTIONS |= {f"cmath.{name}": partial(_apply_to_complex, name) for name in _COMPLEX_ONLY}
FUNCTIONS |= {f"cmath.{name}": partial(_apply, _numpy(name), BOOL) for name in ("isnan", "isinf", "isfinite")}
