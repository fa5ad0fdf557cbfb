"""pair_sums: find two bugs in a half2 kernel.

`x` is (rows, dim) in float16, where dim is even, and `out` is (dim,) in float32. This file should add up each column of
x, as accurately as float32 can.

A thread takes two neighbouring columns, and fetches both with one 32-bit load. It has these to work with:

    ptx.half2_pack(first, second)    # two float32 numbers, rounded to float16, as a pair
    ptx.half2_fma(a, b, c)           # a * b + c on both halves of three pairs, rounded to float16
    ptx.half2_low(pair)              # the first number of a pair, as a float32
    ptx.half2_high(pair)             # the second

One bug is a slip. The other is a design that cannot work. Whatever you change, keep the 32-bit loads.

About 6 lines to change. Check it with: attn check pair_sums
"""

import numpy as np
from numba import cuda, float32

from attn_numba.kernels import ptx

THREADS = 32


@cuda.jit
def pair_sums_kernel(pairs, out):
    i = cuda.grid(1)
    if i >= pairs.shape[1]:
        return

    ones = ptx.half2_pack(float32(1), float32(1))
    totals = ptx.half2_pack(float32(0), float32(0))
    for row in range(pairs.shape[0]):
        totals = ptx.half2_fma(pairs[row, i], ones, totals)
    out[2 * i] = ptx.half2_high(totals)
    out[2 * i + 1] = ptx.half2_low(totals)


def pair_sums(x, out):
    pairs = x.view(np.uint32)  # (rows, dim / 2)
    blocks = (pairs.shape[1] + THREADS - 1) // THREADS
    pair_sums_kernel[blocks, THREADS](pairs, out)
