"""outer_product: a thread for each element of a matrix.

`a` is (rows,), `b` is (columns,) and `out` is (rows, columns), all float32, with any sizes from 1. Compute

    out[row, column] = a[row] * b[column]

Number the elements row after row, and give each thread one. A kernel indexes a matrix as NumPy does, and can ask for
`out.shape` and `out.size`. This time the launch is yours to write as well.

About 7 lines. Check it with: attn check outer_product
"""

from numba import cuda

THREADS = 128


@cuda.jit
def outer_product_kernel(a, b, out):
    """Runs on the device, once in every thread."""
    # BEGIN SOLUTION: turn this thread's number into a row and a column, and compute that element
    i = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    if i < out.size:
        row = i // b.size  # how many whole rows come before element i
        column = i % b.size  # and how far it is into its own
        out[row, column] = a[row] * b[column]
    # END SOLUTION


def outer_product(a, b, out):
    """Runs on the host, with arrays that are already on the device."""
    # BEGIN SOLUTION: launch the kernel
    blocks = (out.size + THREADS - 1) // THREADS  # out.size is rows * columns
    outer_product_kernel[blocks, THREADS](a, b, out)
    # END SOLUTION
