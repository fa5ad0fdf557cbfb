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

    # BEGIN SOLUTION: walk along the row once, keeping a maximum and two sums, and write out[row]
    row_max = float32(-math.inf)
    row_sum = total = float32(0)
    for j in range(v.size):
        score = scores[row, j]
        new_max = max(row_max, score)
        rescale = math.exp(row_max - new_max)  # at most 1: it restates the old terms against the new maximum
        weight = math.exp(score - new_max)
        row_sum = row_sum * rescale + weight  # both sums are made of old terms, so both are rescaled
        total = total * rescale + weight * v[j]
        row_max = new_max
    out[row] = total / row_sum
    # END SOLUTION


def online_average(scores, v, out):
    blocks = (out.size + THREADS - 1) // THREADS
    online_average_kernel[blocks, THREADS](scores, v, out)
