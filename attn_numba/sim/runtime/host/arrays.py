"""Numba's functions that make arrays: on the device, pinned, mapped and managed."""

import itertools
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from attn_numba.sim.runtime.device_array import DeviceArray, contiguous, integers
from attn_numba.sim.runtime.host.allocations import Pointer, allocate
from attn_numba.sim.runtime.host.streams import check_stream
from attn_numba.sim.runtime.host.unsupported import ONE_PROCESS, refusing


class ManagedArray(np.ndarray):
    """Mapped or managed memory: a NumPy array that kernels use where it lies."""

    __cuda_memory__ = __cuda_ndarray__ = True

    @property
    def simulated_array(self) -> np.ndarray:
        return self.view(np.ndarray)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return DeviceArray.of(self.simulated_array).__cuda_array_interface__

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """What NumPy computes from it lies in ordinary memory."""
        return array[()] if return_scalar else array

    def copy_to_host(self, ary: np.ndarray | None = None, stream: Any = 0) -> np.ndarray:
        return DeviceArray.of(self.simulated_array).copy_to_host(ary, stream)

    def copy_to_device(self, ary: Any, stream: Any = 0) -> None:
        DeviceArray.of(self.simulated_array).copy_to_device(np.asarray(ary), stream)


def to_device(obj: Any, stream: Any = 0, copy: bool = True, to: Any = None) -> Any:
    if to is None:
        if hasattr(obj, "simulated_array"):
            return obj
        if is_cuda_array(obj):
            return as_cuda_array(obj)
        record, obj = isinstance(obj, np.void), contiguous(np.asarray(obj))
        array = allocate(obj.shape, obj.dtype, obj.strides)
        to = DeviceArray.of(array[()] if record else array, stream)
    if copy:
        to.copy_to_device(obj, stream)
    return to


def pinned_array(shape: Any, dtype: DTypeLike = np.float64, strides: Any = None, order: str = "C") -> np.ndarray:
    if isinstance(shape, np.integer):
        raise TypeError(f"Numba does not take a NumPy integer as a shape: write int({shape}), or a tuple")
    shape = integers("shape", shape)
    return allocate(shape, dtype, integers("strides", strides) if strides else _strides(shape, dtype, order))


def device_array(
    shape: Any, dtype: DTypeLike = np.float64, strides: Any = None, order: str = "C", stream: Any = 0
) -> DeviceArray:
    check_stream(stream)
    return DeviceArray.of(pinned_array(shape, dtype, strides, order), stream)


def managed_array(
    shape: Any, dtype: DTypeLike = np.float64, strides: Any = None, order: str = "C", *_: Any, **__: Any
) -> np.ndarray:
    return pinned_array(shape, dtype, strides, order).view(ManagedArray)


def _strides(shape: tuple[int, ...], dtype: DTypeLike, order: str) -> tuple[int, ...]:
    if order not in ("C", "F"):
        raise ValueError(f"order must be 'C' or 'F', not {order!r}")
    return _packed(shape, dtype, list(range(len(shape)))[:: -1 if order == "C" else 1])


def _packed(shape: tuple[int, ...], dtype: DTypeLike, axes: list[int]) -> tuple[int, ...]:
    """Strides with no gaps, which grow along `axes`."""
    steps = itertools.accumulate((shape[axis] for axis in axes), operator.mul, initial=np.dtype(dtype).itemsize)
    return tuple(step for _, step in sorted(zip(axes, steps, strict=False)))


def _like(make: Callable[..., Any]) -> Callable[..., Any]:
    def make_like(ary: Any, *args: Any, **options: Any) -> Any:
        if ary.flags["C_CONTIGUOUS"] or ary.flags["F_CONTIGUOUS"]:
            strides = _strides(ary.shape, ary.dtype, "C" if ary.flags["C_CONTIGUOUS"] else "F")
        else:
            strides = _packed(ary.shape, ary.dtype, sorted(range(ary.ndim), key=ary.strides.__getitem__))
        return make(ary.shape, ary.dtype, strides, "C", *args, **options)

    return make_like


@contextmanager
def mapped(*arylist: np.ndarray, stream: Any = 0) -> Iterator[Any]:
    arrays = [contiguous(array).view(ManagedArray) for array in arylist]
    yield arrays[0] if len(arrays) == 1 else arrays


def is_cuda_array(obj: Any) -> bool:
    return hasattr(obj, "__cuda_array_interface__")


def as_cuda_array(obj: Any, sync: bool = True) -> DeviceArray:
    if isinstance(obj, DeviceArray):
        return obj.bind(obj.stream)
    if not is_cuda_array(obj):
        raise TypeError(f"A {type(obj).__name__} is not on the device: it has no __cuda_array_interface__")
    return from_cuda_array_interface(obj.__cuda_array_interface__)


def from_cuda_array_interface(desc: dict[str, Any], owner: Any = None, sync: bool = True) -> DeviceArray:
    if desc.get("mask") is not None:
        raise NotImplementedError("Numba does not take masked arrays")
    shape, dtype = desc["shape"], desc["typestr"]
    return DeviceArray(shape, desc.get("strides") or _strides(shape, dtype, "C"), dtype, 0, Pointer.at(desc["data"][0]))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "to_device": to_device,
    "device_array": device_array,
    "device_array_like": _like(device_array),
    "pinned_array": pinned_array,
    "pinned_array_like": _like(pinned_array),
    "mapped_array": managed_array,
    "mapped_array_like": _like(managed_array),
    "managed_array": managed_array,
    "pinned": lambda *arylist: nullcontext(),
    "mapped": mapped,
    "is_cuda_array": is_cuda_array,
    "as_cuda_array": as_cuda_array,
    "from_cuda_array_interface": from_cuda_array_interface,
    "open_ipc_array": refusing("cuda.open_ipc_array(), or of any memory that processes share", ONE_PROCESS),
}
