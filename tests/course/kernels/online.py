"""Attention as an engineer might bring it to `attn check --kernel`: a warp a query, with online softmax."""

import math

from numba import cuda, float32

WARP = 32
ALL_LANES = 0xFFFFFFFF


@cuda.jit
def online(q, k, v, out, scale, causal):
    batch, head, row, lane = cuda.blockIdx.z, cuda.blockIdx.y, cuda.blockIdx.x, cuda.threadIdx.x
    parts = q.shape[3] // WARP
    weighted = cuda.local.array(4, float32)
    for part in range(parts):
        weighted[part] = 0
    row_max, total = float32(-math.inf), float32(0)

    for j in range(row + 1 if causal else k.shape[2]):
        dot = float32(0)
        for part in range(parts):
            dot += float32(q[batch, head, row, part * WARP + lane]) * float32(k[batch, head, j, part * WARP + lane])
        for distance in (16, 8, 4, 2, 1):
            dot += cuda.shfl_xor_sync(ALL_LANES, dot, distance)
        score = dot * float32(scale)
        new_max = max(row_max, score)
        rescale = math.exp(row_max - new_max)
        weight = math.exp(score - new_max)
        row_max, total = new_max, total * rescale + weight
        for part in range(parts):
            weighted[part] = weighted[part] * rescale + weight * float32(v[batch, head, j, part * WARP + lane])

    for part in range(parts):
        out[batch, head, row, part * WARP + lane] = weighted[part] / total


def attention(q, k, v, out, scale, causal):
    batches, heads, length, _ = q.shape
    online[(length, heads, batches), WARP](q, k, v, out, scale, causal)
