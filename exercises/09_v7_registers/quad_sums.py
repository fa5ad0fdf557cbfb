"""quad_sums: find the rows in mma's accumulators.

A warp has left 16 rows of weights in some accumulators, side by side, each 16 x 8. `held[j, lane, i]` is what `lane`
has in register i of accumulator j. Add up each of the 16 rows, across all the accumulators, into `out`, which is (16,).
Both arrays are float32.

In an accumulator, lane l holds columns `2 * (l % 4)` and the next. Its registers 0 and 1 are those of row `l // 4`, and
registers 2 and 3 those of the row 8 further down.

Let each lane read only what it holds, once. The budget allows no shared memory, barrier or atomic, and the same few
shuffles however many accumulators there are.

About 10 lines. Check it with: attn check quad_sums
"""

from numba import cuda, float32

WARP = 32
ALL_LANES = 0xFFFFFFFF


@cuda.jit
def quad_sums_kernel(held, out):
    lane = cuda.threadIdx.x

    # TODO: sum this lane's parts of its two rows, combine them within the quad, and write each row once


def quad_sums(held, out):
    quad_sums_kernel[1, WARP](held, out)
