"""Arrays while a kernel runs: slicing, reshaping, and finding an element."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from attn_numba.sim.ir.lanes import Group, Value
from attn_numba.sim.ops.arrays import ArrayView
from attn_numba.sim.report import Action, Fault

_ZERO, _ONE = np.int64(0), np.int64(1)


class Stray(NamedTuple):
    """Some lanes took a row that does not exist. That is no fault until they touch it."""

    lanes: Value
    parent: ArrayView
    indices: tuple[Value, ...]


@dataclass(frozen=True, slots=True)
class CheckedView(ArrayView):
    strays: tuple[Stray, ...] = ()

    @classmethod
    def like(cls, view: ArrayView, strays: tuple[Stray, ...] = ()) -> "CheckedView":
        return cls(view.region, view.dtype, view.offset, view.shape, view.strides, view.name, strays)

    def find(self, group: Group, indices: Sequence[Value], action: Action, name: str) -> Value:
        """The byte offset of an element. A finding calls the array by `name`, as the source line does."""
        for lanes, parent, taken in self.strays:
            if culprits := group.only(lanes):
                parent.locate(culprits, taken, action)
        try:
            return self.locate(group, indices, action)
        except Fault:
            return replace(self, name=name).locate(group, indices, action)

    def select(self, condition: Value, other: ArrayView) -> "CheckedView":
        assert isinstance(other, CheckedView)
        strays = [stray._replace(lanes=stray.lanes & condition) for stray in self.strays]
        strays += [stray._replace(lanes=stray.lanes & ~condition) for stray in other.strays]
        return CheckedView.like(ArrayView.select(self, condition, other), tuple(s for s in strays if s.lanes.any()))


def subscript(view: CheckedView, name: str, parts: Sequence[Value]) -> CheckedView:
    """Each of the leading axes has an int64 value, or a (start, stop, step) with None for what was left out."""
    offset, shape, strides, stray = view.offset, [], [], np.False_
    for part, size, stride in zip(parts, view.shape, view.strides, strict=False):
        if isinstance(part, tuple):
            start, stop, step = part
            part, length, step = _clamp(start, stop, step, size)
            shape.append(length)
            strides.append(stride * step)
        elif part.ndim or size.ndim or not 0 <= part < size:
            stray = stray | (part < 0) | (part >= size)
        offset = offset + part * stride
    strays = view.strays
    if stray is not np.False_ and stray.any():
        taken = tuple(_ZERO if isinstance(part, tuple) else part for part in parts)
        strays += (Stray(stray, replace(view, name=name), taken),)
    rest = slice(len(parts), None)
    return CheckedView(
        view.region, view.dtype, offset, (*shape, *view.shape[rest]), (*strides, *view.strides[rest]), name, strays
    )


def _clamp(start: Value, stop: Value, step: Value, size: Value) -> tuple[Value, Value, Value]:
    """The first index, the length and the step of a slice, by Python's rules."""
    if all(bound is None or not bound.ndim for bound in (start, stop, step, size)) and step != 0:
        chosen = range(size)[start:stop:step]
        return np.int64(chosen.start), np.int64(len(chosen)), np.int64(chosen.step)
    step = _ONE if step is None else step
    backwards = np.int64(step < 0)
    low, high = -backwards, size - backwards

    def bound(given: Value, is_start: bool) -> Value:
        if given is None:
            return np.where(backwards == is_start, high, low)[()]
        return np.minimum(np.maximum(given + size * (given < 0), low), high)

    first = bound(start, is_start=True)
    return first, np.maximum(-((first - bound(stop, is_start=False)) // step), _ZERO), step


def size(view: CheckedView) -> Value:
    return math.prod(view.shape, start=_ONE)


def field(view: CheckedView, dtype: np.dtype, offset: int) -> CheckedView:
    """What lies at one offset in every element. If that is a small array, its axes come last."""
    inner = tuple(map(np.int64, dtype.shape))
    shape, strides = view.shape + inner, view.strides + _contiguous_strides(inner, dtype.base)
    return replace(view, dtype=dtype.base, offset=view.offset + offset, shape=shape, strides=strides)


def transposed(view: CheckedView) -> CheckedView:
    return replace(view, shape=view.shape[::-1], strides=view.strides[::-1])


def completed(view: CheckedView, shape: Sequence[Value]) -> tuple[Value, ...]:
    """A new shape for a view, with its -1 worked out."""
    given = math.prod((np.where(length < 0, _ONE, length)[()] for length in shape), start=_ONE)
    return tuple(np.where(length < 0, size(view) // given, length)[()] for length in shape)


def reshaped(view: CheckedView, shape: Sequence[Value]) -> CheckedView:
    """`view` must be C-contiguous."""
    shape = completed(view, shape)
    return replace(view, shape=shape, strides=_contiguous_strides(shape, view.dtype))


def _contiguous_strides(shape: Sequence[Value], dtype: np.dtype) -> tuple[Value, ...]:
    return tuple(math.prod(shape[axis + 1 :], start=np.int64(dtype.itemsize)) for axis in range(len(shape)))


def reinterpreted(view: CheckedView, dtype: np.dtype) -> CheckedView:
    """If the two types differ in size, the last axis must be contiguous."""
    if dtype.itemsize == view.dtype.itemsize:
        return replace(view, dtype=dtype)
    shape = (*view.shape[:-1], view.shape[-1] * view.dtype.itemsize // dtype.itemsize)
    return replace(view, dtype=dtype, shape=shape, strides=(*view.strides[:-1], np.int64(dtype.itemsize)))
