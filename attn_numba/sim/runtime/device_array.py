"""What `cuda.to_device` gives on the simulator."""

import ctypes
import operator
from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import DTypeLike

from attn_numba.kernels.numba_internals import DEVICE_ARRAY_CLASS
from attn_numba.sim.runtime.host.allocations import Pointer, allocate
from attn_numba.sim.runtime.host.streams import check_stream
from attn_numba.sim.runtime.host.unsupported import ONE_PROCESS, refuse, refusing


class DeviceArray:
    """As limited as Numba's `DeviceNDArray`, so that host code which works here works on a GPU too."""

    __cuda_memory__ = __cuda_ndarray__ = True
    simulated_array: Any

    def __init__(
        self, shape: Any, strides: Any, dtype: DTypeLike, stream: Any = 0, gpu_data: Pointer | None = None
    ) -> None:
        make = gpu_data.array if gpu_data else allocate
        self.simulated_array, self.stream = make(integers("shape", shape), dtype, integers("strides", strides)), stream

    @classmethod
    def of(cls, array: np.ndarray | np.void, stream: Any = 0) -> "DeviceArray":
        """This memory, which from now on counts as the device's."""
        made = object.__new__(DeviceRecord if isinstance(array, np.void) else DeviceArray)
        made.simulated_array, made.stream = array, stream
        return made

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For `isinstance(array, DeviceNDArray)`."""
        return DEVICE_ARRAY_CLASS

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return DeviceArray.of, (self.simulated_array, self.stream)

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "strides", "dtype", "size", "ndim", "nbytes"):
            return getattr(self.simulated_array, name)
        raise AttributeError(f"A device array has no attribute {name!r}. For a NumPy array, call .copy_to_host()")

    def __repr__(self) -> str:
        return f"<simulated device array of shape {self.shape} and dtype {self.dtype}>"

    def __len__(self) -> int:
        return len(self.simulated_array)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("A device array cannot become a NumPy array with copy=False: it has to be copied")
        return np.asarray(self.copy_to_host(), dtype)

    def __getitem__(self, index: Any) -> Any:
        part = self.simulated_array[self._checked(index)]
        return DeviceArray.of(part, self.stream) if isinstance(part, np.ndarray | np.void) else part

    def __setitem__(self, index: Any, value: Any) -> None:
        values = value.simulated_array if isinstance(value, DeviceArray) else contiguous(np.asarray(value))
        if values.ndim > (ndim := np.ndim(self.simulated_array[self._checked(index)])):
            raise ValueError(f"A {values.ndim}-D array cannot be assigned to a {ndim}-D part of a device array")
        if values.dtype.kind == "c" != self.dtype.kind:
            raise TypeError(f"A complex number cannot be assigned to a device array of {self.dtype}")
        self.simulated_array[index] = values

    def _checked(self, index: Any) -> Any:
        parts = index if isinstance(index, tuple) else (index,)
        if not all(isinstance(part, int | np.integer | slice) for part in parts):
            raise TypeError("A device array is indexed with integers and slices only")
        if min(self.strides, default=0) < 0:
            refuse("indexing a reversed device array, which Numba gets wrong", "Index the array that it came from.")
        return index

    def getitem(self, item: Any, stream: Any = 0) -> Any:
        return self.bind(stream or self.stream)[item]

    def setitem(self, key: Any, value: Any, stream: Any = 0) -> None:
        self[key] = value

    def copy_to_host(self, ary: np.ndarray | None = None, stream: Any = 0) -> np.ndarray:
        check_stream(stream)
        if min(self.strides, default=0) < 0:
            raise NotImplementedError(f"Numba cannot copy a device array with negative strides, {self.strides}")
        if ary is None:
            return np.array(self.simulated_array, order="K")
        _copy(ary, self.simulated_array)
        return ary

    def copy_to_device(self, ary: Any, stream: Any = 0) -> None:
        check_stream(stream)
        if ary.size:
            target = _core(contiguous(np.asarray(self.simulated_array)))
            if isinstance(ary, DeviceArray):
                _copy(target, _core(contiguous(ary.simulated_array)))
            else:
                _copy(target, np.asarray(_core(ary), order="C" if target.flags.c_contiguous else "F"))

    def bind(self, stream: Any = 0) -> "DeviceArray":
        return DeviceArray.of(self.simulated_array, stream)

    def split(self, section: int, stream: Any = 0) -> Iterator["DeviceArray"]:
        if self.strides != (self.dtype.itemsize,):
            raise ValueError("Only a contiguous 1-D device array can be split")
        for start in range(0, self.size, section):
            yield self.getitem(slice(start, start + section), stream)

    @property
    def flags(self) -> dict[str, bool]:
        return {"C_CONTIGUOUS": self.is_c_contiguous(), "F_CONTIGUOUS": self.is_f_contiguous()}

    def is_c_contiguous(self) -> bool:
        return self.simulated_array.flags.c_contiguous and not self._is_broadcast()

    def is_f_contiguous(self) -> bool:
        return self.simulated_array.flags.f_contiguous and not self._is_broadcast()

    def _is_broadcast(self) -> bool:
        return self.size > 0 and 0 in self.strides  # to Numba, even along an axis of size 1

    def reshape(self, *shape: Any, order: Any = "C") -> "DeviceArray":
        """As in Numba, the elements stay where they lie, whichever order they were in before."""
        if shape in (self.shape, (self.shape,)):
            return self.bind()
        if not any(self.flags.values()):
            raise NotImplementedError("A device array that is not contiguous cannot be reshaped: that needs a copy")
        order = ("F" if self.is_f_contiguous() else "C") if order == "A" else order
        return DeviceArray.of(self.simulated_array.ravel("K").reshape(*shape or [()], order=order))

    def ravel(self, order: Any = "C", stream: Any = 0) -> "DeviceArray":
        if not {"C": self.is_c_contiguous(), "F": self.is_f_contiguous()}.get(order, any(self.flags.values())):
            raise NotImplementedError(f"A device array that is not contiguous in order {order!r} cannot be ravelled")
        return DeviceArray.of(self.simulated_array.ravel(order), stream or self.stream)

    def squeeze(self, axis: Any = None, stream: Any = 0) -> "DeviceArray":
        if axis is not None and np.min(axis) < 0:
            refuse("squeezing a negative axis, which Numba leaves in place", "Count the axis from 0.")
        return DeviceArray.of(self.simulated_array.squeeze(axis), stream or self.stream)

    def view(self, dtype: DTypeLike) -> "DeviceArray":
        if np.dtype(dtype).itemsize != self.dtype.itemsize and not self.is_c_contiguous():
            raise ValueError("To be viewed as a dtype of another size, a device array must be C-contiguous")
        return DeviceArray.of(self.simulated_array.view(dtype), self.stream)

    def transpose(self, axes: tuple[int, ...] | None = None) -> "DeviceArray":
        """A copy, as in Numba."""
        if axes and tuple(axes) == tuple(range(self.ndim)):
            return self
        if self.ndim != 2:
            raise NotImplementedError("Only a 2-D device array can be transposed")
        if axes is not None and set(axes) != {0, 1}:
            raise ValueError(f"The axes of a 2-D device array are 0 and 1, not {axes!r}")
        step = self.dtype.itemsize
        transposed = DeviceArray(self.shape[::-1], (self.shape[0] * step, step), self.dtype, self.stream)
        transposed.simulated_array[...] = self.simulated_array.T
        return transposed

    T = property(transpose)
    get_ipc_handle = refusing("get_ipc_handle(), or of any memory that processes share", ONE_PROCESS)

    @property
    def gpu_data(self) -> Pointer:
        return Pointer.to(np.asarray(self.simulated_array))

    @property
    def alloc_size(self) -> int:
        low, high = byte_bounds(np.asarray(self.simulated_array))
        return high - low if self.size else 0

    @property
    def device_ctypes_pointer(self) -> ctypes.c_void_p:
        return ctypes.c_void_p(self.gpu_data.device_pointer)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """Only the simulator can use this address."""
        return {
            "shape": self.shape,
            "strides": None if self.is_c_contiguous() else self.strides,
            "data": (self.gpu_data.device_pointer, False),
            "typestr": self.dtype.str,
            "stream": int(self.stream) if self.stream else None,
            "version": 3,
        }

    @property
    def _numba_type_(self) -> Any:
        return numba.typeof(self.simulated_array)


class DeviceRecord(DeviceArray):
    """One element of a device array that has fields."""

    def _checked(self, index: Any) -> Any:
        if not isinstance(index, str):
            raise TypeError(f"A record on the device is indexed with the name of a field: one of {self.dtype.names}")
        return index


def integers(name: str, given: Any) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, given if np.iterable(given) else [given]))
    except TypeError:
        raise TypeError(f"{name} must be an integer or a tuple of integers, not {given!r}") from None


def contiguous(array: np.ndarray) -> np.ndarray:
    """Numba copies an array as one stretch of bytes."""
    if not _core(array).flags.forc:
        raise ValueError(
            "An array must be contiguous to be copied to or within the device, and this one has gaps. "
            "For a NumPy array, use np.ascontiguousarray()"
        )
    return array


def _core(array: np.ndarray) -> np.ndarray:
    """Without the axes along which it is broadcast."""
    if not array.size or not array.ndim:
        return array
    return array[(*(slice(None) if stride else 0 for stride in array.strides), ...)]


def _copy(target: np.ndarray, source: np.ndarray) -> None:
    if target.dtype != source.dtype:
        raise TypeError(f"incompatible dtype: {target.dtype} vs. {source.dtype}")
    if target.squeeze().shape != source.squeeze().shape:
        raise ValueError(f"incompatible shape: {target.shape} vs. {source.shape}")
    if target.size and target.squeeze().strides != source.squeeze().strides:
        raise ValueError(f"incompatible strides: {target.strides} vs. {source.strides}")
    target[...] = source.reshape(target.shape)
