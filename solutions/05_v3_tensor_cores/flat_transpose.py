"""flat_transpose: index a matrix as C++ does.

A C++ kernel gets no shapes, only a run of elements and some numbers that describe it. This is practice for that, in
Python: `x` and `out` are float32, and have one axis each.

`x` holds a row-major matrix of `rows` x `columns`, whose rows start `stride` elements apart. The stride may be more
than `columns`, as it is when the matrix is a tile of a wider one. x ends with the matrix's last element. Write its
transpose into `out`: a row-major matrix of `columns` x `rows`, with no gaps. One thread takes one element.

About 1 line. Check it with: attn check flat_transpose
"""

from numba import cuda

THREADS = 64


@cuda.jit
def flat_transpose_kernel(x, out, rows, columns, stride):
    i = cuda.grid(1)
    if i >= rows * columns:
        return
    row, column = i // columns, i % columns

    # BEGIN SOLUTION: copy the element in this row and column of x to its place in out
    # Each side steps by the length of its own rows in memory. Read as column-major, out is the matrix that x was.
    out[column * rows + row] = x[row * stride + column]
    # END SOLUTION


def flat_transpose(x, out, rows, columns, stride):
    blocks = (rows * columns + THREADS - 1) // THREADS
    flat_transpose_kernel[blocks, THREADS](x, out, rows, columns, stride)
