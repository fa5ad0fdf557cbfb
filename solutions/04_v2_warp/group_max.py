"""group_max: shuffles among eight lanes.

`x` and `out` are float32 matrices of one shape, (rows, 8). Fill each row of `out` with the largest value in that row
of `x`.

A thread holds one element, so a warp holds four rows: lanes 0 to 7 have the first, lanes 8 to 15 the second, and so on.
The loads and stores are written for you. Bring each row's maximum to all eight of its lanes, without mixing rows, by

    cuda.shfl_xor_sync(ALL_LANES, value, distance)    # the `value` of lane number `lane ^ distance`

The budget allows no other way round: no shared memory, barrier or atomic, and no more loads or stores.

About 2 lines. Check it with: attn check group_max
"""

from numba import cuda, float32

GROUP = 8  # lanes
THREADS = 64
ALL_LANES = 0xFFFFFFFF


@cuda.jit
def group_max_kernel(x, out):
    row, column = cuda.grid(1) // GROUP, cuda.grid(1) % GROUP
    has_row = row < x.shape[0]
    value = x[row, column] if has_row else float32(0)  # a lane with no row stays, for the shuffles name all 32

    # BEGIN SOLUTION: make `value` the largest of this lane's group
    for distance in (4, 2, 1):  # these flip only the low three bits of a lane's number, so it never leaves its group
        value = max(value, cuda.shfl_xor_sync(ALL_LANES, value, distance))
    # END SOLUTION

    if has_row:
        out[row, column] = value


def group_max(x, out):
    blocks = (x.size + THREADS - 1) // THREADS
    group_max_kernel[blocks, THREADS](x, out)
