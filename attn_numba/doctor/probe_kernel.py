"""The Numba kernel that the doctor launches."""

from typing import Any

from numba import cuda


@cuda.jit
def write_squares(out: Any) -> None:
    thread = cuda.threadIdx.x
    out[thread] = thread * thread
