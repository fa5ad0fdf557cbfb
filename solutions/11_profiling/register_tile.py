"""register_tile: more arithmetic for each load.

`a` is (m, k), `b` is (k, n) and `out` is (m, n), all float32, with any sizes from 1. Compute the product `a @ b`.

A block of 8 x 8 threads owns 32 x 32 elements of `out`, so a thread owns 4 x 4: rows `ty + 8 * i` and columns
`tx + 8 * j` of the block's square, for i and j from 0 to 3. The copies into shared memory are written for you, and fill
in zeros past the edges.

Sixteen separate dot products would load two numbers from shared memory for each multiplication, and those loads would
be the limit. But at one depth, all sixteen need only 4 numbers of `a_tile` and 4 of `b_tile`. Load them once, into
local arrays, which become registers. The budget counts the loads as you write them.

About 14 lines. Check it with: attn check register_tile
"""

from numba import cuda, float32

SIDE = 8  # threads along each side of a block
OWN = 4  # rows, and columns, of a thread
TILE = SIDE * OWN
DEPTH = 8  # of a tile, along k


@cuda.jit(device=True)
def load_tile(tile, matrix, top, left):
    for row in range(cuda.threadIdx.y, tile.shape[0], SIDE):
        for column in range(cuda.threadIdx.x, tile.shape[1], SIDE):
            inside = top + row < matrix.shape[0] and left + column < matrix.shape[1]
            tile[row, column] = matrix[top + row, left + column] if inside else float32(0)


@cuda.jit
def register_tile_kernel(a, b, out):
    a_tile = cuda.shared.array((TILE, DEPTH), float32)
    b_tile = cuda.shared.array((DEPTH, TILE), float32)
    a_part = cuda.local.array(OWN, float32)
    b_part = cuda.local.array(OWN, float32)
    sums = cuda.local.array((OWN, OWN), float32)
    for i in range(OWN):
        for j in range(OWN):
            sums[i, j] = 0
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    top, left = cuda.blockIdx.y * TILE, cuda.blockIdx.x * TILE

    for start in range(0, a.shape[1], DEPTH):
        load_tile(a_tile, a, top, start)
        load_tile(b_tile, b, start, left)
        cuda.syncthreads()
        # BEGIN SOLUTION: at each depth, fill a_part and b_part, and add their 16 products to sums
        for d in range(DEPTH):
            for i in range(OWN):  # 8 loads
                a_part[i] = a_tile[ty + SIDE * i, d]
                b_part[i] = b_tile[d, tx + SIDE * i]
            for i in range(OWN):  # feed 16 multiplications, which touch nothing but registers
                for j in range(OWN):
                    sums[i, j] += a_part[i] * b_part[j]
        # END SOLUTION
        cuda.syncthreads()

    # BEGIN SOLUTION: write those of this thread's sums that lie inside out
    for i in range(OWN):
        for j in range(OWN):
            row, column = top + ty + SIDE * i, left + tx + SIDE * j  # neighbouring threads, neighbouring columns
            if row < out.shape[0] and column < out.shape[1]:
                out[row, column] = sums[i, j]
    # END SOLUTION


def register_tile(a, b, out):
    m, n = out.shape
    blocks = ((n + TILE - 1) // TILE, (m + TILE - 1) // TILE)
    register_tile_kernel[blocks, (SIDE, SIDE)](a, b, out)
