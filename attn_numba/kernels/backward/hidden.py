"""In a padded batch, the keys outside a sequence's range belong to no work tile. This kernel zeroes their gradients."""

from numba import cuda, uint32

from attn_numba.device import Array, Device
from attn_numba.kernels import ptx
from attn_numba.kernels.common import ZERO, locate, sequence_keys, strided_kernel
from attn_numba.kernels.fragments import CHUNK, CHUNK_COLUMNS
from attn_numba.kernels.schedule import divide
from attn_numba.problem import BackwardTensors, Problem

KEYS, THREADS = 128, 128  # of a block


@strided_kernel(THREADS)
def clear_hidden_keys(dk: Array, dv: Array, kv_starts: Array | None, kv_ends: Array | None) -> None:
    batch, head, _, first_key = locate(dk, dk, KEYS)
    n_k, row_chunks = dk.shape[2], dk.shape[3] // CHUNK_COLUMNS
    start, end = sequence_keys(kv_starts, kv_ends, batch, n_k)
    if start <= first_key and first_key + KEYS <= end:
        return
    for i in range(cuda.threadIdx.x, min(KEYS, n_k - first_key) * row_chunks, THREADS):
        row, chunk = divide(i, row_chunks)
        key = uint32(first_key + row)
        if key < start or key >= end:
            ptx.store_floats(ptx.global_address(dk[batch, head, key]) + chunk * CHUNK, (ZERO, ZERO, ZERO, ZERO))
            ptx.store_floats(ptx.global_address(dv[batch, head, key]) + chunk * CHUNK, (ZERO, ZERO, ZERO, ZERO))


def clear(device: Device, problem: Problem, tensors: BackwardTensors) -> None:
    if tensors.kv_starts is not None or tensors.kv_ends is not None:
        arrays = tensors.dk, tensors.dv, tensors.kv_starts, tensors.kv_ends
        device.launch(clear_hidden_keys, problem.key_blocks(KEYS), THREADS, *arrays)
