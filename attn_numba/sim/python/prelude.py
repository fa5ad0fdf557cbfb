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


def multiply_up(array: Any, product: Any) -> Any:
    for item in array:
        if array.ndim == 1:
            product *= item
        else:
            product = multiply_up(item, product)
    return product


def holds(array: Any, truth: Any) -> Any:
    """Whether some element is true, or some element false."""
    for item in array:
        if array.ndim == 1:
            if bool(item) == truth:
                return True
        elif holds(item, truth):
            return True
    return False


def position_of_best(array: Any, beats: Any) -> Any:
    """The first NaN counts as best."""
    position, best = 0, array[0]
    for i in range(len(array)):
        item = array[i]
        if item != item:
            return i
        if beats(item, best):
            position, best = i, item
    return position
