"""What an expression is lowered to: its Numba type, and a function that gives its value for a group of threads.

`read` has no effects and touches no memory, so it may be called late, twice or never. Loads are steps of their own.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from attn_numba.sim.ir.program import Expression
from attn_numba.sim.python import rules
from attn_numba.sim.python.errors import RefusedError, UnsupportedError
from attn_numba.sim.python.sweeps import Fold
from attn_numba.sim.report import Line


class Cause(NamedTuple):
    """Why a number is float64 though nobody asked for that."""

    line: Line
    why: str
    cure: str
    mixed: bool = False  # it has already absorbed a narrower float


@dataclass(frozen=True, eq=False)
class Number:
    dtype: np.dtype
    read: Expression
    register: str | None = None  # set if `read` only reads this
    constant: Any = None  # set if the value is known before the launch
    literal: bool = False  # Numba's type holds the value too, so it can be an array's shape
    frozen: bool = False  # Numba drops the dead side of a branch on it before it infers any type
    flops: int = 0  # floating-point instructions in `read`
    product: bool = False  # the last of them is a multiplication, which an addition would fuse with
    cause: Cause | None = None
    fold: Fold | None = None  # set if `read` combines one register with something else


@dataclass(frozen=True, eq=False)
class ArrayTerm:
    dtype: np.dtype
    ndim: int
    layout: str  # "C", "F", or "A" for any strides
    read: Expression  # gives a `views.View`
    register: str | None = None
    constant: Any = None
    readonly: bool = False
    parameter: bool = False  # it came into the running function as an argument, so it may be returned
    flops: int = 0


@dataclass(frozen=True, eq=False)
class Tuple:
    """Also stands for the other things that are a few values together: `kind` may be range, slice, zip or enumerate."""

    items: tuple["Term", ...]
    kind: type = tuple

    @property
    def read(self) -> Expression:
        reads = [item.read for item in self.items]
        return lambda group: tuple([read(group) for read in reads])


@dataclass(frozen=True, eq=False)
class Static:
    """Something that exists only at compile time: a module, a function, a type, a string, None."""

    value: Any

    @property
    def read(self) -> Expression:
        return lambda group: self.value


Leaf: TypeAlias = Number | ArrayTerm
Term: TypeAlias = Number | ArrayTerm | Tuple | Static

NONE = Static(None)


def constant(value: np.generic, **details: Any) -> Number:
    return Number(value.dtype, lambda group: value, constant=value, **details)


def integer(value: int, **details: Any) -> Number:
    return constant(np.int64(value), **details)


def known(truth: bool) -> Number:
    """The outcome of a test that Numba decides while compiling."""
    return constant(np.bool_(truth), frozen=True)


def is_none(term: Term) -> bool:
    return isinstance(term, Static) and term.value is None


def items_of(term: Term) -> tuple[Term, ...] | None:
    """The items of a real tuple, named or not."""
    return term.items if isinstance(term, Tuple) and issubclass(term.kind, tuple) else None


def leaves(term: Term) -> Iterator[Leaf]:
    if isinstance(term, Tuple):
        for item in term.items:
            yield from leaves(item)
    elif not isinstance(term, Static):
        yield term


def amended(term: Term, kind: type[Leaf], **changes: Any) -> Term:
    """The term with some fields changed in each of its leaves of one kind."""
    if isinstance(term, Tuple):
        return Tuple(tuple(amended(item, kind, **changes) for item in term.items), term.kind)
    return replace(term, **changes) if isinstance(term, kind) else term


def varying(term: Term) -> Term:
    """A term of the same type, about whose value nothing is known."""
    return amended(amended(term, ArrayTerm, constant=None), Number, constant=None, literal=False, frozen=False)


def held_in(term: Term, register: str) -> Any:
    """A term of the same type that is read from `register`, or for a tuple from registers named after it."""
    if isinstance(term, Tuple):
        return Tuple(tuple(held_in(item, f"{register}.{i}") for i, item in enumerate(term.items)), term.kind)
    if isinstance(term, Static) or term.constant is not None:
        return term
    held = replace(term, read=lambda group: group.registers[register], register=register, flops=0)
    return replace(held, product=False, fold=None) if isinstance(held, Number) else held


def type_of(term: Term) -> Hashable:
    """Equal for two terms if the same steps would serve for both."""
    match term:
        case Number():
            return term.dtype, None if term.constant is None else term.constant.tobytes(), term.literal
        case ArrayTerm():
            return term.dtype, term.ndim, term.layout, term.readonly, term.parameter
        case Tuple():
            return term.kind, *map(type_of, term.items)
    return term.value if isinstance(term.value, Hashable) else id(term.value)


def is_homogeneous(items: tuple[Term, ...]) -> bool:
    return len({type_of(amended(varying(item), ArrayTerm, parameter=False)) for item in items}) == 1


def unify(a: Term, b: Term, what: str, line: Line) -> Term:
    """A term of the type that can hold either. Only its type means anything, unless it is a constant."""
    if isinstance(a, Number) and isinstance(b, Number):
        if a.constant is not None and type_of(a)[:2] == type_of(b)[:2]:  # type: ignore[index]
            return replace(a, literal=a.literal and b.literal, frozen=False)
        dtype = rules.unify([a.dtype, b.dtype])
        return Number(dtype, a.read, cause=_joint_cause(a, b, what, line) if dtype == rules.F64 else None)
    if isinstance(a, ArrayTerm) and isinstance(b, ArrayTerm) and (a.dtype, a.ndim) == (b.dtype, b.ndim):
        layout = a.layout if a.layout == b.layout else "A"
        readonly, parameter = a.readonly or b.readonly, a.parameter and b.parameter
        return ArrayTerm(a.dtype, a.ndim, layout, a.read, readonly=readonly, parameter=parameter)
    if isinstance(a, Tuple) and isinstance(b, Tuple) and a.kind is b.kind and len(a.items) == len(b.items):
        return Tuple(tuple(unify(x, y, what, line) for x, y in zip(a.items, b.items, strict=True)), a.kind)
    if isinstance(a, Static) and isinstance(b, Static) and type_of(a) == type_of(b):
        return a
    clash = f"{describe(a)} on one path and {describe(b)} on another"
    if is_none(a) or is_none(b) or all(isinstance(t, Static) and isinstance(t.value, str) for t in (a, b)):
        raise UnsupportedError.of(f"{what} being {clash}")
    raise RefusedError(f"Numba needs one type for {what}, but it is {clash}.")


def _joint_cause(a: Number, b: Number, what: str, line: Line) -> Cause | None:
    if any(term.dtype == rules.F64 and not term.cause for term in (a, b)):
        return None
    why = f"{what} is {describe(a)} on one path and {describe(b)} on another, which makes it a float64 on both"
    cause = a.cause or b.cause or Cause(line, why, "Make both float32: write float32(0) for 0")
    mixed = any(term.dtype in (rules.F16, rules.F32) or (term.cause and term.cause.mixed) for term in (a, b))
    return cause._replace(mixed=mixed)


def describe(term: Term) -> str:
    """A term's type, for a message."""
    match term:
        case Number():
            return f"{'an' if term.dtype.kind == 'i' else 'a'} {term.dtype}"
        case ArrayTerm():
            return f"a {term.ndim}-D {term.dtype} array"
        case Tuple() if term.kind is tuple:
            return f"a tuple of {len(term.items)}"
        case Tuple():
            return f"a {term.kind.__name__}"
    if term.value is None or isinstance(term.value, str):
        return repr(term.value)
    return f"`{getattr(term.value, '__name__', term.value)}`"


def as_number(term: Term, what: str) -> Number:
    if not isinstance(term, Number):
        raise RefusedError(f"{what} must be a number, not {describe(term)}.")
    return term


def as_integer(term: Term, what: str) -> Number:
    if not isinstance(term, Number) or term.dtype.kind not in "iu":
        hint = " Divide with // in place of /, or convert it with int()." if isinstance(term, Number) else ""
        raise RefusedError(f"{what} must be an integer, not {describe(term)}.{hint}")
    return term


def as_array(term: Term, what: str) -> ArrayTerm:
    if not isinstance(term, ArrayTerm):
        raise RefusedError(f"{what} must be an array, not {describe(term)}.")
    return term
