"""block_max: find two bugs in a reduction.

`x` is float32, of any length from 1. Cut it into pieces of 128, of which the last may be short. `out` has an element
for each piece, which should be that piece's largest value.

A block takes a piece, and halves it in shared memory until one value is left. Keep to that method, in which the threads
work side by side. On a GPU this file gives the right answer nearly every time, for nearly every input.

About 2 lines to change. Check it with: attn check block_max
"""

import math

from numba import cuda, float32

THREADS = 128


@cuda.jit
def block_max_kernel(x, out):
    best = cuda.shared.array(THREADS, float32)
    tx, i = cuda.threadIdx.x, cuda.grid(1)
    # BEGIN FIX
    # STARTER: best[tx] = x[i] if i < x.size else float32(0)
    best[tx] = x[i] if i < x.size else float32(-math.inf)  # a spare thread brings what can never win: 0 can
    # END FIX
    cuda.syncthreads()

    half = THREADS // 2
    while half > 0:
        if tx < half:
            best[tx] = max(best[tx], best[tx + half])
        # BEGIN FIX
        cuda.syncthreads()  # the next round reads what this one wrote; outside the `if`, so that every thread arrives
        # END FIX
        half //= 2

    if tx == 0:
        out[cuda.blockIdx.x] = best[0]


def block_max(x, out):
    block_max_kernel[out.size, THREADS](x, out)
