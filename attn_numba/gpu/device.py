"""One GPU and one stream on it."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
from numba import cuda
from numpy.typing import DTypeLike

from attn_numba.cards import Card
from attn_numba.device import Array, CudaKernel, Dims, Geometry, UnavailableError
from attn_numba.gpu import cubins, driver, launches
from attn_numba.gpu.view import View
from attn_numba.kernels import numba_internals
from attn_numba.kernels.ptx.shared_memory import allow_shared_memory, allowed_bytes
from attn_numba.problem import KEY_RANGES, BackwardTensors, Tensors

Allocator = Callable[[tuple[int, ...], DTypeLike], Array]


def allocated(allocate: Allocator, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    try:
        return allocate(shape, dtype)
    except Exception as error:
        if not driver.is_out_of_memory(error):
            raise
        gib = math.prod(shape) * np.dtype(dtype).itemsize / 2**30
        raise MemoryError(
            f"the GPU has no room for a {np.dtype(dtype)} array of shape {shape}: {gib:,.1f} GiB"
        ) from None


def tensors_of(**arrays: Array) -> Any:
    """`Tensors`, or `BackwardTensors` if there is a `grad`."""
    return (BackwardTensors if "grad" in arrays else Tensors)(**arrays)


def _require_real_arrays() -> None:
    if numba_internals.is_redirected():
        raise UnavailableError("sim.install(force=True) has sent Numba to the simulator. Restart Python to use the GPU")


def _device_array(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    _require_real_arrays()
    return cuda.device_array(shape, dtype)


class Gpu:
    """By default the GPU that is current, its default stream, and Numba's device arrays."""

    name = "gpu"

    def __init__(self, ordinal: int | None = None, stream: int = 0, allocate: Allocator | None = None) -> None:
        if reason := driver.why_unavailable():
            raise UnavailableError(f"there is no GPU to run on: {reason}. Use the simulator (device 'cpu') instead")
        self.ordinal = int(cuda.current_context().device.id) if ordinal is None else ordinal
        self.stream = stream
        self.capability = (self.attribute("COMPUTE_CAPABILITY_MAJOR"), self.attribute("COMPUTE_CAPABILITY_MINOR"))
        self.multiprocessors = self.attribute("MULTIPROCESSOR_COUNT")
        self.launches: list[launches.PreparedLaunch] | None = None  # these two are kept after `record`
        self.workspace: list[View] = []
        self._allocate = allocate or _device_array

    @property
    def description(self) -> str:
        """The card's name, such as 'NVIDIA H200'."""
        return driver.call("cuDeviceGetName", 128, self.ordinal).partition(b"\0")[0].decode()

    @property
    def card(self) -> Card:
        return Card(self.description, self.capability, self.multiprocessors)

    def attribute(self, name: str) -> int:
        return driver.attribute(self.ordinal, name)

    def to_device(self, host: np.ndarray) -> Array:
        _require_real_arrays()
        return cuda.to_device(np.require(host, requirements=["C", "W"]))

    def to_host(self, array: Array) -> np.ndarray:
        self.synchronize()
        return cuda.as_cuda_array(array).copy_to_host()

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        array = allocated(self._allocate, shape, dtype)
        if self.launches is not None and isinstance(array, View):
            self.workspace.append(array := replace(array, role=next(self._roles)))
        return array

    def record(self, view: Callable[[Any], View], **arrays: Any) -> Any:
        """Keep the launches and allocations from now on. The arrays get roles in this order, for a Replay to go by."""
        self.launches, self.workspace, self._roles = [], [], count()
        missing = {name: 0 if name in KEY_RANGES else 4 - len(arrays["q"].shape) for name in arrays}
        views = {name: view(x).as_argument(next(self._roles), missing[name]) for name, x in arrays.items()}
        return tensors_of(**views)

    def view(self, array: Array, dtype: DTypeLike) -> Array:
        return View.of(array).reinterpreted(dtype)

    def geometry(self, kernel: CudaKernel) -> Geometry:
        return launches.geometry(kernel, self.capability)

    def compile(self, kernel: Any, *args: Any) -> None:
        cubins.get(kernel, numba_internals.argument_types(kernel, args), self.capability)

    def launch(self, kernel: Any, grid: Dims, block: Dims, *args: Any, shared_bytes: int = 0) -> None:
        if isinstance(kernel, CudaKernel) or launches.is_ours(kernel):
            self.submit(launches.prepare(kernel, grid, block, args, shared_bytes, self))
        else:  # a learner's kernel is launched just as their own code would launch it
            if shared_bytes > allowed_bytes(kernel):
                allow_shared_memory(kernel, shared_bytes)
            kernel[grid, block, cuda.external_stream(self.stream) if self.stream else 0, shared_bytes](*args)

    def submit(self, launch: launches.PreparedLaunch) -> None:
        launch.start(self.stream)
        if self.launches is not None:
            self.launches.append(launch)

    def synchronize(self) -> None:
        """Wait for the stream. A fault inside a kernel, such as an illegal address, is raised here."""
        driver.call("cuStreamSynchronize", self.stream)
