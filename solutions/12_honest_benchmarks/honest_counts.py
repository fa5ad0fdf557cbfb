"""honest_counts: the numbers above the line.

A rate is a count divided by a time, and a wrong count flatters as well as a wrong time does. A fused kernel computes
attention in float16, where Q, K, V and the output all have `shape`, (batch, heads, length, dim). Return two integers:

1. its floating-point operations. Count only the two matrix products, with a multiplication and an addition as two. If
   `causal`, count only the pairs of a query and a key that it sees, its own among them;
2. the fewest bytes that it could move to and from global memory.

This is plain Python, with no kernel.

About 4 lines. Check it with: attn check honest_counts
"""


def honest_counts(shape, causal):
    """Returns (operations, bytes)."""
    batch, heads, length, dim = shape
    # BEGIN SOLUTION: count the pairs and what each costs, and then the arrays that have to move
    pairs = length * (length + 1) // 2 if causal else length * length  # hidden pairs are work that nobody need do
    flops = batch * heads * pairs * 2 * (2 * dim)  # a dot product with the key, and a weighted row of V
    least_bytes = 4 * batch * heads * length * dim * 2  # Q, K and V in, and the output out: no score ever leaves
    return flops, least_bytes
    # END SOLUTION
