"""The verdict on a function or an attribute that the simulator has no handler for.

If numba-cuda compiles it, that is `unsupported`, and if not, a `compile-error`. Either way the message says what to
write instead. Numba compiles little, since a kernel cannot allocate, so the tables here list what it does compile.
"""

from collections.abc import Sequence
from types import FunctionType
from typing import Any

import numpy as np
from numba import cuda

from attn_numba.sim.python.errors import KernelError, RefusedError, UnsupportedError
from attn_numba.sim.python.objects import is_overloaded
from attn_numba.sim.python.terms import ArrayTerm, Number, Term, items_of
from attn_numba.sim.python.typecheck import describe

_LOOP = "Write the loop over the elements"
_BY_TYPE = "Write a function for each type"
_BFLOAT16 = "Keep the bits in a uint16: float32 has the same ones at its top"
_VECTORS = "Use a tuple of numbers"


def _each(names: str, instead: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), instead)


_BUILTINS = {
    **_each("isinstance hasattr", _BY_TYPE),
    **_each("iter next", "Use a `for` loop"),
    "type": "Name the type, or use an array's .dtype.type",
    "tuple": "Write the items in round brackets",
    "ord": "Write the character's number",
    "breakpoint": "Use print()",
}
_NUMPY = {
    **_each("average count_nonzero nanmean nanprod nanstd nansum nanvar std var trace searchsorted digitize", _LOOP),
    **_each("ndenumerate ndindex nditer", "Write a loop over range() for each axis"),
    **_each("asarray atleast_1d atleast_2d atleast_3d", "Use the array itself, or its reshape()"),
    **_each("iscomplexobj isrealobj isscalar", _BY_TYPE),
    **_each("round around", "Use round()"),
    "angle": "Use cmath.phase()",
    "sinc": "Use math.sin()",
}
_OF_ONE_NUMBER = (np.max, np.min, np.amax, np.amin, np.cumsum)
_IN_PLACE_OF = {
    **_each("max min amax amin clip", "Use the builtins max() and min()"),
    "where": "Write `a if condition else b`",
}
_STANDARD = {
    "numba",
    "builtins",
    "math",
    "cmath",
    "random",
    "functools",
    "itertools",
    "time",
}  # what Numba has for these on a CPU says nothing about a GPU
_ALLOCATING = ("zeros", "ones", "empty", "full", "array", "arange", "linspace", "copy")
_ARRAY_ATTRIBUTES = {**_each("std var", _LOOP), "flat": "Index each axis, or use reshape(-1)", "item": "Index it"}
_CUDA = {
    "cg": "End the kernel where the whole grid must wait, and launch the rest as a second kernel",
    "libdevice": "Use the `math` module",
    "fp16": "Convert to float32, and use the `math` module",
    **_each("literal_unroll special", "Write out each turn of the loop"),
    **_each("bf16 bfloat16 cuda_bf16", _BFLOAT16),
    **_each("fp8 cuda_fp8", "Keep the bits in a uint8"),
    **_each("stubs vector_types", _VECTORS),
}


def of_cuda(name: str) -> UnsupportedError | None:
    """The parts of `cuda` that have no model at all. Plain Numba may not even have them."""
    if name in ("bf16", "bfloat16", "fp8", "literal_unroll"):
        return UnsupportedError.of(f"`cuda.{name}`", _CUDA[name])
    return None


def of_allocation(what: str, refusal: str, instead: str) -> KernelError:
    """For what Numba compiles only if it has been told to give kernels a heap."""
    if getattr(getattr(cuda, "config", None), "CUDA_ENABLE_NRT", False):
        return UnsupportedError.of(what, instead)
    return RefusedError(f"{refusal} {instead}.")


def of_attribute(owner: Term, name: str) -> KernelError:
    what = f"`.{name}` on {describe(owner)}"
    if isinstance(owner, ArrayTerm) and name in _ARRAY_ATTRIBUTES:
        return UnsupportedError.of(what, _ARRAY_ATTRIBUTES[name])
    if items_of(owner) is not None and name == "index":
        return UnsupportedError.of(what, _LOOP)
    missing = f"There is no {what} in a kernel."
    if isinstance(owner, ArrayTerm) and hasattr(np.ndarray, name):
        return of_allocation(what, missing, _IN_PLACE_OF.get(name, _LOOP))
    if isinstance(owner, Number) and name == "astype":
        return RefusedError(f"{missing} Convert a number by calling the type, as in float32(x).")
    return RefusedError(missing)


def of_call(name: str, callee: Any, args: Sequence[Term]) -> KernelError:
    """`name` is what the kernel calls it."""
    if not callable(callee):
        return RefusedError(f"`{name}` is not a function.")
    if any(callee is known for known in _OF_ONE_NUMBER) and [type(arg) for arg in args] == [Number]:
        return UnsupportedError.of(f"{name}() of one number", "Use the number itself")
    if instead := _unmodelled(callee):
        return UnsupportedError.of(f"{name}()", instead)
    return _refusal(name, callee)


def _origin(callee: Any) -> tuple[list[str], str]:
    """The parts of its module's name, and its own name."""
    module = getattr(callee, "__module__", None) or type(getattr(callee, "__self__", callee)).__module__
    return module.lstrip("_").split("."), getattr(callee, "__name__", "")


def _unmodelled(callee: Any) -> str | None:
    """What to write instead, if Numba compiles a call of it."""
    module, name = _origin(callee)
    kind = type(callee).__name__.lower()
    if "vectorize" in kind or (kind != "ufunc" and "ufunc" in kind):
        return "In place of vectorize, put @cuda.jit(device=True) above the function, and call it on each element"
    if kind == "bfloat16" or name == "bfloat16":
        return _BFLOAT16
    if module[0] == "builtins":
        return _BUILTINS.get(name)
    if module[0] == "numpy":
        return _NUMPY.get(name)
    if module[0] == "operator":
        return None if name == "abs" else "Write the operator itself"
    if module[0] == "numba" and (known := [_CUDA[part] for part in module if part in _CUDA]):
        return known[0] if "special" not in module or "cuda" in module else None
    if kind == "_intrinsic" or (module[0] not in _STANDARD and is_overloaded(callee)):
        return "It comes from Numba's extension API: write it in Python under @cuda.jit(device=True)"
    if hasattr(callee, "_numba_type_") or "vectortype" in kind or module[0] in ("ctypes", "cffi", "cffi_backend"):
        return "Use numbers, tuples and device functions written in Python"
    return None


def _refusal(name: str, callee: Any) -> KernelError:
    module, own_name = _origin(callee)
    missing = f"Numba has no {name}() on a GPU."
    if module[0] == "random" or module[:2] == ["numpy", "random"]:
        return RefusedError(f"{missing} Use the xoroshiro128p functions of numba.cuda.random.")
    if isinstance(callee, np.ufunc):
        return RefusedError(f"{missing} Use the `math` module, or a builtin such as abs().")
    if module[0] == "numpy" and own_name.removesuffix("_like") in _ALLOCATING:
        refusal = f"A kernel cannot allocate memory, as {name}() would."
        return of_allocation(f"{name}()", refusal, "Use cuda.local.array()")
    if module[0] == "numpy":
        return of_allocation(f"{name}()", missing, _IN_PLACE_OF.get(own_name, _LOOP))
    if own_name == "prange":
        return RefusedError(f"{missing} Use range(), and give each thread its own part of it.")
    if name.startswith("cuda.") or module[:2] == ["numba", "cuda"]:
        return RefusedError(
            f"{name}() is for the host, so a kernel cannot call it. Call it before or after the launch."
        )
    if module[0] in _STANDARD and own_name:
        return RefusedError(missing)
    if isinstance(callee, FunctionType):
        return RefusedError(f"{name}() is an ordinary Python function. Put @cuda.jit(device=True) above it.")
    return RefusedError(f"A kernel cannot call {name}(). In place of a class, use a NamedTuple and device functions.")
