"""Atomic updates, applied as if the threads took turns."""

from collections.abc import Callable, Sequence

import numpy as np

from attn_numba.sim.ir.floats import from_bfloat16, to_bfloat16
from attn_numba.sim.ir.lanes import Value


def _add_bfloat16(old: np.ndarray, value: np.ndarray) -> np.ndarray:
    return to_bfloat16(from_bfloat16(old.view(np.uint16)) + from_bfloat16(value.view(np.uint16))).view(old.dtype)


OPERATIONS: dict[str, Callable[..., Value]] = {
    "add": np.add,
    "add.f16x2": lambda old, value: (old.view(np.float16) + value.view(np.float16)).view(old.dtype),
    "add.bf16": _add_bfloat16,
    "add.bf16x2": _add_bfloat16,
    "sub": np.subtract,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "min": lambda old, value: np.where(value < old, value, old),
    "max": lambda old, value: np.where(value > old, value, old),
    "nanmin": np.fmin,
    "nanmax": np.fmax,
    "inc": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
    "exch": lambda old, value: value,
    "cas": lambda old, expected, value: np.where(old == expected, value, old),
}

_ON_NUMBERS = {"min": np.minimum, "max": np.maximum}  # the same operations, as long as there is no NaN


def apply(operation: str, cells: np.ndarray, index: np.ndarray, operands: Sequence[np.ndarray]) -> np.ndarray:
    """Update `cells[index[i]]` for each `i` in turn, and return what each update found."""
    update = OPERATIONS[operation]
    if operation in _ON_NUMBERS and not (np.isnan(operands[0]).any() or np.isnan(cells[index]).any()):
        update = _ON_NUMBERS[operation]
    if operation in ("cas", "exch") and (found := cells[index]).tobytes() == update(found, *operands).tobytes():
        return found  # as when threads spin on a lock
    order = np.argsort(index, kind="stable")
    targets, starts, lengths = np.unique(index[order], return_index=True, return_counts=True)
    old = np.empty(len(index), cells.dtype)

    if isinstance(update, np.ufunc) and len(targets) < lengths.max():  # a few long queues: take each in one call
        for target, queue in zip(targets, np.split(order, starts[1:]), strict=True):
            running = update.accumulate(np.append(cells[target], operands[0][queue]), dtype=cells.dtype)
            old[queue], cells[target] = running[:-1], running[-1]
        return old
    for turn in range(lengths.max()):  # many short queues: serve the head of each together
        heads = order[starts[lengths > turn] + turn]
        old[heads] = cells[index[heads]]
        cells[index[heads]] = update(old[heads], *(operand[heads] for operand in operands))
    return old
