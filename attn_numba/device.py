"""What the GPU and the simulator have in common: arrays, and launching a kernel on them."""

import operator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

Array: TypeAlias = Any
"""An array where a kernel can reach it: a Numba device array on the GPU, a NumPy array on the simulator."""

Dims: TypeAlias = int | tuple[int, ...]

INCLUDE_DIR = Path(__file__).parent / "kernels" / "wmma"
"""On the include path of every CUDA C++ file, so that a learner's own kernel can use the rungs' header."""


class UnavailableError(RuntimeError):
    """This machine lacks something that the request needs. The message says what, and how to get it."""


@dataclass(frozen=True)
class CudaKernel:
    """A `__global__` function in a CUDA C++ file, named as C++ names it: "scale", "blas::axpy", "reduce<float, 256>".

    Its arguments are given as arrays (passed as pointers to their first element), NumPy scalars or Python numbers
    (which take the parameter's own type), and tuples of arrays and NumPy scalars (passed as C structs).
    """

    source: Path
    name: str
    library: tuple[Path, ...] = ()  # a WMMA rung: on the GPU, it is launched by the library built from these files


class Geometry(NamedTuple):
    """How a WMMA rung wants to be launched. Its source file states this as the constant `<kernel name>_geometry`."""

    rows: int  # query rows a block
    threads: int
    shared_bytes: int


class Device(Protocol):
    """A place to run kernels. `kernel` is a `@cuda.jit` function or a `CudaKernel`."""

    name: str  # "gpu" or "cpu"
    capability: tuple[int, int]
    multiprocessors: int

    def to_device(self, host: np.ndarray) -> Array:
        """Copy a NumPy array into a new, contiguous device array."""

    def to_host(self, array: Array) -> np.ndarray:
        """Wait for the launches so far, and return the array's contents."""

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        """A new contiguous array whose contents are undefined."""

    def view(self, array: Array, dtype: DTypeLike) -> Array:
        """The same memory with its last axis, which must be contiguous, read as another type."""

    def geometry(self, kernel: CudaKernel) -> Geometry:
        """The launch geometry that a WMMA rung's source declares for this kernel."""

    def compile(self, kernel: Any, *args: Any) -> None:
        """Get a `@cuda.jit` kernel ready for arguments like these, if that takes time on this device."""

    def launch(self, kernel: Any, grid: Dims, block: Dims, *args: Any, shared_bytes: int = 0) -> None:
        """Run a kernel, raising if it cannot be launched."""


def dim3(name: str, dims: Any) -> tuple[int, int, int]:
    try:
        sizes = [operator.index(size) for size in (dims if isinstance(dims, tuple | list) else [dims])]
    except TypeError:
        raise TypeError(f"{name} must be an integer or a tuple of integers, not {dims!r}") from None
    if not 1 <= len(sizes) <= 3:
        raise ValueError(f"{name} must have 1 to 3 dimensions, not {dims!r}")
    x, y, z = [*sizes, 1, 1][:3]
    return x, y, z


def address(array: Array) -> int:
    """Where an array's first element lies, on either device."""
    interface = getattr(array, "__cuda_array_interface__", None) or array.__array_interface__
    return interface["data"][0]
