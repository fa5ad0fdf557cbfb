"""A launch with all its work done beforehand: compiled, loaded, arguments packed. Starting it is one call."""

import re
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from attn_numba import toolchain
from attn_numba.cards import MAX_GRID
from attn_numba.device import CudaKernel, Dims, Geometry, dim3
from attn_numba.gpu import cubins, driver, library, parameters
from attn_numba.kernels import dependent_launch, numba_internals

_Dim3 = tuple[int, int, int]


@dataclass(frozen=True)
class PreparedLaunch:
    start: Callable[[int], None]  # takes the stream
    registers: int  # a thread
    shared_bytes: int  # a block, static and dynamic together
    local_bytes: int  # a thread: spills, and local arrays that did not become registers
    parameters: parameters.Parameters
    args: Sequence[Any]  # keeps the arrays alive


@dataclass(frozen=True)
class _LoadedKernel:
    handle: Any
    registers: int
    static_shared_bytes: int
    local_bytes: int


def is_ours(kernel: Any) -> bool:
    return kernel.py_func.__module__.startswith("attn_numba.kernels.")


def prepare(kernel: Any, grid: Dims, block: Dims, args: Sequence[Any], shared_bytes: int, gpu: Any) -> PreparedLaunch:
    ordinal, capability = gpu.ordinal, gpu.capability
    grid, block = dim3("grid", grid), dim3("block", block)
    if any(size > limit for size, limit in zip(grid, MAX_GRID, strict=True)):
        raise ValueError(f"this needs a grid of {grid} blocks, and a GPU's limit is {MAX_GRID}: split the batch")

    found: library.Description | _LoadedKernel
    start: Callable[[int], None]
    if isinstance(kernel, CudaKernel) and library.can_launch(kernel, capability):
        found, packed = library.describe(kernel, capability), parameters.for_cuda(args)
        start = partial(library.launch, kernel, capability, (grid[0], block[0], shared_bytes, packed.address))
    else:
        if isinstance(kernel, CudaKernel):
            declared, *machine_code = (_compile_once if kernel.library else _compile)(kernel, capability)
            packed, found = parameters.for_cuda(args, declared), _load(*machine_code, ordinal)
        else:
            packed = parameters.for_numba(args, numba_internals.serves_any_layout(kernel))
            found = _load(*cubins.get(kernel, numba_internals.argument_types(kernel, args), capability), ordinal)
        is_dependent = not isinstance(kernel, CudaKernel) and dependent_launch.is_dependent(kernel)
        start = (_dependent_start if is_dependent else _start)(found.handle, grid, block, shared_bytes, packed.address)
    return PreparedLaunch(
        start, found.registers, found.static_shared_bytes + shared_bytes, found.local_bytes, packed, args
    )


def _start(handle: Any, grid: _Dim3, block: _Dim3, shared_bytes: int, arguments: int) -> Callable[[int], None]:
    launch = partial(driver.function("cuLaunchKernel"), handle, *grid, *block, shared_bytes)
    return lambda stream: launch(stream, arguments, 0)


def _dependent_start(
    handle: Any, grid: _Dim3, block: _Dim3, shared_bytes: int, arguments: int
) -> Callable[[int], None]:
    api, launch = driver.api(), driver.function("cuLaunchKernelEx")
    early, config = api.CUlaunchAttribute(), api.CUlaunchConfig()
    early.id = api.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
    early.value.programmaticStreamSerializationAllowed = 1
    config.gridDimX, config.gridDimY, config.gridDimZ = grid
    config.blockDimX, config.blockDimY, config.blockDimZ = block
    config.sharedMemBytes, config.attrs, config.numAttrs = shared_bytes, [early], 1

    def start(stream: int) -> None:
        config.hStream = stream
        launch(config, handle, arguments, 0)

    return start


def _compile(kernel: CudaKernel, capability: tuple[int, int]) -> tuple[list[Any] | None, bytes, str]:
    """The types of a kernel's parameters, its cubin, and its symbol there."""
    found = toolchain.find_kernel(kernel.source, kernel.name, capability)
    return parameters.declared_types(found.ptx, found.symbol), *found.cubin()


_compile_once = cache(_compile)  # a rung is read once in a process, whichever way it is launched


@cache
def geometry(kernel: CudaKernel, capability: tuple[int, int]) -> Geometry:
    if library.can_launch(kernel, capability):
        return library.describe(kernel, capability).geometry
    name, ptx = f"{kernel.name}_geometry", toolchain.compile_ptx(kernel.source, capability)
    if not (found := re.search(rf"\b{re.escape(name)}\[12\] = \{{([\d, ]+)\}}", ptx)):
        raise ValueError(f"{kernel.source} must define the constant {name}: rows, threads and shared bytes")
    return Geometry(*struct.unpack("3i", bytes(map(int, found[1].split(","))).ljust(12, b"\0")))


@cache
def _load(cubin: bytes, name: str, ordinal: int) -> _LoadedKernel:
    loaded = driver.call("cuLibraryLoadData", cubin, [], [], 0, [], [], 0)
    kernel = driver.call("cuLibraryGetKernel", loaded, name.encode())

    attributes = driver.api().CUfunction_attribute
    registers, static, local = (
        driver.call("cuKernelGetAttribute", getattr(attributes, f"CU_FUNC_ATTRIBUTE_{attribute}"), kernel, ordinal)
        for attribute in ("NUM_REGS", "SHARED_SIZE_BYTES", "LOCAL_SIZE_BYTES")
    )
    # Without this request, a launch with more than 48 KiB of shared memory is refused.
    most = driver.attribute(ordinal, "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN") - static
    driver.call(
        "cuKernelSetAttribute", attributes.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most, kernel, ordinal
    )
    return _LoadedKernel(driver.api().CUfunction(int(kernel)), registers, static, local)
