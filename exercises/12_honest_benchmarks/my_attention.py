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

# TODO: write your kernel, or a function that builds one for each dim


def attention(q, k, v, out, scale, causal):
    """Runs on the host, and launches your kernel."""
    batch, heads, length, dim = q.shape
    # TODO: launch it
