"""Arrays as a Python kernel sees them: a shape and strides over some memory, checked on every axis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from attn_numba.sim.ir.lanes import Group, Value, at, select
from attn_numba.sim.ir.regions import Region
from attn_numba.sim.ops import memory
from attn_numba.sim.report import Action, Fault, sentence


@dataclass(frozen=True, slots=True)
class ArrayView:
    """`offset`, `shape` and `strides` are int64 values, so each thread may have its own slice. Strides are in bytes."""

    region: Region | None  # None when threads look at different regions; `offset` is then a generic address
    dtype: np.dtype
    offset: Value
    shape: tuple[Value, ...]
    strides: tuple[Value, ...]
    name: str

    @classmethod
    def of(cls, region: Region, dtype: np.dtype, shape: Sequence[int], name: str | None = None) -> "ArrayView":
        """A C-ordered array at the start of a region."""
        strides = [dtype.itemsize * np.prod(shape[axis + 1 :], dtype=np.int64) for axis in range(len(shape))]
        sizes = tuple(map(np.int64, shape))
        return cls(region, dtype, np.int64(region.start), sizes, tuple(strides), name or region.name)

    @property
    def address(self) -> Value:
        """The generic address of the first element, as an int64."""
        return self.offset + self.region.address if self.region else self.offset

    def load(self, group: Group, indices: Sequence[Value]) -> Value:
        return memory.load(group, self.region, self.locate(group, indices, "read"), self.dtype)[0]

    def store(self, group: Group, indices: Sequence[Value], value: Value) -> None:
        """`value` must already have the array's dtype."""
        memory.store(group, self.region, self.locate(group, indices, "write"), [value])

    def atomic(self, group: Group, operation: str, indices: Sequence[Value], *operands: Value) -> Value:
        """Apply one of `atomics.OPERATIONS`, and return the old values. Operands must have the array's dtype."""
        return memory.atomic(group, self.region, self.locate(group, indices, "atomic"), operation, operands)

    def locate(self, group: Group, indices: Sequence[Value], action: Action = "read") -> Value:
        """The byte offset of an element, or of a sub-array if there are fewer indices than axes."""
        offset = self.offset
        for axis, index in enumerate(indices):
            size = self.shape[axis]
            if index.dtype != np.int64:
                index = index.astype(np.int64)
            if index.ndim or size.ndim:
                outside = index.view(np.uint64) >= np.uint64(size)  # as unsigned, a negative index is huge
                if group.any(outside):
                    raise self._out_of_bounds(group, group.first(outside), indices, axis, action)
            elif not 0 <= index < size:
                raise self._out_of_bounds(group, group.first(), indices, axis, action)
            offset = offset + index * self.strides[axis]
        return offset

    def select(self, condition: Value, other: "ArrayView") -> "ArrayView":
        shape, strides = select(condition, (self.shape, self.strides), (other.shape, other.strides))
        if self.region is other.region:
            return replace(self, offset=select(condition, self.offset, other.offset), shape=shape, strides=strides)
        return ArrayView(None, self.dtype, select(condition, self.address, other.address), shape, strides, self.name)

    def _out_of_bounds(
        self, group: Group, lane: tuple[int, int], indices: Sequence[Value], axis: int, action: Action
    ) -> Fault:
        chosen = [int(at(index, lane)) for index in indices]
        shape = tuple(int(at(size, lane)) for size in self.shape)
        index, size = chosen[axis], shape[axis]
        which = "the index" if len(shape) == 1 else f"the index on axis {axis}"
        if size == 0:
            why = f"but {self.name} is empty: its shape is {shape}."
            if self.region and self.region.nbytes is None:
                why += " Dynamic shared memory gets its size in bytes from the launch."
        elif -size <= index < 0:
            why = (
                f"and {which} is negative. Numba wraps it round to {index + size}, at the far end of {self.name}, "
                "which is rarely what a kernel means."
            )
        else:
            why = f"but {self.name} has shape {shape}, so {which} must be from 0 to {size - 1}."
        site = group.batch.site(lane, action, f"{self.name}[{', '.join(map(str, chosen))}]")
        return Fault("out-of-bounds", f"{sentence(site.note)}, {why}", sites=(site,))
