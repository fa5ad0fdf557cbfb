"""Keep a stream waiting for a while, with the GPU all but idle. The benchmark does this between bursts."""

import numpy as np
from numba import cuda

from attn_numba.device import Device
from attn_numba.kernels.common import kernel
from attn_numba.kernels.ptx.instruction import U64, instruction


@instruction("mov.u64 $result, %globaltimer;")
def nanoseconds() -> U64: ...  # type: ignore[empty-body]


@kernel
def pause_kernel(duration: int) -> None:
    start = nanoseconds()
    while nanoseconds() - start < duration:
        cuda.nanosleep(1000)


def pause(device: Device, ms: float) -> None:
    device.launch(pause_kernel, 1, 1, np.uint64(ms * 1e6))
