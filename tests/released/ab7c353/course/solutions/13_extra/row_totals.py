"""row_totals: set out[i] to the sum of row i of x, and store it only once."""

from numba import cuda, float32


@cuda.jit
def row_totals_kernel(x, out):
    # BEGIN SOLUTION: add up this thread's row
    row = cuda.grid(1)
    if row < out.size:
        total = float32(0)
        for column in range(x.shape[1]):
            total += x[row, column]
        out[row] = total
    # END SOLUTION


def row_totals(x, out):
    row_totals_kernel[(out.size + 127) // 128, 128](x, out)
