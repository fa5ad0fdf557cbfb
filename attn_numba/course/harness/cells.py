"""Carrying a function from a notebook's cells to the process that checks it, with its kernels and their source."""

import io
import linecache
import marshal
import pickle
import sys
from collections.abc import Callable
from pkgutil import resolve_name
from types import CodeType
from typing import Any


def home(function: Callable[..., Any]) -> str:
    """The name that Python knows the function's cell by."""
    code = getattr(getattr(function, "py_func", function), "__code__", None)
    if code is None:
        raise TypeError(f"The answer must be a function defined with `def`, not {function!r}")
    return code.co_filename


def pack(function: Callable[..., Any]) -> bytes:
    import cloudpickle  # type: ignore[import-untyped]

    sources: dict[str, list[str]] = {}
    imported = {
        id(value): f"{module_name}:{name}"
        for module_name, module in list(sys.modules.items())
        if module_name.startswith("attn_numba.kernels")
        for name, value in vars(module).items()
        if callable(value)
    }

    class Packer(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, CodeType):
                sources[value.co_filename] = linecache.getlines(value.co_filename)
                return marshal.loads, (marshal.dumps(value),)  # cloudpickle would drop the cell's name
            if id(value) in imported:
                return resolve_name, (imported[id(value)],)
            if hasattr(type(value), "forall"):  # a kernel, which is decorated afresh for the device that checks it
                return _kernel, (value.py_func, value.targetoptions, getattr(value, "simulated_signatures", None))
            return super().reducer_override(value)

    stream = io.BytesIO()
    try:
        Packer(stream).dump(function)
    except (pickle.PicklingError, TypeError, ValueError) as error:
        reason = f"{function.__name__}() uses something of the notebook's that cannot go to another process: {error}."
        raise ValueError(f"{reason} Let it use only its arguments, constants and other functions.") from None
    return pickle.dumps((sources, stream.getvalue()))


def unpack(packed: bytes) -> Any:
    sources, function = pickle.loads(packed)
    for name, lines in sources.items():
        linecache.cache[name] = (sum(map(len, lines)), None, lines, name)
    return pickle.loads(function)


def _kernel(function: Callable[..., Any], options: dict[str, Any], signatures: Any) -> Any:
    from numba import cuda

    kept = ("device", "fastmath", "max_registers", "launch_bounds")
    kernel = cuda.jit(**{name: options[name] for name in kept if options.get(name)})(function)
    if signatures:
        kernel.simulated_signatures = signatures
    return kernel
