"""online_average: softmax in one pass.

`scores` is (rows, keys), `v` is (keys,) and `out` is (rows,), all float32. For each row, compute the average of v,
weighted by the softmax of that row's scores:

    out[row] = (the sum over j of exp(scores[row, j]) * v[j]) / (the sum over j of exp(scores[row, j]))

One thread takes one row. Scores may be huge, very negative, or rising all along the row. The budget allows one walk:
load each score once, into a variable. It has no room for a local array of the whole row, so you cannot find the maximum
first.

About 11 lines. Check it with: attn check online_average
"""

import math

from numba import cuda, float32

THREADS = 64


@cuda.jit
def online_average_kernel(scores, v, out):
    row = cuda.grid(1)
    if row >= out.size:
        return

    # TODO: walk along the row once, keeping a maximum and two sums, and write out[row]


def online_average(scores, v, out):
    blocks = (out.size + THREADS - 1) // THREADS
    online_average_kernel[blocks, THREADS](scores, v, out)
