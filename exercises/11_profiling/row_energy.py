"""row_energy: let the counters lead.

`x` is (rows, dim) and `out` is (rows,), both float32, with any sizes from 1. This file computes `out[row] = dot(x[row],
x[row])`, with a warp for each row. Every number is right, and it wastes time in three ways.

Work as you would with a profiler. Run the check, which names a count that is too high and the line that runs it up.
Work out what that count ought to be, mend the cause, and measure again. Keep to shuffles: the same waste in atomics or
in shared memory is over the budget too.

About 6 lines to change. Check it with: attn check row_energy
"""

from numba import cuda, float32

WARP = 32
WARPS = 4  # in a block
ALL_LANES = 0xFFFFFFFF


@cuda.jit(device=True)
def warp_sum(value):
    for distance in (16, 8, 4, 2, 1):
        value += cuda.shfl_xor_sync(ALL_LANES, value, distance)
    return value


@cuda.jit
def row_energy_kernel(x, out):
    n_rows, dim = x.shape
    lane, row = cuda.threadIdx.x % WARP, cuda.grid(1) // WARP
    if row >= n_rows:
        return

    steps = (dim + WARP - 1) // WARP
    total = float32(0)
    for step in range(steps):
        d = lane * steps + step
        value = x[row, d] if d < dim else float32(0)
        total += warp_sum(value * value)
        if lane == 0:
            out[row] = total


def row_energy(x, out):
    blocks = (x.shape[0] + WARPS - 1) // WARPS
    row_energy_kernel[blocks, WARPS * WARP](x, out)
