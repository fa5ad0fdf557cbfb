"""The CUDA driver, with every call checked."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from attn_numba.kernels.numba_internals import HAS_NUMBA_CUDA


class CudaError(RuntimeError):
    """A CUDA call failed. The message names the call and the error."""


def is_out_of_memory(error: Exception) -> bool:
    """Each array library has an exception of its own for this."""
    return isinstance(error, MemoryError) or "out of memory" in str(error).lower().replace("_", " ")


@cache
def api() -> Any:
    from cuda.bindings import driver

    return driver


@cache
def function(name: str) -> Callable[..., Any]:
    """A driver function that raises if it fails, and returns what it gives beside its status."""
    unchecked = getattr(api(), name)

    def checked(*args: Any) -> Any:
        returned = unchecked(*args)
        if status := returned[0]:
            explanation = api().cuGetErrorString(status)[1] or b"no description"
            raise CudaError(f"{name}: {status.name} ({explanation.decode()})")
        return returned[1] if len(returned) == 2 else returned[1:]

    return checked


def call(name: str, *args: Any) -> Any:
    return function(name)(*args)


@cache
def why_unavailable() -> str | None:
    if not HAS_NUMBA_CUDA:
        needs = ", and needs Python 3.11 to 3.14" if sys.version_info >= (3, 15) else ""
        return f"the numba-cuda package is not installed{needs}"
    if os.environ.get("NUMBA_ENABLE_CUDASIM", "0") not in ("", "0"):
        return "NUMBA_ENABLE_CUDASIM is set"
    try:
        call("cuInit", 0)
    except CudaError as error:
        return f"the NVIDIA driver found no GPU to use: {error}"
    except Exception:  # the bindings' releases differ in what they raise when there is no driver library
        return "no NVIDIA driver was found"
    return None if call("cuDeviceGetCount") else "the NVIDIA driver found no GPU"


def is_available() -> bool:
    return why_unavailable() is None


@cache
def attribute(ordinal: int, name: str) -> int:
    return call("cuDeviceGetAttribute", getattr(api().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}"), ordinal)


@cache
def primary_context(ordinal: int) -> Any:
    return call("cuDevicePrimaryCtxRetain", ordinal)


@contextmanager
def on_device(ordinal: int) -> Iterator[None]:
    """Work in a GPU's primary context, which is the one that PyTorch, CuPy, Numba and the CUDA runtime share."""
    call("cuCtxPushCurrent", primary_context(ordinal))
    try:
        yield
    finally:
        call("cuCtxPopCurrent")


def order_streams(first: int, then: int) -> None:
    """Make what is queued on `then` from now on wait for what is queued on `first` so far. The host does not wait."""
    event = call("cuEventCreate", api().CUevent_flags.CU_EVENT_DISABLE_TIMING)
    try:
        call("cuEventRecord", event, first)
        call("cuStreamWaitEvent", then, event, 0)
    finally:
        call("cuEventDestroy", event)
