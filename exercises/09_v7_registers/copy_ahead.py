"""copy_ahead: find two bugs in a pipeline.

`x` is (rows, 64) and `out` is (64,), both float32, with any number of rows from 1. This file should add up each column
of x.

One block does it, with a thread for each column, four rows at a time. There are two tiles in shared memory, so that the
next can arrive while this one is added up. A thread copies 16 bytes of a tile, and then reads what others have copied.

    ptx.cp_async(target, source, n)    # start to copy 16 bytes: n from the source, and zeros for the rest
    ptx.cp_async_commit()              # gather the copies that this thread has started into a group
    ptx.cp_async_wait_all()            # wait until this thread's groups have landed

It has to stay a pipeline. The check wants all of x to come by `cp_async`, and the adding to be done while the next tile
is on its way.

About 3 lines to change. Check it with: attn check copy_ahead
"""

from numba import cuda, float32

from attn_numba.kernels import ptx

COLUMNS = 64  # and threads
ROWS = 4  # in a tile
CHUNK = 16  # bytes
TILE_BYTES = ROWS * COLUMNS * 4


@cuda.jit(device=True)
def start_copy(tiles, x, t):
    """Order this thread's chunk of tile t. Rows past the end arrive as zeros."""
    within = cuda.threadIdx.x * CHUNK
    target = ptx.shared_address(tiles) + t % 2 * TILE_BYTES + within
    offset = t * TILE_BYTES + within
    exists = offset < x.size * 4
    ptx.cp_async(target, ptx.global_address(x) + (offset if exists else 0), CHUNK if exists else 0)


@cuda.jit
def copy_ahead_kernel(x, out):
    tiles = cuda.shared.array((2, ROWS, COLUMNS), float32, alignment=16)
    column = cuda.threadIdx.x
    n_tiles = (x.shape[0] + ROWS - 1) // ROWS
    total = float32(0)

    start_copy(tiles, x, 0)
    for t in range(n_tiles):
        cuda.syncthreads()
        ptx.cp_async_wait_all()
        if t + 1 < n_tiles:
            start_copy(tiles, x, t + 1)
        for row in range(ROWS):
            total += tiles[t % 2, row, column]
    out[column] = total


def copy_ahead(x, out):
    copy_ahead_kernel[1, COLUMNS](x, out)
