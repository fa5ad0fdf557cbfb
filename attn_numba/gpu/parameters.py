"""Python values as the bytes of a kernel's parameters."""

import ctypes
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from attn_numba.device import address
from attn_numba.kernels import numba_internals

_SLOT = 16  # each parameter starts on this boundary, which suits every type


class Parameters:
    """What a launch call wants: an array of pointers, one to each parameter's value."""

    def __init__(self, values: Sequence[bytes]) -> None:
        padded = [value + bytes(-len(value) % _SLOT) for value in values]
        self._values = ctypes.create_string_buffer(b"".join(padded))
        starts = np.cumsum([ctypes.addressof(self._values), *map(len, padded)]).tolist()
        self._pointers = (ctypes.c_void_p * len(starts))(*starts)
        self.address = ctypes.addressof(self._pointers)


def for_numba(args: Sequence[Any]) -> Parameters:
    values = []
    for arg in args:
        is_array = getattr(arg, "shape", ())
        numbers = numba_internals.array_parameters(address(arg), arg) if is_array else [arg]
        values += [np.asarray(number).tobytes() for number in numbers]
    return Parameters(values)


def for_cuda(args: Sequence[Any], declared: Sequence[np.dtype] | None = None) -> Parameters:
    """`declared` gives Python's own numbers their C type, and catches arguments that do not fit the kernel."""
    if declared is None:
        return Parameters([_pack(arg)[0] for arg in args])
    if len(args) != len(declared):
        raise TypeError(f"the kernel has {len(declared)} parameters, and {len(args)} arguments were given")
    values = []
    for position, (arg, dtype) in enumerate(zip(args, declared, strict=True), start=1):
        value = np.asarray(arg).astype(dtype).tobytes() if type(arg) in (bool, int, float) else _pack(arg)[0]
        if len(value) != dtype.itemsize:
            raise TypeError(f"the kernel's parameter {position} has {dtype.itemsize} bytes; its argument, {len(value)}")
        values.append(value)
    return Parameters(values)


def declared_types(ptx: str, name: str) -> list[np.dtype] | None:
    """The parameters of a kernel in PTX, or None if there is no such kernel."""
    header = re.search(rf"\.entry\s+{re.escape(name)}\s*\(([^)]*)\)", ptx)
    if not header:
        return None
    found = re.findall(r"\.param[^,]*?\.([busf])(8|16|32|64)\b[^,\[]*(?:\[(\d+)\])?", header[1])
    kinds = {"b": "u", "u": "u", "s": "i", "f": "f"}
    return [np.dtype(f"V{count}" if count else f"{kinds[kind]}{int(bits) // 8}") for kind, bits, count in found]


def _pack(value: Any) -> tuple[bytes, int]:
    """A value's bytes and alignment. A tuple is a C struct."""
    if isinstance(value, np.generic):
        return value.tobytes(), value.itemsize
    if not isinstance(value, tuple):
        return np.uint64(address(value)).tobytes(), 8
    packed, widest = b"", 1
    for field, alignment in map(_pack, value):
        packed += bytes(-len(packed) % alignment) + field
        widest = max(widest, alignment)
    return packed + bytes(-len(packed) % widest), widest
