"""A `Device` that launches on the simulator."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from attn_numba import cards
from attn_numba.device import Array, CudaKernel, Dims, Geometry
from attn_numba.sim.ir.regions import unwritten_array
from attn_numba.sim.ptx import load_constant
from attn_numba.sim.report import Report
from attn_numba.sim.runtime.launcher import launch


class KernelFault(RuntimeError):
    """A simulated launch had a finding that is more than advice."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        return "\n".join(str(finding) for finding in self.report.findings if not finding.advice)


class LaunchTooBig(KernelFault, ValueError):
    """A launch would take too long to simulate. The message gives a size that would work."""


class Simulator:
    """A `device.Device` whose arrays are NumPy's. `reports` has an entry for each launch, failed ones included."""

    name = "cpu"
    multiprocessors = 2  # few, so that a persistent block gets several work tiles even from a small problem

    def __init__(self, checks: bool = False, gpu: str = "H100") -> None:
        self.checks, self.gpu = checks, gpu
        self.capability = cards.find(gpu).capability
        self.reports: list[Report] = []
        self.record: int | tuple[str, int] | None = None  # as for `sim.launch`

    def to_device(self, host: np.ndarray) -> Array:
        return np.array(host, order="C")

    def to_host(self, array: Array) -> np.ndarray:
        return np.array(array)

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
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
        self.reports.append(report)
        if not report.ok:
            raise LaunchTooBig(report) if report.refused else KernelFault(report)
