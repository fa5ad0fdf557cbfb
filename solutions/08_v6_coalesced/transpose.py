"""transpose: right numbers, wrong addresses.

`x` is (rows, columns) and `out` is (columns, rows), both float32, with any sizes from 1. This file sets `out` to the
transpose of x, and every number is right. But it is over its budget of sectors.

A block of 8 warps brings a 32 x 32 tile through shared memory. Make both its loads and its stores coalesced. The cure
brings out a second cost, which has a budget too. Keep the tile, and let each warp read it with all its lanes at once.

About 3 lines to change. Check it with: attn check transpose
"""

from numba import cuda, float32

TILE = 32
WARPS = 8
# BEGIN FIX
# STARTER: WIDTH = TILE  # of a row in shared memory
WIDTH = TILE + 1  # each row starts one bank on from the last, so a column lies in all 32
# END FIX


@cuda.jit
def transpose_kernel(x, out):
    tile = cuda.shared.array((TILE, WIDTH), float32)
    rows, columns = x.shape
    lane, warp = cuda.threadIdx.x, cuda.threadIdx.y
    top, left = cuda.blockIdx.y * TILE, cuda.blockIdx.x * TILE  # the tile's corner in x

    for i in range(warp, TILE, WARPS):
        if top + i < rows and left + lane < columns:
            tile[i, lane] = x[top + i, left + lane]
    cuda.syncthreads()

    for i in range(warp, TILE, WARPS):
        # BEGIN FIX
        # STARTER: if top + i < rows and left + lane < columns:
        # STARTER:     out[left + lane, top + i] = tile[i, lane]
        # The lanes go along a row of out, and so down a column of the tile: shared memory has no sectors to waste.
        if top + lane < rows and left + i < columns:
            out[left + i, top + lane] = tile[lane, i]
        # END FIX


def transpose(x, out):
    rows, columns = x.shape
    blocks = ((columns + TILE - 1) // TILE, (rows + TILE - 1) // TILE)
    transpose_kernel[blocks, (TILE, WARPS)](x, out)
