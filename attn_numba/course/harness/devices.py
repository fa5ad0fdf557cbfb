"""The two places where a file runs, each with its own way of noticing a stray access."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np
from numba import cuda

from attn_numba.device import Array, UnavailableError
from attn_numba.sim.device import KernelFault
from attn_numba.sim.ir.regions import UNWRITTEN
from attn_numba.sim.report import Report

_MARGIN = 128 * 128  # elements: the largest tile that a careless kernel runs over by. It keeps the array aligned.


class SimulatorHarness:
    """Every access is checked as it happens, so the arrays need no protection."""

    def __init__(self, simulator: Any, python: bool) -> None:
        self.device = simulator
        self.python = python
        self._arrays: dict[str, Array] = {}

    def place(self, name: str, host: np.ndarray) -> Array:
        # Python code gets what `cuda.to_device` gives, so that it cannot lean on NumPy here and then fail on a GPU.
        self._arrays[name] = cuda.to_device(host) if self.python else self.device.to_device(host)
        return self._arrays[name]

    def fetch(self, name: str) -> np.ndarray:
        array = self._arrays[name]
        return array.copy_to_host() if self.python else self.device.to_host(array)

    def overrun(self, name: str) -> bool:
        return False

    def take_reports(self) -> list[Report] | None:
        """The launches since the last call."""
        reports = list(self.device.reports)
        self.device.reports.clear()
        return reports

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """A host call that is refused, or is not modelled, leaves its report among those of the launches."""
        try:
            yield
        except KernelFault as fault:
            if not any(report is fault.report for report in self.device.reports):
                self.device.reports.append(fault.report)
            raise


class GpuHarness:
    """Each array lies between margins of NaN: a stray read spoils the result, and a stray write leaves a mark."""

    def __init__(self, gpu: Any, python: bool) -> None:
        self.device = gpu
        self.python = python
        self._buffers: dict[str, tuple[Array, tuple[int, ...]]] = {}

    def place(self, name: str, host: np.ndarray) -> Array:
        buffer = self.device.to_device(np.concatenate([_margin(host.dtype), host.ravel(), _margin(host.dtype)]))
        self._buffers[name] = buffer, host.shape
        return buffer[_MARGIN : _MARGIN + host.size].reshape(host.shape)

    def fetch(self, name: str) -> np.ndarray:
        return self._whole(name)[_MARGIN:-_MARGIN].reshape(self._buffers[name][1])

    def overrun(self, name: str) -> bool:
        whole = self._whole(name)
        return any(side.tobytes() != _margin(whole.dtype).tobytes() for side in (whole[:_MARGIN], whole[-_MARGIN:]))

    def take_reports(self) -> list[Report] | None:
        """A GPU says nothing of its launches. Wait for them, on whichever streams the file chose."""
        cuda.synchronize()
        return None

    def _whole(self, name: str) -> np.ndarray:
        return self.device.to_host(self._buffers[name][0])


def _margin(dtype: np.dtype) -> np.ndarray:
    """NaNs that no arithmetic gives, or large integers."""
    return np.full(_MARGIN * dtype.itemsize // 2, UNWRITTEN).view(dtype)


Harness = SimulatorHarness | GpuHarness


def placed(harness: Harness, arguments: dict[str, Any]) -> list[Any]:
    return [harness.place(name, one) if isinstance(one, np.ndarray) else one for name, one in arguments.items()]


@contextmanager
def open_harness(device: str, python: bool) -> Iterator[Harness]:
    if device == "gpu":
        from attn_numba.gpu import Gpu

        harness = GpuHarness(Gpu(), python)
        if python:
            _try_numba()
        yield harness
    else:
        from attn_numba.sim.intercept import intercepted

        # A file that makes sure of a GPU before it launches must get the same verdict on every machine.
        with intercepted(checks=True) as simulator, patch.object(cuda, "is_available", lambda: True):
            yield SimulatorHarness(simulator, python)


def _try_numba() -> None:
    """Load the compiler now, so that neither its start-up time nor a broken install is held against the file."""

    def nothing() -> None:
        pass

    try:
        cuda.jit(nothing)[1, 1]()
        cuda.synchronize()
    except Exception as error:
        raise UnavailableError(f"Numba cannot launch a kernel on this GPU. Run `attn doctor`.\n{error}") from error
