"""The device's memory: what has been allocated, and arrays that look into it."""

from dataclasses import dataclass, field
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from attn_numba.sim.runtime.host.redirection import current, lock
from attn_numba.sim.runtime.host.unsupported import refuse

_allocations: WeakValueDictionary[int, np.ndarray] = WeakValueDictionary()  # by address


@dataclass(frozen=True)
class Pointer:
    """An address in an allocation, which it keeps alive. Numba calls this a device array's `gpu_data`."""

    device_pointer: int
    allocation: np.ndarray = field(compare=False, repr=False)

    @classmethod
    def to(cls, array: np.ndarray) -> "Pointer":
        allocation = array
        while isinstance(allocation.base, np.ndarray):
            allocation = allocation.base
        with lock:
            _allocations[allocation.ctypes.data] = allocation
        return cls(array.ctypes.data, allocation)

    @classmethod
    def at(cls, address: int) -> "Pointer":
        for allocation in live():
            if 0 <= address - allocation.ctypes.data < max(allocation.nbytes, 1):
                return cls(address, allocation)
        refuse("memory on a real GPU", "Copy the array to the host, and give that to cuda.to_device().")

    def array(self, shape: tuple[int, ...], dtype: Any, strides: tuple[int, ...]) -> np.ndarray:
        offset = self.device_pointer - self.allocation.ctypes.data
        return np.ndarray(shape, dtype, self.allocation, offset, strides)


def live() -> list[np.ndarray]:
    with lock:
        return list(_allocations.values())


def allocate(shape: tuple[int, ...], dtype: Any, strides: tuple[int, ...]) -> np.ndarray:
    """A new array that nobody has written."""
    dtype = np.dtype(dtype)
    if dtype.hasobject:
        raise TypeError("A GPU cannot hold Python objects: convert the array to numbers with .astype()")
    if min(shape, default=0) < 0:
        raise ValueError(f"An array cannot have the shape {shape}: a size is negative")
    spans = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)] if all(shape) else []
    below, n_bytes = -sum(min(span, 0) for span in spans), sum(map(abs, spans)) + dtype.itemsize * all(shape)
    start = Pointer.to(current().empty((n_bytes,), np.uint8))
    return np.ndarray(shape, dtype, start.allocation, below, strides)
