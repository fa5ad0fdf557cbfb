"""What `cuda.to_device` gives on the simulator."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike


class DeviceArray:
    """As limited as Numba's device array, so that host code which works here works on a GPU too."""

    __slots__ = ("simulated_array",)

    def __init__(self, array: np.ndarray) -> None:
        self.simulated_array = array

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "strides", "dtype", "size", "ndim", "nbytes"):
            return getattr(self.simulated_array, name)
        raise AttributeError(f"A device array has no attribute {name!r}. For a NumPy array, call .copy_to_host()")

    def __repr__(self) -> str:
        return f"<simulated device array of shape {self.shape} and dtype {self.dtype}>"

    def __len__(self) -> int:
        return len(self.simulated_array)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.simulated_array, dtype)

    def __getitem__(self, index: Any) -> Any:
        part = self.simulated_array[_basic(index)]
        return DeviceArray(part) if isinstance(part, np.ndarray) else part

    def __setitem__(self, index: Any, value: Any) -> None:
        self.simulated_array[_basic(index)] = getattr(value, "simulated_array", value)

    def copy_to_host(self, ary: np.ndarray | None = None, stream: Any = 0) -> np.ndarray:
        if ary is None:
            return self.simulated_array.copy(order="K")
        _copy(ary, self.simulated_array)
        return ary

    def copy_to_device(self, ary: Any, stream: Any = 0) -> None:
        _copy(self.simulated_array, getattr(ary, "simulated_array", ary))

    def is_c_contiguous(self) -> bool:
        return self.simulated_array.flags.c_contiguous

    def is_f_contiguous(self) -> bool:
        return self.simulated_array.flags.f_contiguous

    def reshape(self, *shape: Any, order: Any = "C") -> "DeviceArray":
        reshaped = self.simulated_array.reshape(*shape, order=order)
        if reshaped.size and not np.may_share_memory(reshaped, self.simulated_array):
            raise NotImplementedError("A device array cannot be reshaped if that would need a copy")
        return DeviceArray(reshaped)

    def ravel(self, order: Any = "C", stream: Any = 0) -> "DeviceArray":
        return self.reshape(-1, order=order)

    def squeeze(self, axis: Any = None, stream: Any = 0) -> "DeviceArray":
        return DeviceArray(self.simulated_array.squeeze(axis))

    def view(self, dtype: DTypeLike) -> "DeviceArray":
        return DeviceArray(self.simulated_array.view(dtype))

    def transpose(self, axes: tuple[int, ...] | None = None) -> "DeviceArray":
        """A copy, as in Numba."""
        if axes and tuple(axes) == tuple(range(self.ndim)):
            return self
        if self.ndim != 2:
            raise NotImplementedError("Only a 2-D device array can be transposed")
        return DeviceArray(self.simulated_array.transpose(axes).copy())

    T = property(transpose)


def _basic(index: Any) -> Any:
    parts = index if isinstance(index, tuple) else (index,)
    if not all(isinstance(part, int | np.integer | slice) for part in parts):
        raise TypeError("A device array is indexed with integers and slices only")
    return index


def _copy(target: np.ndarray, source: np.ndarray) -> None:
    if target.dtype != source.dtype:
        raise TypeError(f"incompatible dtype: {target.dtype} vs. {source.dtype}")
    if target.squeeze().shape != source.squeeze().shape:
        raise ValueError(f"incompatible shape: {target.shape} vs. {source.shape}")
    target[...] = source.reshape(target.shape)
