"""nearest_value: finish widening a kernel from one warp to four.

`points` and `out` are (n,) and `x` is (m,), all float32, with any lengths from 1. This file should find each point's
distance to the nearest value of x:

    out[i] = the minimum over j of abs(x[j] - points[i])

It was right when a block was one warp. Then someone set THREADS to 128, so that four warps would share each tile, and
changed nothing else. Find everything that still takes a block for a single warp, and keep the four warps, with a point
for each thread and one tile between them.

About 3 lines to change. Check it with: attn check nearest_value
"""

import math

from numba import cuda, float32

THREADS = 128
TILE = 128


@cuda.jit
def nearest_value_kernel(points, x, out):
    tile = cuda.shared.array(TILE, float32)
    i = cuda.grid(1)
    point = points[i] if i < points.size else float32(0)
    nearest = float32(math.inf)

    for start in range(0, x.size, TILE):
        count = min(TILE, x.size - start)
        # BEGIN FIX
        # STARTER: for j in range(cuda.threadIdx.x, count, 32):
        # STARTER:     tile[j] = x[start + j]
        # STARTER: cuda.syncwarp()
        for j in range(cuda.threadIdx.x, count, THREADS):  # step by the block, and each value has one loader
            tile[j] = x[start + j]
        cuda.syncthreads()  # a warp is about to read what the other three wrote, and syncwarp waits for none of them
        # END FIX

        for j in range(count):
            nearest = min(nearest, abs(tile[j] - point))
        # BEGIN FIX
        # STARTER: cuda.syncwarp()
        cuda.syncthreads()  # a quick warp must not refill the tile while a slow one reads it
        # END FIX

    if i < points.size:
        out[i] = nearest


def nearest_value(points, x, out):
    blocks = (points.size + THREADS - 1) // THREADS
    nearest_value_kernel[blocks, THREADS](points, x, out)
