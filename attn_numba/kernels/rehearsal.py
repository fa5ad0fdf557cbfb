"""What a rung would launch, found without running anything. With that, it can be compiled where there is no GPU."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from attn_numba.device import Array, Dims


class _Stand:
    """As much of a Device as a Numba rung's `launch` uses."""

    multiprocessors = 1

    def __init__(self) -> None:
        self.kernels: dict[Any, tuple[Any, ...]] = {}

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        return np.empty(shape, dtype)

    def view(self, array: Array, dtype: DTypeLike) -> Array:
        return array.view(dtype)

    def compile(self, kernel: Any, *args: Any) -> None:
        self.kernels[kernel] = args

    def launch(self, kernel: Any, grid: Dims, block: Dims, *args: Any, shared_bytes: int = 0) -> None:
        self.kernels[kernel] = args


def kernels(launch: Callable[..., None], dim: int, dtype: DTypeLike = np.float16) -> dict[Any, tuple[Any, ...]]:
    """The kernels that a Numba rung's `launch` may use for contiguous arrays of this dim and type, with arguments."""
    stand, array = _Stand(), np.zeros((1, 1, 1, dim), dtype)
    launch(stand, array, array, array, array, 1.0, False)
    return stand.kernels
