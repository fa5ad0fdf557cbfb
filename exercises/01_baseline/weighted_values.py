"""weighted_values: find two bugs in the last step of unfused attention.

`weights` is (queries, keys), `v` is (keys, dim) and `out` is (queries, dim), all float32. This file should compute the
matrix product

    out[row, column] = the sum over j of weights[row, j] * v[j, column]

with a thread for each element. Its author tested it with square matrices and equal weights. That hides both bugs,
which is why the checker's inputs are random, and have a different size on each axis.

About 2 lines to change. Check it with: attn check weighted_values
"""

from numba import cuda, float32

THREADS = 64


@cuda.jit
def weighted_values_kernel(weights, v, out):
    i = cuda.grid(1)  # short for blockIdx.x * blockDim.x + threadIdx.x
    if i >= out.size:
        return
    row, column = i // out.shape[1], i % out.shape[1]

    total = float32(0)
    for j in range(v.shape[1]):
        total += weights[j, row] * v[j, column]
    out[row, column] = total


def weighted_values(weights, v, out):
    blocks = (out.size + THREADS - 1) // THREADS
    weighted_values_kernel[blocks, THREADS](weights, v, out)
