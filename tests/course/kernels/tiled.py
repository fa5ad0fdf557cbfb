"""Attention a tile of keys at a time: a block owns a query, and a thread a key of the tile and a column of out."""

import math

from numba import cuda, float32

TILE = 32


@cuda.jit
def tiled(q, k, v, out, scale, causal):
    scores = cuda.shared.array(TILE, float32)
    batch, head, row, column = cuda.blockIdx.z, cuda.blockIdx.y, cuda.blockIdx.x, cuda.threadIdx.x
    length = k.shape[2]
    row_max, total, weighted = float32(-math.inf), float32(0), float32(0)

    for start in range(0, length, TILE):
        if column < TILE:
            key, score = start + column, float32(0)
            if key < length:  # beyond the end lies anything, NaN included
                for d in range(q.shape[3]):
                    score += float32(q[batch, head, row, d]) * float32(k[batch, head, key, d]) * float32(scale)
            if key >= length or (causal and key > row):
                score = float32(-math.inf)
            scores[column] = score
        cuda.syncthreads()

        tile_max = scores[0]
        for j in range(TILE):
            tile_max = max(tile_max, scores[j])
        new_max = max(row_max, tile_max)
        rescale = math.exp(row_max - new_max)
        row_max, total, weighted = new_max, total * rescale, weighted * rescale
        for j in range(TILE):
            weight = math.exp(scores[j] - row_max)
            total += weight
            if start + j < length:
                weighted += weight * float32(v[batch, head, start + j, column])
        cuda.syncthreads()

    out[batch, head, row, column] = weighted / total


def attention(q, k, v, out, scale, causal):
    batches, heads, length, dim = q.shape
    tiled[(length, heads, batches), dim](q, k, v, out, scale, causal)
