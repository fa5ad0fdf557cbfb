"""The most that this card does, measured: bytes a second from its memory, and operations a second from each unit."""

import math
import statistics
from collections.abc import Callable
from functools import partial

import numpy as np
from numba import cuda

from attn_numba.bench.measure import watchdog
from attn_numba.bench.measure.timer import Timer
from attn_numba.bench.measure.workload import torch
from attn_numba.bench.results import MEMORY_CEILING
from attn_numba.device import address
from attn_numba.gpu import Gpu, driver
from attn_numba.kernels import ceilings
from attn_numba.kernels.repack import repack

_COPY_BYTES = 2**29
_MATRIX_SIDE = 8192
_COPIED_HEAD = (2**16, 128)  # of float16: 16 MiB
_MOST_COPIED_HEADS = 64


def measure(device: Gpu, timer: Timer) -> dict[str, float]:
    def per_second(work: Callable[[], int]) -> float:
        with cuda.defer_cleanup():
            amount = work()
            return amount / statistics.median(timer.burst(work, 3)) * 1e3

    source, target = (device.empty((_COPY_BYTES,), np.uint8) for _ in range(2))

    def copy() -> int:
        driver.call("cuMemcpyDtoDAsync", address(target), address(source), _COPY_BYTES, device.stream)
        return 2 * _COPY_BYTES  # read and written

    units: dict[str, Callable[[], int]] = {"float32": partial(ceilings.launch_fma, device)}
    if device.capability >= (8, 0):
        units["mma.sync"] = partial(ceilings.launch_mma, device)
    if device.capability == (9, 0):
        units["wgmma"] = partial(ceilings.launch_wgmma, device)
    if torch():
        side = _MATRIX_SIDE // 2 if watchdog.is_on(device) else _MATRIX_SIDE  # a small card would need seconds
        matrix = torch().randn(side, side, dtype=torch().float16, device="cuda")
        units["PyTorch's float16 product"] = lambda: (matrix @ matrix).numel() * 2 * side
    return {MEMORY_CEILING: per_second(copy) / 1e9} | {name: per_second(work) / 1e12 for name, work in units.items()}


def copy_rates(device: Gpu, timer: Timer) -> dict[str, float]:
    """The GB/s, read plus written, of two ways to copy 1 GiB, or less on a small card. PyTorch uses the driver's."""
    free, _ = driver.call("cuMemGetInfo")
    heads = max(1, min(_MOST_COPIED_HEADS, free // 4 // (2 * math.prod(_COPIED_HEAD))))
    source, target = (device.empty((1, heads, *_COPIED_HEAD), np.float16) for _ in range(2))
    size = source.size * source.dtype.itemsize
    copies = {
        "driver": partial(driver.call, "cuMemcpyDtoDAsync", address(target), address(source), size, device.stream),
        "kernel": partial(repack, device, target, source),
    }
    rates = {}
    with cuda.defer_cleanup():
        for name, copy in copies.items():
            copy()  # compiles
            rates[name] = 2 * size / statistics.median(timer.burst(copy, 7)) / 1e6
    return rates
