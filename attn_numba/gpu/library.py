"""The WMMA rungs' shared library: built for this GPU on first use, and called through ctypes.

Where nvcc has no host compiler that can build it, the driver launches the same kernels, as it does any other.
The structures mirror those in kernels/wmma/library.cu.
"""

import ctypes
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from attn_numba import toolchain
from attn_numba.device import CudaKernel, Geometry
from attn_numba.gpu.driver import CudaError


class _LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("blocks", ctypes.c_uint),
        ("threads", ctypes.c_uint),
        ("shared_bytes", ctypes.c_uint),
        ("arguments", ctypes.c_void_p),
        ("stream", ctypes.c_void_p),
    )


_Description = ctypes.c_int * 6


class Description(NamedTuple):
    geometry: Geometry
    registers: int
    static_shared_bytes: int
    local_bytes: int


def can_launch(kernel: CudaKernel, capability: tuple[int, int]) -> bool:
    return bool(kernel.library) and _can_build(kernel.library, capability)


@cache
def _can_build(sources: tuple[Path, ...], capability: tuple[int, int]) -> bool:
    if not toolchain.can_build_library():
        return False
    try:
        _entry(sources, capability)
    except (toolchain.CompileError, OSError):  # a fault in a kernel itself is met again on the other route
        return False
    return True


@cache
def _entry(sources: tuple[Path, ...], capability: tuple[int, int]) -> Any:
    entry = ctypes.CDLL(str(toolchain.build_library(sources, capability))).wmma_attention
    # Without argtypes, ctypes would pass an address as a C int and cut it to 32 bits.
    entry.argtypes = (ctypes.c_char_p, ctypes.POINTER(_Description), ctypes.POINTER(_LaunchConfig))
    entry.restype = ctypes.c_char_p
    return entry


def _call(kernel: CudaKernel, capability: tuple[int, int], description: Any, launch: _LaunchConfig | None) -> None:
    if failure := _entry(kernel.library, capability)(kernel.name.encode(), description, launch):
        raise CudaError(f"{kernel.name}: {failure.decode()}")


@cache
def describe(kernel: CudaKernel, capability: tuple[int, int]) -> Description:
    numbers = _Description()
    _call(kernel, capability, numbers, None)
    return Description(Geometry(*numbers[:3]), *numbers[3:])


def launch(kernel: CudaKernel, capability: tuple[int, int], configuration: tuple[int, ...], stream: int) -> None:
    """`configuration` has the fields of a _LaunchConfig that come before the stream."""
    _call(kernel, capability, None, _LaunchConfig(*configuration, stream))
