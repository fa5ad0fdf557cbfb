"""Python objects that a kernel mentions, as terms."""

import ast
import builtins
import enum
import math
import operator
import sys
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import cuda

from attn_numba.sim.python.code import Code
from attn_numba.sim.python.errors import RefusedError, UnsupportedError
from attn_numba.sim.python.rules import NUMBERS
from attn_numba.sim.python.terms import ArrayTerm, Cause, Number, Static, Term, Tuple, amended, constant
from attn_numba.sim.python.typecheck import describe
from attn_numba.sim.python.views import CheckedView

_MODULES = {"cuda": cuda, "math": math, "np": np, "operator": operator, "builtins": builtins}


@dataclass(frozen=True)
class Builtin:
    """Something that Numba provides, by its usual dotted name. The name is the same under any import alias."""

    name: str

    def __str__(self) -> str:
        return self.name.removeprefix("builtins.")


@dataclass(frozen=True)
class Cast:
    """A number type, such as `float32` or `np.uint8`. Calling it converts."""

    dtype: np.dtype

    def __str__(self) -> str:
        return self.dtype.name


@dataclass(frozen=True)
class Closure:
    """A function defined inside a kernel or a device function, which is at `depth` in the stack of frames."""

    node: ast.FunctionDef | ast.Lambda
    depth: int

    def __str__(self) -> str:
        return getattr(self.node, "name", "lambda")


def resolve(name: str) -> Any:
    """The object with a dotted name in the installed libraries, or None. Numba's versions differ in what they have."""
    root, *path = name.split(".")
    found = _MODULES[root]
    for attribute in path:
        found = getattr(found, attribute, None)
    return found


def scalar(value: Any) -> np.generic | None:
    """A number as the type that Numba gives it. None for anything else."""
    if isinstance(value, enum.Enum):
        return scalar(value.value) if isinstance(value, int) else None
    if isinstance(value, np.generic):
        return value if value.dtype in NUMBERS else None
    if isinstance(value, bool | float):
        return np.bool_(value) if isinstance(value, bool) else np.float64(value)
    if isinstance(value, int) and -(2**63) <= value < 2**64:
        return np.int64(value) if value < 2**63 else np.uint64(value)
    return None


def lift(code: Code, value: Any, name: str) -> Term:
    """A constant in the source, a global or a closure's variable. Numba freezes them all when it compiles."""
    if (number := scalar(value)) is not None:
        why = Cause(code.line, f"`{name}` is a float64, as every Python float is", f"Write float32({name})")
        cause = why if number.dtype == np.float64 else None
        return constant(number, literal=type(value) in (int, bool), frozen=True, cause=cause)
    if isinstance(value, tuple):
        named = hasattr(value, "_fields")
        items = tuple(lift(code, item, f"{name}[{i}]") for i, item in enumerate(value))
        whole = Tuple(items, type(value) if named else tuple)
        literal = not named and all(type(item) in (int, bool, str) for item in value)
        return amended(whole, Number, frozen=False, **({} if literal else {"literal": False}))
    if isinstance(value, np.ndarray):
        return code.once(id(value), lambda: (value, _constant_array(code, value, name)))[1]
    if (dtype := _number_type(value)) is not None:
        return Static(Cast(dtype))
    if isinstance(value, list | dict | set):
        raise RefusedError(f"`{name}` is a {type(value).__name__}, which a kernel cannot read. Make it a tuple.")
    if isinstance(value, int):
        raise RefusedError(f"`{name}` is {value}, which does not fit in 64 bits.")
    if isinstance(value, complex | np.generic) or hasattr(value, "simulated_array"):
        raise UnsupportedError.of(f"`{name}` as a constant of type {type(value).__name__}")
    if (
        value is None
        or value is Ellipsis
        or callable(value)
        or isinstance(value, str | ModuleType | np.dtype | enum.Enum)
    ):
        return Static(value)
    raise RefusedError(f"`{name}` is a {type(value).__name__} object, which a kernel cannot use. A NamedTuple works.")


def _constant_array(code: Code, value: np.ndarray, name: str) -> ArrayTerm:
    if value.dtype not in NUMBERS:
        raise UnsupportedError.of(f"arrays of {value.dtype}")
    region = code.builder.declare("const", name, value.nbytes, contents=value, dtype=value.dtype, shape=value.shape)
    view = CheckedView.of(region, value.dtype, value.shape)
    return ArrayTerm(value.dtype, value.ndim, "C", lambda group: view, constant=view, readonly=True)


def is_numba_type(value: Any) -> bool:
    """By name, because numba and numba-cuda may each have their own classes."""
    return any(base.__name__ == "Type" and base.__module__.startswith("numba") for base in type(value).__mro__)


def _number_type(value: Any) -> np.dtype | None:
    if isinstance(value, type) and issubclass(value, np.generic):
        return next((dtype for dtype in NUMBERS if _same_type(value, dtype)), None)
    return next((dtype for dtype in NUMBERS if dtype.name == value.name), None) if is_numba_type(value) else None


def _same_type(scalar_type: type, dtype: np.dtype) -> bool:
    return scalar_type in np.sctypeDict.values() and np.dtype(scalar_type) == dtype


def as_dtype(term: Term) -> np.dtype:
    """The element type that a term names."""
    value = term.value if isinstance(term, Static) else None
    if isinstance(value, Cast):
        return value.dtype
    if isinstance(value, np.dtype | str) and (found := [d for d in NUMBERS if d.name == str(value)]):
        return found[0]
    if (
        isinstance(value, np.dtype)
        or is_numba_type(value)
        or (isinstance(value, type) and issubclass(value, np.generic))
    ):
        raise UnsupportedError.of(f"arrays of {describe(term)}")
    raise RefusedError(f"An array's dtype must be a type such as float32 or np.int32, not {describe(term)}.")


def python_function(value: Any) -> FunctionType | None:
    """The function behind a `@cuda.jit` or an `@njit`."""
    function = getattr(value, "py_func", None)
    return function if isinstance(function, FunctionType) else None


def is_overloaded(function: Any) -> bool:
    """Whether Numba's extension API has been told about an ordinary function."""
    modules = (sys.modules.get(f"{package}.typing.templates") for package in ("numba.core", "numba.cuda"))
    return any(known is function for module in modules if module for known, _ in module.builtin_registry.globals)
