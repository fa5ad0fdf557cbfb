"""Operations that loop over a whole array, written as device functions. Their steps go to the caller's line."""

from typing import Any


def fill(array: Any, value: Any) -> None:
    for i in range(len(array)):
        array[i] = value


def add_up(array: Any, total: Any) -> Any:
    for item in array:
        if array.ndim == 1:
            total += item
        else:
            total = add_up(item, total)
    return total


def largest(array: Any) -> Any:
    best = array[0]
    for item in array[1:]:
        best = max(best, item)
    return best


def smallest(array: Any) -> Any:
    best = array[0]
    for item in array[1:]:
        best = min(best, item)
    return best
