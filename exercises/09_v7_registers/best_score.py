"""best_score: work on scores where the tensor cores leave them, in registers.

`q` is (n_q, 16) and `k` is (n_k, 16), both float16, and `out` is (n_q,), float32. n_q is a multiple of 16, and n_k
anything from 1. Find each query's largest score, as softmax does before anything else:

    out[i] = the maximum over j of dot(q[i], k[j])

One warp takes 16 queries, and goes through the keys 16 at a time. The loads into shared memory are written for you.
From there on everything is made of 8 x 8 blocks, of which lane `l` holds two neighbours: row `l // 4`, columns
`2 * (l % 4)` and the next.

    blocks = ptx.ldmatrix(address)    # four blocks; lane l gives the address of row l % 8 of block l // 8
    mma(scores, a, (left, right))     # scores += 16 queries times 8 keys

`a` is the query tile's upper left, lower left, upper right and lower right blocks. `left` is columns 0 to 7 of eight
keys, and `right` is columns 8 to 15 of the same eight. They lie as in k, a key to a row: `mma` does the transposing.

In the result, a row is a query and a column is a key. `scores[0]` and `scores[1]` are this lane's pair of the upper 8
queries, and `scores[2]` and `scores[3]` its pair of the lower 8. So four lanes share a row, and have to agree on its
maximum in the end.

Keys past the end are loaded as zeros, and a score of zero can beat every real one.

The budget wants the products from `mma`, and the scores to stay in registers: no shared memory beyond the two tiles,
and no atomic. It allows one set of shuffles, after the last tile.

About 18 lines. Check it with: attn check best_score
"""

import math

import numpy as np
from numba import cuda, float32

from attn_numba.kernels import ptx

WARP = 32
ALL_LANES = 0xFFFFFFFF
TILE = 16  # rows, and columns
PADDED = 24  # the spare columns put a block's 8 rows in different banks

mma = ptx.mma("float16")


@cuda.jit(device=True)
def load_tile(tile, matrix, first_row):
    cuda.syncwarp()  # everyone is done with what the tile held
    for i in range(cuda.threadIdx.x, TILE * TILE, WARP):
        row, column = i // TILE, i % TILE
        if first_row + row < matrix.shape[0]:
            tile[row, column] = matrix[first_row + row, column]
        else:
            tile[row, column] = float32(0)
    cuda.syncwarp()  # the tile is whole


@cuda.jit(device=True)
def address(tile, row, column):
    return ptx.shared_address(tile) + 2 * (row * PADDED + column)


@cuda.jit
def best_score_kernel(q, k, out):
    q_tile = cuda.shared.array((TILE, PADDED), np.float16, alignment=16)
    k_tile = cuda.shared.array((TILE, PADDED), np.float16, alignment=16)
    scores = cuda.local.array(4, float32)
    lane, first_query = cuda.threadIdx.x, cuda.blockIdx.x * TILE
    upper = lower = float32(-math.inf)  # the best that this lane has seen in rows lane // 4 and lane // 4 + 8

    load_tile(q_tile, q, first_query)
    a = ptx.ldmatrix(address(q_tile, lane % 16, lane // 16 * 8))

    for start in range(0, k.shape[0], TILE):
        load_tile(k_tile, k, start)
        # TODO: fetch the keys' blocks, multiply by 8 keys at a time, and update `upper` and `lower`

    # TODO: combine the four lanes of each row by shuffles, and write each result once


def best_score(q, k, out):
    best_score_kernel[q.shape[0] // TILE, WARP](q, k, out)
