"""warp_dot: add across a warp, with no shared memory and no barrier.

`a` and `b` are (rows, dim) and `out` is (rows,), all float32. Compute `out[row] = dot(a[row], b[row])`. `dim` may be
anything from 1, and need not be a multiple of 32.

One warp takes one row. Its 32 lanes share out the products, and then add up their 32 partial sums by reading each
other's registers:

    cuda.shfl_xor_sync(ALL_LANES, value, distance)    # the `value` of lane number `lane ^ distance`

Five shuffles are enough. All 32 lanes must take part in each, even those that had no product to compute. The budget
wants neighbouring lanes to load neighbouring elements. It allows no shared memory, barrier or atomic, and no partial
sums in global memory.

About 9 lines. Check it with: attn check warp_dot
"""

from numba import cuda, float32

WARP = 32
WARPS = 4  # in a block
ALL_LANES = 0xFFFFFFFF


@cuda.jit(device=True)
def warp_sum(value):
    """The sum of `value` over the warp's 32 lanes."""
    # TODO: combine the lanes' values by shuffles
    return value


@cuda.jit
def warp_dot_kernel(a, b, out):
    n_rows, dim = a.shape
    lane = cuda.threadIdx.x % WARP
    row = cuda.grid(1) // WARP
    if row >= n_rows:
        return  # a whole warp leaves together, so no shuffle misses a lane

    # TODO: sum this lane's share of the products, combine the shares, and write out[row] once


def warp_dot(a, b, out):
    blocks = (a.shape[0] + WARPS - 1) // WARPS
    warp_dot_kernel[blocks, WARPS * WARP](a, b, out)
