"""What a rung would launch, found without running anything. With that, it can be compiled where there is no GPU."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from attn_numba.device import Array, Dims


class Rehearsed(NamedTuple):
    kernel: Any
    args: tuple[Any, ...]
    shared_bytes: int  # dynamic


class _Stand:
    """As much of a Device as a Numba rung's `launch` uses."""

    multiprocessors = 1

    def __init__(self) -> None:
        self.launches: list[Rehearsed] = []

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        return np.empty(shape, dtype)

    def view(self, array: Array, dtype: DTypeLike) -> Array:
        return array.view(dtype)

    def launch(self, kernel: Any, grid: Dims, block: Dims, *args: Any, shared_bytes: int = 0) -> None:
        self.launches.append(Rehearsed(kernel, args, shared_bytes))


def launches(launch: Callable[..., None], dim: int, dtype: DTypeLike = np.float16) -> list[Rehearsed]:
    """The launches that a Numba rung's `launch` function makes for contiguous arrays of this dim and type."""
    stand, array = _Stand(), np.zeros((1, 1, 1, dim), dtype)
    launch(stand, array, array, array, array, 1.0, False)
    return stand.launches
