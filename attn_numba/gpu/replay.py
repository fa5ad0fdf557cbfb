"""A call on PyTorch tensors that can be repeated on others of the same layout, for the price of new addresses.

While a model generates, k and v are longer at every call, and may have other strides. If the launches know of those
only through the parameters of the two arrays, a repeat writes them there too.
"""

import ctypes
import math
import threading
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np

from attn_numba.gpu import driver
from attn_numba.gpu.device import Gpu, allocated
from attn_numba.gpu.foreign import PYTORCH

_BOUNDARY = 512  # bytes: PyTorch starts every allocation on one
_K, _V = 1, 2  # their roles in a forward call

CacheLayout: TypeAlias = tuple[int, tuple[int, ...], tuple[int, ...]]
"""The length of k and v, and the strides of each as PyTorch counts them: in elements, and for the axes that it has."""


class Replay:
    """The launches and the workspace that a device has recorded. It holds none of their arrays."""

    def __init__(self, device: Gpu) -> None:
        launches = device.launches or []
        self._starts = [launch.start for launch in launches]
        self._parameters = [launch.parameters for launch in launches]  # the memory that the starts point to
        sizes = [view.size * view.dtype.itemsize for view in device.workspace]  # one allocation holds them all
        *self._offsets, self._bytes = accumulate((size + -size % _BOUNDARY for size in sizes), initial=0)
        self._stream = PYTORCH.stream_finder(device.ordinal)
        self._ordinal, self._context = device.ordinal, int(driver.primary_context(device.ordinal))
        self._lock = threading.Lock()  # the parameters are shared until the launch call has copied them
        self._mapped: list[int] | None = None  # the addresses in the tensor maps
        self._current, self._remap = driver.function("cuCtxGetCurrent"), driver.function("cuTensorMapReplaceAddress")
        slots = [slot for parameters in self._parameters for slot in parameters.slots]
        self.is_complete = all(slot.role is not None for slot in slots)  # every array in it can be swapped
        self._maps = [(driver.api().CUtensorMap(_ptr=one.address), one.role) for one in slots if one.is_tensor_map]
        self._pointers = [
            (ctypes.c_uint64.from_address(one.address), one.role) for one in slots if not one.is_tensor_map
        ]
        self._cache_slots = [slot for slot in slots if slot.role in (_K, _V)]
        self._lengths: list[tuple[Any, int]] = []  # a parameter, and what it holds for each key
        self._strides: list[tuple[Any, int, int]] = []  # a parameter, its array's role, and its axis there
        self._itemsize = 0

    def let_cache_grow(self, k: Any) -> bool:
        """Get ready for a `CacheLayout` with every repeat, unless k or v reaches a kernel in a form that fixes it."""
        if not all(len(slot.shape) == 4 for slot in self._cache_slots):
            return False
        self._itemsize = k.element_size()
        for slot in self._cache_slots:
            size, shape, strides = slot.layout()
            self._lengths += (size, math.prod(slot.shape) // slot.shape[2]), (shape[2], 1)
            self._strides += ((stride, slot.role, axis) for axis, stride in enumerate(strides[4 - k.ndim : 3]))
        return True

    def repeat(self, like: Any, addresses: list[int], cache: CacheLayout | None = None) -> None:
        """`addresses[role]` takes the place of the array that had that role. `like` is any tensor on the GPU."""
        if int(self._current()) != self._context:
            with driver.on_device(self._ordinal):
                return self.repeat(like, addresses, cache)
        if self._offsets:  # freed on return: PyTorch reuses it only for later work on this stream
            elements = self._bytes // like.element_size()  # a shape or a type as an argument costs a microsecond more
            workspace = allocated(lambda *_: like.new_empty(elements), (self._bytes,), np.uint8)
            addresses = [*addresses, *map(workspace.data_ptr().__add__, self._offsets)]
        stream = self._stream()
        with self._lock:
            for pointer, role in self._pointers:
                pointer.value = addresses[role]
            if cache:
                (length, k_strides, v_strides), itemsize = cache, self._itemsize
                for parameter, each in self._lengths:
                    parameter.value = each * length
                for parameter, role, axis in self._strides:
                    parameter.value = (k_strides if role == _K else v_strides)[axis] * itemsize
            mapped, self._mapped = self._mapped, None  # an interrupt must not leave maps that are taken for up to date
            for tensor_map, role in self._maps:
                if not mapped or addresses[role] != mapped[role]:
                    self._remap(tensor_map, addresses[role])
            self._mapped = addresses
            for start in self._starts:
                start(stream)
