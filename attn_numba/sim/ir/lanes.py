"""Values that many threads hold at once, and the groups of threads that hold them.

A batch of blocks runs together. A *value* is a NumPy scalar, when all threads agree on it, or a 2-D array that
broadcasts to `(blocks, threads)`: `threadIdx.x` has shape `(1, threads)` and `blockIdx.x` shape `(blocks, 1)`.
Broadcasting then keeps each result as small as it can be, which is where the simulator's speed comes from.

The threads axis is padded to whole warps. Lanes outside a group's mask hold rubbish, and arithmetic runs on them too.
Values are shared freely, so none is ever changed in place.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from attn_numba.sim.report import Line
    from attn_numba.sim.state.batch import Batch

WARP = 32

Value: TypeAlias = Any
Mask: TypeAlias = np.ndarray
"""Booleans of shape `(blocks, threads)`, or `(1, threads)` when all blocks agree."""


@dataclass(frozen=True, slots=True)
class Tainted:
    """A value that, in some `lanes`, was computed from a register that nobody had set."""

    value: Value
    lanes: Value
    line: "Line | None"  # where that register was first computed with
    dtype: None = None  # so that a reader's test of the type finds these too


class Group:
    """Threads that are at the same step. Each group has registers of its own, so writing one needs no mask."""

    def __init__(self, batch: "Batch", mask: Mask, registers: dict[Hashable, Any], pc: int = 0) -> None:
        self.batch = batch
        self.mask = mask
        self.registers = registers
        self.pc = pc

    def only(self, condition: Value) -> "Group | None":
        """The threads for which `condition` holds, sharing this group's registers. None if there are none."""
        if not condition.ndim:
            return self if condition else None
        mask = self.mask & condition
        count = np.count_nonzero(mask)
        if not count:
            return None
        if count * (self.batch.blocks // len(mask)) == self.lanes:
            return self
        return Group(self.batch, compact(mask), self.registers, self.pc)

    def any(self, condition: Value) -> bool:
        """Whether `condition` holds for some thread of the group."""
        return bool(np.count_nonzero(condition)) and bool(np.count_nonzero(self.mask & condition))

    def first(self, condition: Value = True) -> tuple[int, int]:
        """The lane, as (block of the batch, thread), of the first thread for which `condition` holds."""
        return self._leader if condition is True else first_lane(self.mask & condition)

    def uniform(self, value: Value) -> Value | None:
        """The scalar that all threads of the group hold, or None if they differ."""
        if not np.ndim(value):
            return value
        candidate = at(value, self.first())
        return None if self.any(value != candidate) else candidate

    def partition(self, value: Value) -> Iterator[tuple["Group", Any]]:
        """The threads that agree on `value`, and what they hold, for each different value in turn."""
        rest: Group | None = self
        while rest:
            held = at(value, rest.first())
            if part := rest.only(value == held):
                yield part, held
            rest = None if part is rest else rest.only(value != held)

    @cached_property
    def _leader(self) -> tuple[int, int]:
        return first_lane(self.mask)

    @cached_property
    def mask_bytes(self) -> bytes:
        return self.mask.tobytes()

    @cached_property
    def columns(self) -> np.ndarray:
        """The threads that are active in the mask's first row."""
        return np.flatnonzero(self.mask[0])

    @cached_property
    def members(self) -> tuple[np.ndarray, ...]:
        """The block and the thread of each active lane, in that order."""
        return np.nonzero(np.broadcast_to(self.mask, (self.batch.blocks, self.batch.threads)))

    @cached_property
    def lanes(self) -> int:
        return int(np.count_nonzero(self.mask)) * (self.batch.blocks // len(self.mask))

    @cached_property
    def warps(self) -> int:
        return int(np.count_nonzero(lane_bits(self.mask))) * (self.batch.blocks // len(self.mask))

    @cached_property
    def warp_bits(self) -> int:
        """A bit for each warp of the first block that has a thread here."""
        return int.from_bytes(np.packbits(lane_bits(self.mask)[0] != 0, bitorder="little").tobytes(), "little")


def first_lane(mask: Mask) -> tuple[int, int]:
    return divmod(int(np.argmax(mask)), mask.shape[1])


def at(value: Value, lane: tuple[int, int]) -> Any:
    """What one lane holds."""
    if not np.ndim(value):
        return value
    return value[lane[0] % value.shape[0], lane[1] % value.shape[1]]


def select(condition: Value, chosen: Any, other: Any) -> Any:
    """`chosen` where `condition` holds and `other` elsewhere.

    Both may be values, tuples of them, or objects with a method `select(condition, other)`.
    """
    if chosen is other or other is None:
        return chosen
    if chosen is None:
        return other
    if isinstance(chosen, np.ndarray | np.generic) and isinstance(other, np.ndarray | np.generic):
        if chosen.dtype != other.dtype and chosen.itemsize == other.itemsize:
            other = other.view(chosen.dtype)  # a PTX register is only bits
        if not chosen.ndim and not other.ndim and chosen.tobytes() == other.tobytes():
            return chosen
        return np.where(condition, chosen, other)[()]
    if isinstance(chosen, Tainted) or isinstance(other, Tainted):
        a, b = (side if isinstance(side, Tainted) else Tainted(side, np.False_, None) for side in (chosen, other))
        return Tainted(select(condition, a.value, b.value), select(condition, a.lanes, b.lanes), a.line or b.line)
    if isinstance(chosen, tuple) and isinstance(other, tuple) and len(chosen) == len(other):
        return tuple(select(condition, a, b) for a, b in zip(chosen, other, strict=True))
    if type(chosen) is type(other) and hasattr(chosen, "select"):
        return chosen.select(condition, other)
    if all(isinstance(side, int | float | np.ndarray | np.generic) for side in (chosen, other)):
        return chosen if np.array_equal(chosen, other) else np.where(condition, chosen, other)[()]
    return chosen  # of two different kinds, as what is left in a temporary may be, neither is read again


def compact(value: np.ndarray) -> np.ndarray:
    """One row in place of many, if all blocks agree."""
    return value[:1] if len(value) > 1 and not np.count_nonzero(value != value[:1]) else value


def widen(value: Value, threads: int) -> np.ndarray:
    """The value with a column for every thread, and still one row if all blocks agree."""
    if value.ndim and value.shape[1] == threads:
        return value
    wide = np.empty((len(value) if value.ndim else 1, threads), value.dtype)
    wide[...] = value
    return wide


def by_warp(value: np.ndarray) -> np.ndarray:
    """A widened value as `(blocks, warps, 32)`."""
    return value.reshape(len(value), -1, WARP)


def lane_bits(mask: Mask) -> np.ndarray:
    """A mask as one uint32 for each warp, with a bit for each lane: shape `(blocks, warps)`."""
    return np.packbits(np.ascontiguousarray(mask), axis=1, bitorder="little").view("<u4")


def each_lane(per_warp: np.ndarray) -> np.ndarray:
    """Give every lane its warp's entry of a `(blocks, warps)` array."""
    return per_warp.repeat(WARP, axis=1)
