"""Python's builtins, and the `operator` module."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce

import numpy as np
from numba import NumbaWarning

from attn_numba.sim.ir.lanes import Group, Value, at, select
from attn_numba.sim.python import indexing, loops, operators, prelude, rules
from attn_numba.sim.python.casts import cast, compute, truth
from attn_numba.sim.python.errors import RefusedError, UnsupportedError
from attn_numba.sim.python.library.cuda import VALUES
from attn_numba.sim.python.library.registry import FUNCTIONS, Call, provides
from attn_numba.sim.python.objects import Builtin, lift
from attn_numba.sim.python.rules import BOOL, F32, F64, I64, Signature
from attn_numba.sim.python.terms import (
    NONE,
    ArrayTerm,
    Number,
    Static,
    Term,
    Tuple,
    constant,
    integer,
    is_kind,
    is_none,
    items_of,
)
from attn_numba.sim.python.typecheck import as_integer, as_number, describe

_ZERO = integer(0)
_MOST_PRINTED = 32  # CUDA's limit, beyond which Numba warns in these words and prints the formats without the values
_TOO_MANY_PRINTED = (
    "CUDA print() cannot print more than 32 items. The raw format string will be emitted by the kernel instead."
)
_FORMATS = {"b": "%s", "i": "%lld", "u": "%llu", "f": "%f"}
_ROUND = (Signature(I64, (F32,)), Signature(I64, (F64,)), Signature(F32, (F32, I64)), Signature(F64, (F64, I64)))


@provides("builtins.range")
def _range(call: Call, *bounds: Term) -> Term:
    signature, numbers = operators.choose_overload("range", rules.RANGE, bounds)
    given = [cast(number, signature.result) for number in numbers]
    zero, one = (constant(signature.result.type(value)) for value in (0, 1))
    return Tuple((zero, given[0], one) if len(given) == 1 else (*given, one)[:3], range)


@provides("builtins.slice")
def make_slice(call: Call | None, *bounds: Term) -> Term:
    def bound(term: Term) -> Term:
        if is_none(term):
            return term
        number = as_number(term, "A slice's bound")
        return replace(cast(number, I64), frozen=number.frozen)

    given = (NONE, *bounds) if len(bounds) == 1 else bounds
    return Tuple(tuple(map(bound, (*given, NONE, NONE, NONE)[:3])), slice)


@provides("builtins.enumerate")
def _enumerate(call: Call, iterable: Term, start: Term = _ZERO, /) -> Term:
    return Tuple((iterable, cast(as_integer(start, "The start of enumerate()"), I64)), enumerate)


@provides("builtins.zip")
def _zip(call: Call, first: Term, /, *others: Term) -> Term:
    return Tuple((first, *others), zip)


@provides("builtins.len")
def _len(call: Call, whole: Term, /) -> Term:
    if (items := items_of(whole)) is not None:
        return integer(len(items), frozen=True)
    if isinstance(whole, Static) and isinstance(whole.value, str):
        return integer(len(whole.value))
    if isinstance(whole, ArrayTerm) and whole.ndim:
        return indexing.extent(whole, 0)
    if isinstance(whole, Tuple) and whole.kind is range:
        return cast(loops.sequence(call.code, whole, call.subject).length, as_number(whole.items[0], "A bound").dtype)
    raise RefusedError(f"`{call.subject}` is {describe(whole)}, which has no len().")


@provides("builtins.bool", "operator.truth")
def _bool(call: Call, value: Term, /) -> Term:
    return truth(value)


@provides("builtins.int")
def _int(call: Call, value: Term, /) -> Term:
    number = as_number(value, "The argument of int()")
    if number.enum:
        raise RefusedError(f"Numba's int() does not take {describe(number)}. Take its .value.")
    return replace(number, literal=False, frozen=False) if number.dtype.kind in "iu" else cast(number, I64)


@provides("builtins.float")
def _float(call: Call, value: Term, /) -> Term:
    if isinstance(value, Static) and isinstance(value.value, str):
        try:
            return lift(call.code, float(value.value), f"float({value.value!r})")
        except ValueError:
            raise RefusedError(f"float() cannot read {value.value!r}.") from None
    number = as_number(value, "The argument of float()")
    if number.dtype == BOOL:
        raise RefusedError("Numba's float() does not take a bool. float32() does.")
    return number if number.dtype.kind == "f" else operators.traced(call.code, cast(number, F64), "float", [number])


@provides("builtins.abs")
def _abs(call: Call, value: Term, /) -> Term:
    return operators.overloaded(call.code, "abs", rules.ABS, np.abs, value)


@provides("builtins.round")
def _round(call: Call, *operands: Term) -> Term:
    signature, numbers = operators.choose_overload("round", _ROUND, operands)
    value = cast(numbers[0], signature.operands[0])
    if len(numbers) == 1:
        return cast(compute(value.dtype, np.rint, value, flops=1), I64)

    def to_digits(x: Value, digits: Value) -> Value:
        scale = np.float64(10) ** np.abs(digits)
        rounded = np.where(digits >= 0, np.rint(x * scale) / scale, np.rint(x / scale) * scale)
        return value.dtype.type(np.where(np.isfinite(rounded), rounded, x)[()])

    return replace(compute(value.dtype, to_digits, value, cast(numbers[1], I64), flops=3), cause=value.cause)


@provides("builtins.divmod")
def _divmod(call: Call, a: Term, b: Term, /) -> Term:
    operands = call.code.settle(a), call.code.settle(b)
    parts = [operators.overloaded(call.code, "divmod", rules.DIVMOD, f, *operands) for f in (np.floor_divide, np.mod)]
    call.code.check_divisor(as_number(operands[1], "The divisor"))
    return Tuple(tuple(parts))


@provides("builtins.min", "builtins.max")
def _extreme(call: Call, first: Term, /, *others: Term) -> Term:
    largest = call.name == "max"
    if is_kind(first, range) and not others:
        raise UnsupportedError.of(f"{call.name}() of a range", "Work it out from the range's bounds")
    if isinstance(first, ArrayTerm) and first.ndim == 1 and not others:
        return call.inline(prelude.largest if largest else prelude.smallest, first)
    given = (first, *others) if others else items_of(first)
    if not given:
        raise RefusedError(f"{call.name}() needs two or more numbers, or a tuple of them.")
    numbers = [as_number(term, f"Each argument of {call.name}()") for term in given]

    def keep_first_on_nan(a: Value, b: Value) -> Value:
        return select(b > a if largest else b < a, b, a)

    def pair(a: Number, b: Number) -> Number:
        dtype = rules.unify([a.dtype, b.dtype])
        if dtype in rules.COMPLEX:
            raise RefusedError(
                f"Complex numbers have no order, so {call.name}() cannot take them. Compare their abs()."
            )
        skips_nan = dtype.kind != "f" or (len(others) == 1 and {a.dtype, b.dtype} <= {F32, F64})
        function = (np.fmax if largest else np.fmin) if skips_nan else keep_first_on_nan
        result = compute(dtype, function, cast(a, dtype), cast(b, dtype), flops=int(dtype.kind == "f"))
        return operators.traced(call.code, result, call.name, (a, b))

    return reduce(pair, numbers)


@provides("builtins.sum")
def _sum(call: Call, iterable: Term, /, start: Term = _ZERO) -> Term:
    if (items := items_of(iterable)) is not None:
        return reduce(partial(operators.binary, call.code, "+"), items, start)
    if isinstance(iterable, ArrayTerm) and iterable.ndim == 1:
        return call.inline(prelude.add_up, iterable, start)
    if not isinstance(iterable, Tuple):
        raise RefusedError(f"sum() takes a 1-D array or a tuple, not {describe(iterable)}.")
    raise UnsupportedError.of(f"sum() of {describe(iterable)}", "Write the loop")


@provides("builtins.print")
def _print(call: Call, *items: Term) -> Term:
    items = tuple(map(_with_coordinates, items))
    for item in items:
        _require_printable(item)
    if len(items) > _MOST_PRINTED:
        warnings.warn(_TOO_MANY_PRINTED, NumbaWarning, stacklevel=1)
        items = tuple(Static(_FORMATS[item.dtype.kind] if isinstance(item, Number) else "%s") for item in items)
    read = Tuple(items).read

    def run(group: Group) -> None:
        values = read(group)
        for block, thread in np.transpose(group.members):
            group.batch.print(" ".join(_spelt(values, (block, thread))) + "\n")

    call.code.builder.emit(run)
    return NONE


def _with_coordinates(term: Term) -> Term:
    """`cuda.threadIdx` and its like print as tuples."""
    names = (
        [f"{term.value.name}.{axis}" for axis in "xyz"]
        if isinstance(term, Static) and isinstance(term.value, Builtin)
        else []
    )
    return Tuple(tuple(VALUES[name] for name in names)) if names and names[0] in VALUES else term


def _require_printable(term: Term) -> None:
    if isinstance(term, Tuple) and term.kind is tuple:
        for item in term.items:
            _require_printable(item)
    elif isinstance(term, Number) and (term.enum or term.dtype in rules.COMPLEX):
        parts = ".value" if term.enum else ".real and .imag"
        raise RefusedError(f"A kernel cannot print {describe(term)}. Print its {parts}.")
    elif not (isinstance(term, Number) or (isinstance(term, Static) and isinstance(term.value, str))):
        raise RefusedError(f"A kernel can print numbers, plain strings and tuples of them, not {describe(term)}.")


def _spelt(values: tuple[Value, ...], lane: tuple[int, int]) -> Iterator[str]:
    for value in values:
        if isinstance(value, tuple):
            yield f"({', '.join(_spelt(value, lane))}{',' * (len(value) == 1)})"
        elif isinstance(value, str):
            yield value
        else:
            yield f"{float(at(value, lane)):f}" if value.dtype.kind == "f" else str(at(value, lane))


def _operator(symbol: str, call: Call, a: Term, b: Term, /) -> Term:
    return (operators.binary if symbol in operators.BINARY else operators.compare)(call.code, symbol, a, b)


def _unary_operator(symbol: str, call: Call, a: Term, /) -> Term:
    return operators.unary(symbol, a)


@provides("operator.not_")
def _not(call: Call, a: Term, /) -> Term:
    return operators.negation(a)


FUNCTIONS["builtins.pow"] = partial(_operator, "**")
FUNCTIONS |= {f"operator.{f.__name__}": partial(_operator, symbol) for symbol, (f, _) in operators.BINARY.items()}
FUNCTIONS |= {f"operator.i{f.__name__.rstrip('_')}": partial(_operator, s) for s, (f, _) in operators.BINARY.items()}
FUNCTIONS |= {f"operator.{f.__name__}": partial(_operator, symbol) for symbol, f in operators.COMPARISONS.items()}
FUNCTIONS |= {f"operator.{f.__name__}": partial(_unary_operator, symbol) for symbol, (f, _) in operators.UNARY.items()}
