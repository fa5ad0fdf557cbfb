"""mask_to_ranges: turn a tokenizer's mask into what our kernels take.

`mask` has the shape (batch, length). It holds 1 for a real token, and 0 for padding. Return two arrays of whole
numbers, `kv_starts` and `kv_ends`, with an element for each sequence. The real tokens of sequence b are those from
`kv_starts[b]` up to, but not including, `kv_ends[b]`. A sequence with no real token gets a start of 0 and an end of 0.

A range cannot describe a row that has a 0 between two 1s. Do not guess what was meant: give that sequence a start of
-1 and an end of -1, so that the caller can refuse it.

This is plain NumPy, with no kernel.

About 6 lines. Check it with: attn check mask_to_ranges
"""

import numpy as np


def mask_to_ranges(mask):
    kv_starts, kv_ends = np.zeros((2, len(mask)), np.int32)
    # BEGIN SOLUTION: for each sequence, find its first and last real token, and see that nothing is missing between
    for b, row in enumerate(mask):
        real = np.flatnonzero(row)
        if len(real) > 0:
            kv_starts[b], kv_ends[b] = real[0], real[-1] + 1
        if kv_ends[b] - kv_starts[b] != len(real):
            kv_starts[b] = kv_ends[b] = -1
    # END SOLUTION
    return kv_starts, kv_ends
