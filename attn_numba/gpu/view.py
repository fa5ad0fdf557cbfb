"""A plain description of an array in GPU memory, whoever owns it."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from attn_numba.device import address


@dataclass(frozen=True)
class View:
    pointer: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    dtype: np.dtype
    owner: Any  # keeps the memory alive

    @classmethod
    def of(cls, array: Any) -> "View":
        return cls(address(array), tuple(array.shape), tuple(array.strides), array.dtype, array)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        layout = {"shape": self.shape, "strides": self.strides, "typestr": self.dtype.str}
        return {**layout, "data": (self.pointer, False), "version": 3}

    def with_four_axes(self) -> "View":
        missing = 4 - len(self.shape)
        return replace(self, shape=(1,) * missing + self.shape, strides=(0,) * missing + self.strides)

    def reinterpreted(self, dtype: DTypeLike) -> "View":
        new = np.dtype(dtype)
        count, left_over = divmod(self.shape[-1] * self.dtype.itemsize, new.itemsize)
        if left_over or self.strides[-1] != self.dtype.itemsize:
            raise ValueError(f"rows of {self.shape[-1]} {self.dtype}, {self.strides[-1]} bytes apart, are not {new}")
        return replace(self, shape=(*self.shape[:-1], count), strides=(*self.strides[:-1], new.itemsize), dtype=new)
