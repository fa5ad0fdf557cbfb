"""Python values as the bytes of a kernel's parameters."""

import ctypes
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from attn_numba.device import address
from attn_numba.kernels import numba_internals
from attn_numba.kernels.ptx import TensorMap

_SLOT = 64  # each parameter starts on this boundary, which suits every type, tensor maps included


class AddressSlot(NamedTuple):
    """Where in host memory the parameters hold an array's address."""

    address: int
    role: Any  # the array's, if it is a View that has one
    is_tensor_map: bool = False
    shape: tuple[int, ...] = ()  # of a Numba array, if the kernel serves for any other shape and strides

    def layout(self) -> tuple[ctypes.c_int64, list[ctypes.c_int64], list[ctypes.c_int64]]:
        """The parameters that hold such an array's size, shape and strides, in the order of `array_parameters`."""
        axes = len(self.shape)
        size, _, _, *after = (ctypes.c_int64.from_address(self.address + i * _SLOT) for i in range(-2, 2 * axes + 1))
        return size, after[:axes], after[axes:]


class _Value(NamedTuple):
    data: bytes
    alignment: int = 8
    slots: tuple[AddressSlot, ...] = ()  # counted from the start of `data`


class Parameters:
    """What a launch call wants: an array of pointers, one to each parameter's value."""

    def __init__(self, values: Sequence[_Value]) -> None:
        sizes = [len(value.data) + -len(value.data) % _SLOT for value in values]
        self._values = ctypes.create_string_buffer(sum(sizes) + _SLOT)
        first = ctypes.addressof(self._values) + -ctypes.addressof(self._values) % _SLOT
        starts = list(accumulate(sizes, initial=first))
        self.slots: list[AddressSlot] = []
        for start, value in zip(starts, values, strict=False):
            ctypes.memmove(start, value.data, len(value.data))
            self.slots += _moved(value.slots, start)
        self._pointers = (ctypes.c_void_p * len(starts))(*starts)
        self.address = ctypes.addressof(self._pointers)


def for_numba(args: Sequence[Any], any_layout: bool = False) -> Parameters:
    """`any_layout` says that the kernel reads its arrays' strides, even if they are contiguous."""
    return Parameters(list(_flattened(args, any_layout)))


def _flattened(args: Sequence[Any], any_layout: bool) -> Iterator[_Value]:
    """Numba makes several parameters of a tuple, and of an array."""
    for arg in args:
        if isinstance(arg, tuple):
            yield from _flattened(arg, any_layout)
        elif arg is None:
            yield _Value(bytes(8))  # a pointer that nothing reads
        elif isinstance(arg, TensorMap):
            yield _Value(arg.encode(), _SLOT, (AddressSlot(0, getattr(arg.array, "role", None), is_tensor_map=True),))
        elif getattr(arg, "shape", ()):
            shape = tuple(arg.shape) if any_layout else ()
            for value in map(_pack, numba_internals.array_parameters(arg)):
                yield value._replace(slots=tuple(slot._replace(shape=shape) for slot in value.slots))
        else:
            yield _Value(np.asarray(arg).tobytes())


def for_cuda(args: Sequence[Any], declared: Sequence[np.dtype] | None = None) -> Parameters:
    """`declared` gives Python's own numbers their C type, and catches arguments that do not fit the kernel."""
    if declared is None:
        return Parameters([_pack(arg) for arg in args])
    if len(args) != len(declared):
        raise TypeError(f"the kernel has {len(declared)} parameters, and {len(args)} arguments were given")
    values = []
    for position, (arg, dtype) in enumerate(zip(args, declared, strict=True), start=1):
        value = _pack(np.asarray(arg).astype(dtype)[()] if type(arg) in (bool, int, float) else arg)
        if (size := len(value.data)) != dtype.itemsize:
            raise TypeError(f"the kernel's parameter {position} has {dtype.itemsize} bytes, and its argument {size}")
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


def _pack(value: Any) -> _Value:
    """A NumPy scalar as it is, an array as a pointer, and a tuple as a C struct."""
    if isinstance(value, np.generic):
        return _Value(value.tobytes(), value.itemsize)
    if not isinstance(value, tuple):
        return _Value(np.uint64(address(value)).tobytes(), slots=(AddressSlot(0, getattr(value, "role", None)),))
    data, widest, slots = b"", 1, []
    for field in map(_pack, value):
        data += bytes(-len(data) % field.alignment)
        slots += _moved(field.slots, len(data))
        data, widest = data + field.data, max(widest, field.alignment)
    return _Value(data + bytes(-len(data) % widest), widest, tuple(slots))


def _moved(slots: Sequence[AddressSlot], distance: int) -> list[AddressSlot]:
    return [slot._replace(address=slot.address + distance) for slot in slots]
