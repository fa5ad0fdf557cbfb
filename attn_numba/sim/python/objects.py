"""Python objects that a kernel mentions, as terms."""

import ast
import builtins
import cmath
import enum
import math
import operator
import sys
from contextlib import suppress
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import cuda

from attn_numba.sim.ir.regions import next_address, place_arrays
from attn_numba.sim.python.code import Code
from attn_numba.sim.python.errors import RefusedError, UnsupportedError
from attn_numba.sim.python.rules import NARROWED, NUMBERS
from attn_numba.sim.python.terms import ArrayTerm, Cause, Number, Record, Static, Term, Tuple, amended, constant
from attn_numba.sim.python.typecheck import describe
from attn_numba.sim.python.views import CheckedView

_MODULES = {"cuda": cuda, "math": math, "cmath": cmath, "np": np, "operator": operator, "builtins": builtins}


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
        return scalar(value.value) if isinstance(value, enum.IntEnum) else None
    if isinstance(value, np.generic):
        return value if value.dtype in NUMBERS else None
    if isinstance(value, bool | float | complex):
        return np.array(value).dtype.type(value)
    if isinstance(value, int) and -(2**63) <= value < 2**64:
        return np.int64(value) if value < 2**63 else np.uint64(value)
    return None


def lift(code: Code, value: Any, name: str) -> Term:
    """A constant in the source, a global or a closure's variable. Numba freezes them all when it compiles."""
    if (number := scalar(value)) is not None:
        cause = None
        if narrow := NARROWED.get(number.dtype):
            why = f"`{name}` is a {number.dtype}, as every Python {type(number.item()).__name__} is"
            cause = Cause(code.line, why, f"Write {narrow}({name})")
        members = type(value) if isinstance(value, enum.Enum) else None
        return constant(number, literal=type(value) in (int, bool), frozen=True, cause=cause, enum=members)
    if isinstance(value, enum.Enum):
        return Tuple((amended(lift(code, value.value, f"{name}.value"), Number, literal=False),), type(value))
    if isinstance(value, tuple):
        named = hasattr(value, "_fields")
        items = tuple(lift(code, item, f"{name}[{i}]") for i, item in enumerate(value))
        whole = Tuple(items, type(value) if named else tuple)
        literal = not named and all(type(item) in (int, bool, str) for item in value)
        return amended(whole, Number, frozen=False, **({} if literal else {"literal": False}))
    if isinstance(value, np.ndarray):
        return code.once((value.dtype, value.shape, value.tobytes()), lambda: _constant_array(code, value, name))
    if isinstance(value, np.void) and value.dtype.names:
        return Tuple((lift(code, np.asarray(value), name),), Record)
    if isinstance(getattr(value, "simulated_array", None), np.ndarray):
        return code.once(id(value), lambda: _captured_array(code, value.simulated_array, name))
    if (dtype := _number_type(value)) is not None:
        return Static(Cast(dtype))
    if isinstance(value, list | dict | set):
        raise RefusedError(f"`{name}` is a {type(value).__name__}, which a kernel cannot read. Make it a tuple.")
    if isinstance(value, int):
        raise RefusedError(f"`{name}` is {value}, which does not fit in 64 bits.")
    if value is None or value is Ellipsis or callable(value) or isinstance(value, str | ModuleType | np.dtype):
        return Static(value)
    if type(value).__name__ == "ExternFunction":
        raise UnsupportedError.of(
            f"`{name}`, a function from cuda.declare_device()",
            "Write it in Python under @cuda.jit(device=True), or the whole kernel in CUDA C++",
        )
    if isinstance(value, np.generic | bytes) or _has_numba_type(value):
        raise UnsupportedError.of(
            f"`{name}`, which is of type {type(value).__name__}", "Use numbers, tuples and arrays"
        )
    raise RefusedError(f"`{name}` is a {type(value).__name__} object, which a kernel cannot use. A NamedTuple works.")


def _has_numba_type(value: Any) -> bool:
    finders = [module.typeof_impl for module in _numba_modules("typing.typeof")]
    registered = any(finder.dispatch(type(value)) is not finder.dispatch(object) for finder in finders)
    foreign = type(value).__module__.startswith(("cffi", "_cffi"))
    return registered or foreign or hasattr(value, "_numba_type_") or hasattr(value, "__cuda_array_interface__")


def _constant_array(code: Code, value: np.ndarray, name: str) -> ArrayTerm:
    _require_element_type(value.dtype)
    region = code.builder.declare("const", name, value.nbytes, contents=value, dtype=value.dtype, shape=value.shape)
    view = CheckedView.of(region, value.dtype, value.shape)
    return ArrayTerm(value.dtype, value.ndim, "C", lambda group: view, constant=view, readonly=True)


def _captured_array(code: Code, value: np.ndarray, name: str) -> ArrayTerm:
    """Of a device array Numba freezes only the address, so a kernel sees later changes, and may write to it."""
    _require_element_type(value.dtype)
    regions = code.builder.program.regions
    region, offset = place_arrays([(name, value)])[id(value)]
    region.address = next_address(regions, region.nbytes)
    regions.append(region)
    shape, strides = tuple(map(np.int64, value.shape)), tuple(map(np.int64, value.strides))
    view = CheckedView(region, value.dtype, np.int64(offset), shape, strides, name)
    return ArrayTerm(value.dtype, value.ndim, layout_of(value), lambda group: view, constant=view)


def layout_of(array: np.ndarray | np.void) -> str:
    return "C" if array.flags.c_contiguous else "F" if array.flags.f_contiguous else "A"


def is_element_type(dtype: np.dtype) -> bool:
    """Whether the simulator has arrays of it."""
    if dtype.fields:
        return all(is_element_type(field[0].base) for field in dtype.fields.values())
    return dtype in NUMBERS


def _require_element_type(dtype: np.dtype) -> None:
    if dtype.hasobject:
        raise RefusedError("A kernel cannot use an array of Python objects.")
    if not is_element_type(dtype):
        raise UnsupportedError.of(f"arrays of {dtype}", "Use an array of numbers, or of records of numbers")


def element_type(numba_type: Any) -> np.dtype | None:
    """One of Numba's types as a dtype, if the simulator has arrays of it."""
    if hasattr(numba_type, "fields") and isinstance(dtype := getattr(numba_type, "dtype", None), np.dtype):
        return dtype if is_element_type(dtype) else None
    return _number_type(numba_type)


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
    if is_numba_type(value):
        if (dtype := element_type(value)) is None:
            raise UnsupportedError.of(
                f"arrays of {describe(term)}", "Use an array of numbers, or of records of numbers"
            )
        return dtype
    if isinstance(value, np.dtype | str) or (isinstance(value, type) and issubclass(value, np.generic)):
        with suppress(TypeError):
            _require_element_type(dtype := np.dtype(value))
            return dtype
    raise RefusedError(f"An array's dtype must be a type such as float32 or np.int32, not {describe(term)}.")


def python_function(value: Any) -> FunctionType | None:
    """The function behind a `@cuda.jit` or an `@njit`."""
    function = getattr(value, "py_func", None)
    return function if isinstance(function, FunctionType) else None


def is_overloaded(function: Any) -> bool:
    """Whether Numba's extension API has been told about an ordinary function."""
    registries = [module.builtin_registry for module in _numba_modules("typing.templates")]
    return any(known is function for registry in registries for known, _ in registry.globals)


def _numba_modules(name: str) -> list[ModuleType]:
    """Numba's module of this name and numba-cuda's, as far as they have been imported."""
    return [module for package in ("numba.core", "numba.cuda") if (module := sys.modules.get(f"{package}.{name}"))]
