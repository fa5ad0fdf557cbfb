"""log_sum_exp: use the scores without ever storing them.

`q` is (queries, dim), `k` is (keys, dim) and `out` is (queries,), all float32. For each query i, compute

    score(i, j) = scale * dot(q[i], k[j])
    out[i] = log(the sum over j of exp(score(i, j)))

This is the logarithm of softmax's denominator, which real attention kernels save for the backward pass.

One thread takes one query. There is no matrix to keep the scores in, and a local array of them is over the budget too.
So compute each again whenever you need it: that trade of arithmetic for memory is what fusing kernels means. Scores may
be huge, or all very negative. For any m, `log(sum(exp(s))) = m + log(sum(exp(s - m)))`.

Keep whatever changes along the way in variables, and store each result once.

About 11 lines. Check it with: attn check log_sum_exp
"""

import math

from numba import cuda, float32

THREADS = 64


@cuda.jit(device=True)
def score(q, k, i, j, scale):
    # TODO: return the score of query i against key j
    return float32(0)


@cuda.jit
def log_sum_exp_kernel(q, k, out, scale):
    i = cuda.grid(1)
    if i >= q.shape[0]:
        return

    # TODO: pass over the keys, more than once if you need to, and write out[i]


def log_sum_exp(q, k, out, scale):
    blocks = (q.shape[0] + THREADS - 1) // THREADS
    log_sum_exp_kernel[blocks, THREADS](q, k, out, scale)
