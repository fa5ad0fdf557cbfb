"""Copy an array into the layout that a rung needs: rows contiguous and aligned, and as wide as it was built for."""

import math

from numba import cuda

from attn_numba.device import Array, Device
from attn_numba.kernels.common import kernel

THREADS = 256


@kernel
def repack_kernel(target: Array, source: Array) -> None:
    _, heads, length, dim = target.shape
    index = cuda.grid(1)
    if index < target.size:
        column, row = index % dim, index // dim % length
        head, batch = index // (dim * length) % heads, index // (dim * length * heads)
        if column < source.shape[3]:
            target[batch, head, row, column] = source[batch, head, row, column]
        else:
            target[batch, head, row, column] = 0  # zero columns add nothing to a dot product


def repack(device: Device, target: Array, source: Array) -> Array:
    """Fill `target` from `source`, cutting rows short or padding them with zeros."""
    device.launch(repack_kernel, math.ceil(target.size / THREADS), THREADS, target, source)
    return target
