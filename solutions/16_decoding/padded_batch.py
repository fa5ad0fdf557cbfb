"""padded_batch: find three bugs in a decoding kernel.

Each sequence has one query. `q` and `out` have the shape (batch, heads, 32), and `k` and `v` have the shape
(batch, kv_heads, slots, 32). All are float32. Neighbouring heads of Q share a head of K and V: with 6 heads and 2 of
those, heads 0, 1 and 2 share the first.

Sequence b sees the slots from `kv_starts[b]` up to, but not including, `kv_ends[b]`. The other slots may hold anything,
even NaN, and must have no effect. A sequence with no keys at all gets an output of zeros.

A warp owns one head of one sequence, and a lane one column. The kernel is right for a single sequence that has one
head and fills its cache, which is all that it was tested on.

About 3 lines to change. Check it with: attn check padded_batch
"""

import math

import numpy as np
from numba import cuda, float32

ALL_LANES = 0xFFFFFFFF


@cuda.jit(device=True)
def warp_sum(term):
    for distance in (16, 8, 4, 2, 1):
        term += cuda.shfl_xor_sync(ALL_LANES, term, distance)
    return term


@cuda.jit
def padded_kernel(q, k, v, kv_starts, kv_ends, out, scale):
    head, batch, lane = cuda.blockIdx.x, cuda.blockIdx.y, cuda.threadIdx.x
    heads, kv_heads = q.shape[1], k.shape[1]
    # BEGIN FIX
    # STARTER: kv_head = head % kv_heads
    kv_head = head // (heads // kv_heads)  # a group's heads are neighbours
    # END FIX
    start, end = kv_starts[batch], kv_ends[batch]

    row_max, row_sum, acc = float32(-math.inf), float32(0), float32(0)
    # BEGIN FIX
    # STARTER: for slot in range(k.shape[2]):
    for slot in range(start, end):  # the others must not even be read: a weight of 0 does not cancel a NaN
        # END FIX
        score = warp_sum(q[batch, head, lane] * k[batch, kv_head, slot, lane]) * scale
        new_max = max(row_max, score)
        rescale = math.exp(row_max - new_max)
        weight = math.exp(score - new_max) if start <= slot < end else float32(0)
        row_sum = row_sum * rescale + weight
        acc = acc * rescale + weight * v[batch, kv_head, slot, lane]
        row_max = new_max

    # BEGIN FIX
    # STARTER: out[batch, head, lane] = acc / row_sum
    out[batch, head, lane] = acc / row_sum if start < end else float32(0)
    # END FIX


def padded_batch(q, k, v, kv_starts, kv_ends, out, scale):
    batch, heads, _ = q.shape
    padded_kernel[(heads, batch), 32](q, k, v, kv_starts, kv_ends, out, np.float32(scale))
