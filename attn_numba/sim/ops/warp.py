"""Instructions by which the lanes of a warp see each other's registers. Both front ends build them from here.

Each function adds steps that leave their answer in the register `result`. An expression may be evaluated more than
once, so it must only read registers.
"""

from collections.abc import Callable, Hashable
from typing import Literal, TypeAlias

import numpy as np

from attn_numba.sim.ir.lanes import WARP, Group, Value, at, by_warp, each_lane, lane_bits, widen
from attn_numba.sim.ir.program import Builder, Expression
from attn_numba.sim.ops.sync import FULL_WARP, converge
from attn_numba.sim.report import Fault, sentence

Shuffle: TypeAlias = Literal["idx", "up", "down", "bfly"]

_LANE_BITS = np.uint32(1) << np.arange(WARP, dtype=np.uint32)


def shuffle(
    b: Builder,
    result: Hashable,
    mode: Shuffle,
    members: Expression,
    value: Expression,
    operand: Expression,
    *,
    control: Expression | None = None,
    in_range: Hashable | None = None,
) -> None:
    """Each lane reads another's `value`. `control` is PTX's packed segment mask and clamp; the default is a warp."""
    whole_warp = np.int32(0 if mode == "up" else WARP - 1)

    def run(group: Group) -> None:
        batch = group.batch
        source, valid = _source_lane(mode, batch.lane_index, operand(group), control(group) if control else whole_warp)
        absent = _absent_sources(group, members(group), source)
        if costs := batch.costs:
            costs.shuffles += group.warps
        held = value(group)
        if held.ndim and held.shape[1] > 1:
            threads = np.arange(batch.threads) & -WARP | source
            if len(threads) == 1:
                held = held.take(threads[0], axis=1)
            else:
                held = np.take_along_axis(np.broadcast_to(held, threads.shape), threads, axis=1)
        if absent is not None:
            held = np.where(absent, np.full(held.itemsize, batch.run.filler, np.uint8).view(held.dtype), held)
        group.registers[result] = held
        if in_range is not None:
            group.registers[in_range] = valid

    converge(b, members, "shuffle")
    b.emit(run)


def _source_lane(mode: Shuffle, lane: np.ndarray, operand: Value, control: Value) -> tuple[np.ndarray, np.ndarray]:
    operand, control = operand.astype(np.int32) & 31, control.astype(np.int32)
    segment = control >> 8 & 31
    limit = lane & segment | control & 31 & ~segment
    if mode == "up":
        source = lane - operand
    elif mode == "idx":
        source = lane & segment | operand & ~segment
    else:
        source = lane + operand if mode == "down" else lane ^ operand
    valid = source >= limit if mode == "up" else source <= limit
    return np.where(valid, source, lane), valid


def _absent_sources(group: Group, members: Value, source: np.ndarray) -> Value | None:
    """The lanes that read one which takes no part, if any. That is a fault until it is known to make no difference."""
    if group.lanes == group.warps * WARP and not members.ndim and members == FULL_WARP:
        return None
    absent = _partners(group, members) >> source.astype(np.uint32) & 1 == 0
    if not group.any(absent):
        return None
    lane = group.first(absent)
    read, mask = int(at(source, lane)), int(at(members, lane))
    site = group.batch.place(lane, f"reads lane {read} in this shuffle")
    why = "has finished, or is not in the block" if mask >> read & 1 else f"is not in the mask {mask:#010x}"
    problem = f"{sentence(site.note)}, but that lane {why}, so the value is undefined."
    if group.batch.run.excuses(Fault("inactive-lane", problem, sites=(site,)), group.batch.line):
        return absent
    remedy = "Keep every lane that is read running up to the shuffle, with a neutral value if it has no work."
    raise Fault("inactive-lane", f"{problem} {remedy}", sites=(site,))


def vote(
    b: Builder, result: Hashable, mode: Literal["all", "any", "uni", "ballot"], members: Expression, holds: Expression
) -> None:
    """A boolean for each lane, or for `ballot` a uint32 with a bit for each lane where `holds` is true."""

    def count(group: Group) -> Value:
        voters = _partners(group, members(group))
        ayes = each_lane(lane_bits(group.mask & holds(group))) & voters
        if mode == "uni":
            return (ayes == 0) | (ayes == voters)
        return ayes if mode == "ballot" else ayes == voters if mode == "all" else ayes != 0

    converge(b, members, "vote")
    b.assign(result, count)


def match(b: Builder, result: Hashable, mode: Literal["any", "all"], members: Expression, value: Expression) -> None:
    """A uint32: the lanes that hold the same bits as this one. For `all`, that is 0 unless they all do."""

    def compare(group: Group) -> Value:
        held, partners = widen(value(group), group.batch.threads), _partners(group, members(group))
        bits = by_warp(held.view(f"u{held.itemsize}"))
        equal = ((bits[..., None] == bits[:, :, None]) @ _LANE_BITS).reshape(held.shape) & partners
        return equal if mode == "any" else np.where(equal == partners, partners, np.uint32(0))

    converge(b, members, "match")
    b.assign(result, compare)


def reduce(b: Builder, result: Hashable, combine: Callable[..., Value], members: Expression, value: Expression) -> None:
    """Every lane gets the `combine` of the values that its partners hold."""

    def run(group: Group) -> Value:
        held, partners = widen(value(group), group.batch.threads), _partners(group, members(group))
        total = held
        for lane in range(WARP):
            counts = (partners >> lane & 1 == 1) & (group.batch.lane_index != lane)
            total = np.where(counts, combine(total, each_lane(by_warp(held)[..., lane])), total)
        return total

    converge(b, members, "warp reduction")
    b.assign(result, run)


def active_mask(group: Group) -> Value:
    """A uint32 with a bit for each lane of the warp that is at this step."""
    return each_lane(lane_bits(group.mask))


def _partners(group: Group, members: Value) -> Value:
    return active_mask(group) & members
