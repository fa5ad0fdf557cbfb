"""Arrays that already lie on the GPU: whose they are, where they are, and which stream their owner is using."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numba import cuda

from attn_numba.device import UnavailableError, address
from attn_numba.dtypes import dtype_name, storage_type
from attn_numba.gpu import driver
from attn_numba.gpu.device import Gpu
from attn_numba.gpu.view import View
from attn_numba.problem import KEY_RANGES


class Library:
    """Numba's device arrays, and those of any other library that speaks the CUDA Array Interface."""

    name = "Numba"
    cast = "cuda.to_device(q.copy_to_host().astype(np.{}))"

    def adopt(self, name: str, array: Any) -> Any:
        """The array in a form that has a shape and a dtype, or an error if it cannot be used."""
        return array if hasattr(array, "copy_to_host") else cuda.as_cuda_array(array, sync=False)

    def view(self, array: Any) -> View:
        return View.of(array)

    def ordinal(self, array: Any) -> int:
        if not array.size:  # it lies nowhere
            return int(cuda.current_context().device.id)
        which = driver.api().CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
        return int(driver.call("cuPointerGetAttribute", which, address(array)))

    def stream(self, array: Any) -> int:
        return array.__cuda_array_interface__.get("stream") or 0

    def empty(self, like: Any, shape: tuple[int, ...], dtype: Any = None) -> Any:
        """A new array where `like` lies, and of its type unless another is given."""
        return cuda.device_array(shape, dtype or like.dtype, stream=like.stream)

    def result(self, name: str, like: Any) -> Any:
        """A new array for "out" or "lse", given q, or for a gradient, given the array that it belongs to."""
        shape = tuple(like.shape)
        return self.empty(like, shape[:-1], np.float32) if name == "lse" else self.empty(like, shape)

    def fill(self, array: Any, value: float) -> None:
        if array.size:
            array.copy_to_device(np.full(array.shape, value, array.dtype), stream=array.stream)


class _CuPy(Library):
    name = "CuPy"
    cast = "q.astype(cupy.{})"

    def adopt(self, name: str, array: Any) -> Any:
        return array

    def ordinal(self, array: Any) -> int:
        return array.device.id

    def stream(self, array: Any) -> int:
        return sys.modules["cupy"].cuda.get_current_stream(array.device.id).ptr

    def empty(self, like: Any, shape: tuple[int, ...], dtype: Any = None) -> Any:
        with like.device:
            return sys.modules["cupy"].empty(shape, dtype or like.dtype)

    def fill(self, array: Any, value: float) -> None:
        with array.device:
            array.fill(value)


class _PyTorch(Library):
    name = "PyTorch"
    cast = "q.to(torch.{})"

    def adopt(self, name: str, array: Any) -> Any:
        if not (array.is_cuda or array.is_cpu):
            raise TypeError(f"{name} is a PyTorch tensor on {array.device}: pass {name}.cuda(), or {name}.cpu()")
        if array.is_nested or array.layout is not sys.modules["torch"].strided:
            raise TypeError(f"{name} is a sparse or nested tensor: pass an ordinary, dense one")
        return array

    def as_numpy(self, array: Any) -> np.ndarray:
        """The memory of a tensor on the CPU, as the type that it is stored as."""
        stored = storage_type(dtype_name(array))
        return array.detach().view(getattr(sys.modules["torch"], stored.name)).numpy()

    def view(self, array: Any) -> View:
        strides = tuple(stride * array.element_size() for stride in array.stride())
        return View(array.data_ptr(), tuple(array.shape), strides, storage_type(dtype_name(array)), array)

    def ordinal(self, array: Any) -> int:
        return array.get_device()

    def stream(self, array: Any) -> int:
        return self.stream_finder(array.get_device())()

    def stream_finder(self, ordinal: int) -> Callable[[], int]:
        """A function that gives the stream that is current on that GPU, whenever it is called."""
        torch = sys.modules["torch"]
        if quick := getattr(torch._C, "_cuda_getCurrentRawStream", None):  # microseconds less than the public way
            return partial(quick, ordinal)
        return lambda: torch.cuda.current_stream(ordinal).cuda_stream

    def empty(self, like: Any, shape: tuple[int, ...], dtype: Any = None) -> Any:
        return like.new_empty(shape, dtype=getattr(sys.modules["torch"], np.dtype(dtype).name) if dtype else None)

    def result(self, name: str, like: Any) -> Any:
        torch = sys.modules["torch"]
        if name == "lse":
            return like.new_empty(like.shape[:-1], dtype=torch.float32)
        # A gradient is laid out as its tensor is, so that autograd can undo a transpose without a copy.
        return like.new_empty(like.shape) if name == "out" else torch.empty_like(like)

    def fill(self, array: Any, value: float) -> None:
        array.fill_(value)


_NUMBA, _CUPY, PYTORCH = Library(), _CuPy(), _PyTorch()


def library_of(**arrays: Any) -> Library | None:
    """The one library that all these arrays belong to. None stands for NumPy."""
    libraries = {name: _library_of(name, array) for name, array in arrays.items()}
    if len(set(libraries.values())) > 1:
        found = ", ".join(f"{name} is {library.name if library else 'NumPy'}" for name, library in libraries.items())
        raise TypeError(f"the arrays must come from one library, but {found}")
    return libraries.popitem()[1]


def _library_of(name: str, array: Any) -> Library | None:
    if isinstance(array, np.ma.MaskedArray):
        raise TypeError(f"{name} is a masked array, whose mask would be ignored: pass {name}.filled()")
    if isinstance(array, np.ndarray):
        return None
    # A library that was never imported has no arrays, so none is imported here.
    if isinstance(array, getattr(sys.modules.get("torch"), "Tensor", ())):
        return PYTORCH
    if isinstance(array, getattr(sys.modules.get("cupy"), "ndarray", ())):
        return _CUPY
    if hasattr(array, "__cuda_array_interface__"):
        return _NUMBA
    wanted = "an int32 array of q's library" if name in KEY_RANGES else "a NumPy, PyTorch, CuPy or Numba device array"
    raise TypeError(f"{name} is a {type(array).__name__}: pass {wanted}")


@contextmanager
def working_on(library: Library, q: Any, k: Any, v: Any, **more: Any) -> Iterator[Gpu]:
    """The GPU that holds the arrays, launching on their stream and allocating from their library."""
    if reason := driver.why_unavailable():
        raise UnavailableError(f"q, k and v are on a GPU, but {reason}: run `attn doctor`")
    ordinal, stream = library.ordinal(q), library.stream(q)
    others = {"k": k, "v": v, **more}
    for name, array in others.items():
        if library.ordinal(array) != ordinal:
            raise ValueError(f"{name} is on GPU {library.ordinal(array)} but q is on GPU {ordinal}: move them to one")

    other_streams = set(map(library.stream, others.values())) - {stream}
    with driver.on_device(ordinal):
        for other in other_streams:
            driver.order_streams(first=other, then=stream)  # the arrays are ready before they are read
        yield Gpu(ordinal, stream, allocate=lambda shape, dtype: library.view(library.empty(q, shape, dtype)))
        for other in other_streams:
            driver.order_streams(first=stream, then=other)  # and have been read before they change again
