"""A `Device` that launches on the simulator."""

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from attn_numba import cards
from attn_numba.device import Array, CudaKernel, Dims, Geometry
from attn_numba.sim.ir.regions import unwritten_array
from attn_numba.sim.ptx import load_constant
from attn_numba.sim.report import Fault, Line, Report
from attn_numba.sim.runtime.launcher import launch

ARRAY_LIMIT = 3 << 30
"""The bytes of the biggest array: enough for an offset to overflow 32 bits."""


class KernelFault(RuntimeError):
    """A simulated launch had a finding that is more than advice."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        return "\n".join(str(finding) for finding in self.report.findings if not finding.advice)


class LaunchTooBig(KernelFault, ValueError):
    """A launch or an array is too big to simulate. The message gives a size that would work."""


def calling_line() -> Line:
    """Where someone's own code made the call that is now running in this package or in Numba."""
    frame = sys._getframe()
    passing = ("attn_numba", "numba", "contextlib", "functools")
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in passing:
        frame = frame.f_back
    return Line(frame.f_code.co_filename, frame.f_lineno)


def _check_size(n_bytes: int) -> None:
    if n_bytes > ARRAY_LIMIT:
        message = (
            f"An array of {n_bytes / 2**30:,.1f} GiB is too big to simulate: the limit is {ARRAY_LIMIT >> 30} GiB. "
            "A kernel goes through a few million elements in seconds. Use a smaller problem, or a GPU."
        )
        raise LaunchTooBig(Report([Fault("step-limit", message).finding(calling_line())], refused=True))


class Simulator:
    """A `device.Device` whose arrays are NumPy's. `reports` has an entry for each launch, failed ones included."""

    name = "cpu"
    simulates = True
    multiprocessors = 2  # few, so that a persistent block gets several work tiles even from a small problem

    def __init__(self, checks: bool = False, gpu: str = "H100") -> None:
        self.checks, self.gpu = checks, gpu
        self.capability = cards.find(gpu).capability
        self.reports: list[Report] = []
        self.record: int | tuple[str, int] | None = None  # as for `sim.launch`

    def to_device(self, host: np.ndarray) -> Array:
        _check_size(host.nbytes)
        return np.array(host, order="C")

    def to_host(self, array: Array) -> np.ndarray:
        return np.array(array)

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        _check_size(math.prod(map(int, np.atleast_1d(shape))) * np.dtype(dtype).itemsize)
        return unwritten_array(shape, dtype)

    def view(self, array: Array, dtype: DTypeLike) -> Array:
        return array.view(dtype)

    def geometry(self, kernel: CudaKernel) -> Geometry:
        name = f"{kernel.name}_geometry"
        contents = load_constant(kernel.source, name, self.capability)
        if contents is None or len(contents) != 12:
            raise ValueError(f"{kernel.source} must define the constant {name}: rows, threads and shared bytes")
        return Geometry(*np.frombuffer(contents, np.int32).tolist())

    def compile(self, kernel: Any, *args: Any) -> None:
        """Nothing to gain here: a kernel is translated in less time than it runs."""

    def launch(self, kernel: Any, grid: Dims, block: Dims, *args: Any, shared_bytes: int = 0) -> None:
        report = launch(
            kernel, grid, block, *args, shared_bytes=shared_bytes, checks=self.checks, gpu=self.gpu, record=self.record
        )
        self.conclude(report)

    def conclude(self, report: Report) -> None:
        """Keep a launch's report, and raise if it has more than advice."""
        self.reports.append(report)
        if not report.ok:
            raise LaunchTooBig(report) if report.refused else KernelFault(report)
