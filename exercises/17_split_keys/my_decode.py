"""my_decode: attention that splits the keys over blocks, and merges the parts.

`q` and `out` are float16, of shape (batch, heads, n_q, dim). `k` and `v` have the shape (batch, kv_heads, n_k, dim).
Query head h reads head `h // (heads // kv_heads)` of K and V. If `causal`, query i sees the keys up to and including
i + n_k - n_q. A query that sees no key gets an output of zeros. n_q is 1 in decoding, and larger for a prompt.

A row is one query of one head of one sequence. Its keys are split into parts. Each part has n_k / parts keys, rounded
up, so the last ones may be short or empty. The two functions that run on the host are given. You write the kernels.

1. `part_kernel` has a block of one warp for each row and part. It walks through those of the part's keys that the row
   sees, with an online softmax. Lane t owns the columns t, t + 32 and so on, so that the warp's loads are coalesced.
   It stores the part's output, already divided by the part's sum, and the part's log-sum-exp. If there is no key, it
   stores zeros and minus infinity.
2. `merge_kernel` is the one that you wrote for merge_parts.

The check calls `attend_to_parts` first, and looks at each part by itself. Then it calls `attention`. It asks that a
long cache is shared out among many blocks, and that each key is loaded once, with coalesced loads.

About 40 lines. Check it with: attn check my_decode
"""

import math
from functools import cache

import numpy as np
from numba import cuda, float32

FEATURES = ("causal", "unequal lengths", "grouped heads")  # tells the benchmark, and a model, what this file takes

ENOUGH_BLOCKS = 4096  # about as many as a large GPU holds at once
FEWEST_KEYS = 16  # a shorter part is not worth merging
ALL_LANES = 0xFFFFFFFF


@cache  # or every call would compile the kernel again
def build(dim):
    """The kernel for one head dimension. Inside it `dim` is a constant, which the size of a local array has to be."""
    columns = dim // 32  # how many of a row's columns a lane owns

    @cuda.jit
    def part_kernel(q, k, v, part_out, part_lse, scale, causal):
        query = cuda.local.array(columns, float32)
        acc = cuda.local.array(columns, float32)  # the accumulator: the weighted sum of the values so far
        row, part, lane = cuda.blockIdx.x, cuda.blockIdx.y, cuda.threadIdx.x
        heads, n_q, kv_heads, n_k, parts = q.shape[1], q.shape[2], k.shape[1], k.shape[2], cuda.gridDim.y
        batch, head, position = row // (heads * n_q), row // n_q % heads, row % n_q

        # TODO: find this part's keys, walk through them, and store part_out[row, part] and its lse

    return part_kernel


@cuda.jit
def merge_kernel(part_out, part_lse, out):
    row, column, parts = cuda.blockIdx.x, cuda.threadIdx.x, part_lse.shape[1]
    # TODO: copy the body of your kernel from merge_parts


def attend_to_parts(q, k, v, part_out, part_lse, scale, causal):
    """Fills `part_out`, of shape (rows, parts, dim), and `part_lse`, of shape (rows, parts). Both are float32."""
    rows, parts, dim = part_out.shape
    build(dim)[(rows, parts), 32](q, k, v, part_out, part_lse, np.float32(scale), causal)


def attention(q, k, v, out, scale, causal):
    """Chooses the number of parts, makes the workspace, and launches the two kernels."""
    batch, heads, n_q, dim = q.shape
    rows, n_k = batch * heads * n_q, k.shape[2]
    parts = max(1, min(ENOUGH_BLOCKS // rows, n_k // FEWEST_KEYS))

    part_out = cuda.device_array((rows, parts, dim), np.float32)
    part_lse = cuda.device_array((rows, parts), np.float32)
    attend_to_parts(q, k, v, part_out, part_lse, scale, causal)
    merge_kernel[rows, dim](part_out, part_lse, out.reshape(rows, dim))
