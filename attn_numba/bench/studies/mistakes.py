"""The classic ways to time a kernel wrongly, each made on purpose. Each returns the milliseconds that it claims."""

import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from attn_numba.bench.measure import watchdog
from attn_numba.bench.measure.timer import Timer
from attn_numba.bench.measure.workload import Workload
from attn_numba.bench.results import Point
from attn_numba.gpu import Gpu
from attn_numba.kernels import v0_naive

Call = Callable[[], Any]


def not_waiting(call: Call, work: Workload) -> float:
    start = time.perf_counter()
    call()  # returns as soon as the launch is queued
    return (time.perf_counter() - start) * 1e3


def timing_the_first_call(call: Call, work: Workload) -> float:
    kernel = cuda.jit(v0_naive.naive_attention.py_func)  # v0, as a new process finds it: not compiled yet
    q, k, v, out = map(cuda.as_cuda_array, (work.q, work.k, work.v, work.nan_filled()))
    batch, heads, length, dim = q.shape
    start = time.perf_counter()
    kernel[batch * heads * length, dim](q, k, v, out, np.float32(dim**-0.5), False)
    cuda.synchronize()
    return (time.perf_counter() - start) * 1e3


def the_hosts_clock(call: Call, work: Workload) -> float:
    times = []
    for _ in range(20):
        start = time.perf_counter()
        call()
        cuda.synchronize()  # this waits, but Python, the launch and the wait are all on the clock
        times.append((time.perf_counter() - start) * 1e3)
    return statistics.median(times)


def a_warm_cache(call: Call, work: Workload) -> float:
    return statistics.median(Timer(Gpu(), flush_l2=False).burst(call, 10))


def zeros_as_input(call: Call, work: Workload) -> float:
    work.fill_with_zeros()  # fewer bits flip, the chip draws less power, and its clock stays higher
    return without_a_pause(call, work)


def without_a_pause(call: Call, work: Workload) -> float:
    timer = Timer(Gpu())
    (once,) = timer.burst(call, 1)
    # Long enough to reach the card's power limit. Windows may hand the GPU all these launches as one piece of work.
    ms = watchdog.LONGEST_MS if watchdog.is_on(timer.device) else 1500
    times = timer.burst(call, max(1, min(1000, int(ms / once))))
    return statistics.median(times[len(times) // 2 :])


class TimingMistake(NamedTuple):
    name: str
    make: Callable[[Call, Workload], float]
    version: str
    point: Point


_LARGE = Point((4, 16, 8192, 128))

MISTAKES = (
    TimingMistake("not waiting", not_waiting, "auto", _LARGE),
    TimingMistake("timing the first call", timing_the_first_call, "v0", Point((1, 4, 256, 64))),
    TimingMistake("the host's clock", the_hosts_clock, "auto", Point((1, 4, 128, 64))),
    TimingMistake("a warm cache", a_warm_cache, "auto", Point((8, 16, 256, 64))),
    TimingMistake("without a pause", without_a_pause, "auto", _LARGE),
    TimingMistake("zeros, without a pause", zeros_as_input, "auto", _LARGE),
)
