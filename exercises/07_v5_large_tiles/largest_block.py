"""largest_block: how far can sharing go on this card?

A block like v5's keeps a tile of K and a tile of V in shared memory, each of KEYS x `dim` float16 numbers, and SCRATCH
bytes for each of its warps. Each warp owns ROWS queries, and each block reads all of K and V, once.

The card gives a block `limit` bytes. For one head with `length` queries and as many keys, return two integers:

1. the most warps that a block can have;
2. the bytes of K and V that all the blocks then load between them. A block with rows to spare loads as much as any.

This is plain Python, with no kernel.

About 4 lines. Check it with: attn check largest_block
"""

KEYS = 32
ROWS = 16
SCRATCH = 16 * 40 * (4 + 2)
MAX_WARPS = 32  # a block has at most 1,024 threads


def largest_block(length, dim, limit):
    """Returns (warps, bytes loaded)."""
    # TODO: fit the warps into what the tiles leave, then count the blocks and their loads
