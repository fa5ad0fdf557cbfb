"""tile_sum: load once, use many times.

`points` and `out` are (n,) and `x` is (m,), all float32, with any lengths from 1. For each point, add up its distance
to every value of x:

    out[i] = the sum over j of abs(x[j] - points[i])

One thread takes one point. Every thread needs all of x, just as every query needs all the keys. So let the block walk
through x a tile at a time: each thread copies one value into shared memory, and then all of them read the whole tile.

`cuda.syncthreads()` holds each thread until the whole block has arrived. Decide where the threads must wait for each
other, what happens when the last tile is short, and what a thread with no point of its own still owes the others.

The budget holds you to that plan. It has no room for each thread to fetch x for itself, or for all of x in shared
memory at once.

About 9 lines. Check it with: attn check tile_sum
"""

from numba import cuda, float32

TILE = 64  # values in a tile, and threads in a block


@cuda.jit
def tile_sum_kernel(points, x, out):
    tile = cuda.shared.array(TILE, float32)
    tx = cuda.threadIdx.x
    i = cuda.grid(1)
    point = points[i] if i < points.size else float32(0)
    total = float32(0)

    # BEGIN SOLUTION: bring x through `tile`, and add this point's distances to `total`
    # A thread with no point does not return early: it has a slot of each tile to fill, and barriers to reach.
    for start in range(0, x.size, TILE):
        count = min(TILE, x.size - start)  # the last tile may be short
        if tx < count:
            tile[tx] = x[start + tx]
        cuda.syncthreads()  # the tile is whole before anyone reads it

        for j in range(count):
            total += abs(tile[j] - point)
        cuda.syncthreads()  # everyone is done before the next load overwrites it
    # END SOLUTION

    if i < points.size:
        out[i] = total


def tile_sum(points, x, out):
    blocks = (points.size + TILE - 1) // TILE
    tile_sum_kernel[blocks, TILE](points, x, out)
