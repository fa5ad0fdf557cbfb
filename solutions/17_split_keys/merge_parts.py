"""merge_parts: make each row's output from the outputs of its parts.

The keys of each row have been split into parts. `part_out`, of shape (rows, parts, dim), has the attention of each part
by itself. `part_lse`, of shape (rows, parts), has each part's log-sum-exp. Store the attention over all the keys in
`out`, of shape (rows, dim). All three are float32. A block owns a row, and a thread a column.

An lse may be huge or very negative. An empty part has an lse of minus infinity, and an output of zeros. If all the
parts of a row are empty, its output is zeros too.

About 12 lines. Check it with: attn check merge_parts
"""

import math

from numba import cuda, float32


@cuda.jit
def merge_kernel(part_out, part_lse, out):
    row, column, parts = cuda.blockIdx.x, cuda.threadIdx.x, part_lse.shape[1]
    # BEGIN SOLUTION: find the row's largest lse, and then average the parts' outputs, each with its weight
    largest = float32(-math.inf)
    for part in range(parts):
        largest = max(largest, part_lse[row, part])
    if largest == -math.inf:
        out[row, column] = 0  # the row sees no key in any part
        return

    acc, weight_sum = float32(0), float32(0)
    for part in range(parts):
        weight = math.exp(part_lse[row, part] - largest)
        acc += weight * part_out[row, part, column]
        weight_sum += weight
    out[row, column] = acc / weight_sum
    # END SOLUTION


def merge_parts(part_out, part_lse, out):
    rows, dim = out.shape
    merge_kernel[rows, dim](part_out, part_lse, out)
