"""Functions of a whole array that give one number, as `x.sum()` or as `np.sum(x)`. One thread runs the whole loop."""

from collections.abc import Callable
from functools import partial

import numpy as np

from attn_numba.sim.python import operators, prelude, views
from attn_numba.sim.python.casts import cast, compute
from attn_numba.sim.python.errors import RefusedError, UnsupportedError
from attn_numba.sim.python.library.registry import FUNCTIONS, Call
from attn_numba.sim.python.objects import Builtin
from attn_numba.sim.python.rules import C128, COMPLEX, F64, I64, NUMBERS, U64
from attn_numba.sim.python.terms import ArrayTerm, Number, Static, Term, constant
from attn_numba.sim.python.typecheck import as_number, describe


def _accumulated(loop: Callable[..., Term], start: int, call: Call, array: ArrayTerm) -> Term:
    dtype = array.dtype if array.dtype.kind in "fc" else U64 if array.dtype.kind == "u" else I64
    return call.inline(loop, array, constant(dtype.type(start)))


def _mean(call: Call, array: ArrayTerm) -> Term:
    zero = constant(array.dtype.type(0) if array.dtype.kind in "fc" else np.float64(0))
    total = as_number(call.inline(prelude.add_up, array, zero), "The sum")
    dtype = C128 if total.dtype in COMPLEX else F64
    return compute(dtype, np.divide, cast(total, dtype), cast(compute(I64, views.size, array), dtype), flops=1)


def _any(call: Call, array: ArrayTerm) -> Term:
    return call.inline(prelude.holds, array, constant(np.True_))


def _all(call: Call, array: ArrayTerm) -> Term:
    return operators.negation(call.inline(prelude.holds, array, constant(np.False_)))


def _position(comparison: str, call: Call, array: ArrayTerm) -> Term:
    if array.ndim != 1:
        raise UnsupportedError.of(f"{call.name}() of {describe(array)}", "Apply it to reshape(-1) of the array")
    return call.inline(prelude.position_of_best, array, Static(Builtin(f"operator.{comparison}")))


def _reduce(
    reduction: Callable[[Call, ArrayTerm], Term], call: Call, array: Term, /, *axis: Term, **options: Term
) -> Term:
    if axis or "axis" in options:
        raise RefusedError(f"In a kernel, {call.name}() takes no axis. Apply it to one row or column, as in x[:, j].")
    if not isinstance(array, ArrayTerm | Number) or array.dtype not in NUMBERS:
        raise RefusedError(f"{call.name}() takes an array of numbers, not {describe(array)}.")
    if options or isinstance(array, Number) or not array.ndim:
        raise UnsupportedError.of(f"this form of {call.name}()", "Give it an array and nothing else, or write the loop")
    return reduction(call, call.code.settle(array))


_REDUCTIONS: dict[str, Callable[[Call, ArrayTerm], Term]] = {
    "sum": partial(_accumulated, prelude.add_up, 0),
    "prod": partial(_accumulated, prelude.multiply_up, 1),
    "mean": _mean,
    "any": _any,
    "all": _all,
    "argmax": partial(_position, "gt"),
    "argmin": partial(_position, "lt"),
}
FUNCTIONS |= {f"{owner}.{name}": partial(_reduce, f) for name, f in _REDUCTIONS.items() for owner in ("array", "np")}
