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

    # BEGIN SOLUTION: sum this lane's parts of its two rows, combine them within the quad, and write each row once
    upper = lower = float32(0)
    for j in range(held.shape[0]):  # every accumulator gives a lane the same two rows
        upper += held[j, lane, 0] + held[j, lane, 1]
        lower += held[j, lane, 2] + held[j, lane, 3]

    for distance in (1, 2):  # the four lanes of a quad differ in the lowest two bits
        upper += cuda.shfl_xor_sync(ALL_LANES, upper, distance)
        lower += cuda.shfl_xor_sync(ALL_LANES, lower, distance)

    if lane % 4 == 0:
        out[lane // 4] = upper
        out[lane // 4 + 8] = lower
    # END SOLUTION


def quad_sums(held, out):
    quad_sums_kernel[1, WARP](held, out)
