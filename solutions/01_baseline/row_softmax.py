"""row_softmax: the middle step of unfused attention.

`scores` and `out` are float32 matrices of one shape, (rows, keys). Turn each row of scores into weights that add up
to 1:

    out[row, j] = exp(scores[row, j]) / (the sum of exp(scores[row, :]))

One thread takes one row. Scores may be in the thousands, where exp gives infinity, or all very far below zero,
where it gives 0. Subtracting one number from a whole row leaves its softmax as it was: choose that number well.

Use loops in place of NumPy's `.max()` and `.sum()`. `max(a, b)` and `math.exp(x)` work on single numbers. Write
`float32(0)` to start a sum: a bare `0.0` is a float64, and makes everything it touches one too.

About 8 lines. Check it with: attn check row_softmax
"""

import math

from numba import cuda, float32

THREADS = 64


@cuda.jit
def row_softmax_kernel(scores, out):
    n_rows, n_keys = scores.shape
    row = cuda.grid(1)  # short for blockIdx.x * blockDim.x + threadIdx.x
    if row >= n_rows:
        return

    # BEGIN SOLUTION: write this row's weights
    row_max = scores[row, 0]  # not 0, which a row of very negative scores would never replace
    for j in range(1, n_keys):
        row_max = max(row_max, scores[row, j])

    # No exponent is above 0, so nothing overflows. One is exactly 0, so the total is at least 1.
    total = float32(0)
    for j in range(n_keys):
        total += math.exp(scores[row, j] - row_max)

    for j in range(n_keys):
        out[row, j] = math.exp(scores[row, j] - row_max) / total
    # END SOLUTION


def row_softmax(scores, out):
    blocks = (scores.shape[0] + THREADS - 1) // THREADS
    row_softmax_kernel[blocks, THREADS](scores, out)
