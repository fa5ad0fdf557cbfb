"""fixed_grid: find two bugs in a split whose grid does not depend on the length.

`scores` is float32, of shape (rows, capacity). Only the first `lengths[row]` scores of a row are real, and there is at
least one. The rest is room for a cache to grow into, and holds rubbish. For each row, store

    lse[row] = log(the sum of exp(scores[row, key]) over the real keys)

There are always PARTS parts, whatever the lengths are, so that a CUDA graph could replay the same launches. The host
never sees a length. Each block finds its own keys, and stores their lse. A second kernel merges those, since the lse of
the parts' lse is that of the whole row. Keep to that design. To keep the file short, a block is a single thread.

This file is right as long as every length is a multiple of PARTS.

About 3 lines to change. Check it with: attn check fixed_grid
"""

import math

import numpy as np
from numba import cuda, float32

PARTS = 8


@cuda.jit(device=True)
def lse_of(numbers, start, end):
    """The log-sum-exp of numbers[start] to numbers[end - 1]. At least one of them has to be finite."""
    largest, total = float32(-math.inf), float32(0)
    for i in range(start, end):
        largest = max(largest, numbers[i])
    for i in range(start, end):
        total += math.exp(numbers[i] - largest)
    return largest + math.log(total)


@cuda.jit
def part_kernel(scores, lengths, part_lse):
    row, part = cuda.blockIdx.x, cuda.blockIdx.y
    length = lengths[row]
    # BEGIN FIX
    # STARTER: keys_per_part = length // PARTS
    keys_per_part = (length + PARTS - 1) // PARTS  # rounded up, so that the parts reach the last key
    # END FIX
    start = part * keys_per_part
    end = min(start + keys_per_part, length)
    # BEGIN FIX
    # STARTER: if start < end:
    # STARTER:     part_lse[row, part] = lse_of(scores[row], start, end)
    if start < end:
        part_lse[row, part] = lse_of(scores[row], start, end)
    else:
        part_lse[row, part] = -math.inf  # the merge reads every part, so an empty one has to say that it is empty
    # END FIX


@cuda.jit
def merge_kernel(part_lse, lse):
    row = cuda.blockIdx.x
    lse[row] = lse_of(part_lse[row], 0, PARTS)


def fixed_grid(scores, lengths, lse):
    rows = len(scores)
    part_lse = cuda.device_array((rows, PARTS), np.float32)
    part_kernel[(rows, PARTS), 1](scores, lengths, part_lse)
    merge_kernel[rows, 1](part_lse, lse)
