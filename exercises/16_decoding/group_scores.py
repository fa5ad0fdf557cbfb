"""group_scores: read each key once for a whole group.

This is one sequence, in decoding. `q` has the shape (heads, dim), and `k` has the shape (kv_heads, n_k, dim). Both are
float16, and dim is a multiple of 32. With `group = heads // kv_heads`, head h of Q belongs to head `h // group` of K.
Store the dot products, in float32 and with no scale:

    out[h, j] = the sum over all columns c of q[h, c] * k[h // group, j, c]

A block is one warp. It owns up to 64 keys of one head of K, and lane t owns the columns t, t + 32 and so on. The budget
allows each key to be loaded once, and each query once by each block that needs it. So keep the group's queries in
`queries`, and the key that you are working on in `key`.

About 14 lines. Check it with: attn check group_scores
"""

from functools import cache

from numba import cuda, float32

KEYS = 64  # for each block
ALL_LANES = 0xFFFFFFFF


@cache
def build(group, dim):
    columns = dim // 32  # how many of a row's columns a lane owns

    @cuda.jit
    def kernel(q, k, out):
        queries = cuda.local.array((group, columns), float32)
        key = cuda.local.array(columns, float32)
        first, kv_head, lane = cuda.blockIdx.x * KEYS, cuda.blockIdx.y, cuda.threadIdx.x
        # TODO: load the group's queries; then load each key, and score it against all of them

    return kernel


def group_scores(q, k, out):
    kv_heads, n_k, dim = k.shape
    build(len(q) // kv_heads, dim)[((n_k + KEYS - 1) // KEYS, kv_heads), 32](q, k, out)
