"""causal_average: find three bugs in a fused kernel.

This is causal attention at its smallest, where a query, a key and a value are one number each. `q`, `k`, `v` and `out`
are float32, of one length. One thread takes one query. Query i sees the keys from 0 up to and including i, and

    score(i, j) = scale * q[i] * k[j]
    out[i] = the average of the v[j] that it sees, weighted by the softmax of their scores

Scores may be huge, or all very negative. In a kernel, minus infinity is `float32(-math.inf)`. Each of the three bugs
has been shipped in real attention kernels.

About 3 lines to change. Check it with: attn check causal_average
"""

import math

from numba import cuda, float32

THREADS = 64


@cuda.jit(device=True)
def score(q, k, i, j, scale):
    return q[i] * k[j]


@cuda.jit
def causal_average_kernel(q, k, v, out, scale):
    i = cuda.grid(1)
    if i >= out.size:
        return
    visible = max(i, 1)

    row_max = float32(0)
    for j in range(visible):
        row_max = max(row_max, score(q, k, i, j, scale))

    row_sum = total = float32(0)
    for j in range(visible):
        weight = math.exp(score(q, k, i, j, scale) - row_max)
        row_sum += weight
        total += weight * v[j]
    out[i] = total / row_sum


def causal_average(q, k, v, out, scale):
    blocks = (out.size + THREADS - 1) // THREADS
    causal_average_kernel[blocks, THREADS](q, k, v, out, scale)
