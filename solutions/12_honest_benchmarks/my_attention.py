"""my_attention: a kernel of your own, timed against the ladder.

`q`, `k`, `v` and `out` are contiguous float16 arrays on the device, all of one shape: (batch, heads, length, dim). dim
is 32, 64 or 128, and length is anything from 1. For each head, compute

    out = softmax(scale * q @ k.T) @ v

If `causal`, query i sees only the keys up to and including i. The inputs may be any float16 numbers, from the
tiniest to 65,504, and a score may be far beyond that on either side. So keep the scores and the sums in float32.
`scale` is a Python float, which a kernel sees as a float64 unless you convert it.

The design is yours, and there is no budget: the clock is the judge. Get the plainest kernel that you can think of to
pass. Then change one thing at a time, check it, and time it on a GPU:

    attn bench --kernel exercises/12_honest_benchmarks/my_attention.py

Which rung does it reach? What limits it there, and how do you know?

About 55 lines. Check it with: attn check my_attention
"""

import math
from functools import cache

from numba import cuda, float32

# BEGIN SOLUTION: write your kernel, or a function that builds one for each dim
# A quad of lanes owns a query, and each lane every fourth column of it. A score then takes two shuffles where a whole
# warp would take five, and a block has 32 rows to share each tile. The next step would be the tensor cores.
QUAD = 4
ROWS = 32  # queries in a block
KEYS = 32  # in a tile
THREADS = ROWS * QUAD
ALL_LANES = 0xFFFFFFFF


@cache  # or every call would compile the kernel again
def build(dim):
    parts = dim // QUAD

    @cuda.jit
    def kernel(q, k, v, out, scale, causal):
        k_tile = cuda.shared.array((KEYS, dim), float32)  # converted once, for all 32 rows
        v_tile = cuda.shared.array((KEYS, dim), float32)
        query = cuda.local.array(parts, float32)
        total = cuda.local.array(parts, float32)
        batch, head, first_row, length = cuda.blockIdx.z, cuda.blockIdx.y, cuda.blockIdx.x * ROWS, q.shape[2]
        row, lane = first_row + cuda.threadIdx.x // QUAD, cuda.threadIdx.x % QUAD

        for i in range(parts):  # a quad with no row stays, to load tiles and to take part in the shuffles
            query[i] = float32(q[batch, head, row, i * QUAD + lane]) if row < length else float32(0)
            total[i] = 0
        row_max, row_sum = float32(-math.inf), float32(0)

        n_keys = min(length, first_row + ROWS) if causal else length  # as many as the block's last row sees
        for start in range(0, n_keys, KEYS):
            count = min(KEYS, n_keys - start)
            for i in range(cuda.threadIdx.x, count * dim, THREADS):
                k_tile[i // dim, i % dim] = float32(k[batch, head, start + i // dim, i % dim])
                v_tile[i // dim, i % dim] = float32(v[batch, head, start + i // dim, i % dim])
            cuda.syncthreads()  # the tiles are whole

            for j in range(count):
                dot = float32(0)
                for i in range(parts):  # four neighbouring words, the same for every quad: no bank conflict
                    dot += query[i] * k_tile[j, i * QUAD + lane]
                for distance in (1, 2):
                    dot += cuda.shfl_xor_sync(ALL_LANES, dot, distance)
                if causal and start + j > row:
                    continue  # only after the shuffles, which need every lane

                score = dot * float32(scale)
                new_max = max(row_max, score)
                rescale, weight = math.exp(row_max - new_max), math.exp(score - new_max)
                row_max, row_sum = new_max, row_sum * rescale + weight
                for i in range(parts):
                    total[i] = total[i] * rescale + weight * v_tile[j, i * QUAD + lane]
            cuda.syncthreads()  # everyone is done before the next load

        if row < length:
            for i in range(parts):
                out[batch, head, row, i * QUAD + lane] = total[i] / row_sum

    return kernel


# END SOLUTION


def attention(q, k, v, out, scale, causal):
    """Runs on the host, and launches your kernel."""
    batch, heads, length, dim = q.shape
    # BEGIN SOLUTION: launch it
    blocks = ((length + ROWS - 1) // ROWS, heads, batch)
    build(dim)[blocks, THREADS](q, k, v, out, scale, causal)
    # END SOLUTION
