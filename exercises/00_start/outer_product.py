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
    # TODO: turn this thread's number into a row and a column, and compute that element


def outer_product(a, b, out):
    """Runs on the host, with arrays that are already on the device."""
    # TODO: launch the kernel
