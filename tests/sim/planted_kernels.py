"""Numba kernels with one planted bug each, and a few with none.

Each is launched as `kernel[2, 64](x, out)`. `x` holds 0 to 127 as float32, and nobody has written the 128 floats of
`out`. A docstring gives the kind of finding, and `# here` marks its lines.
"""

from numba import cuda, float32, int32

ALL = 0xFFFFFFFF
kernel = cuda.jit(lineinfo=True)


@kernel
def py_read_past_end(x, out):
    """out-of-bounds: reads a neighbour past the end of a global array"""
    i = cuda.grid(1)
    out[i] = x[i + 1]  # here


@kernel
def py_write_past_end(x, out):
    """out-of-bounds: guards a global write with <= instead of <"""
    i = cuda.grid(1) + 1
    if i <= out.size:
        out[i] = x[i - 1]  # here


@kernel
def py_negative_index(x, out):
    """out-of-bounds: index -1 wraps round"""
    i = cuda.grid(1)
    out[i] = x[i] - x[i - 1]  # here


@kernel
def py_small_tile(x, out):
    """out-of-bounds: a shared tile is smaller than the block"""
    tile = cuda.shared.array(32, float32)
    t = cuda.threadIdx.x
    tile[t * 32] = x[t]  # here
    cuda.syncthreads()
    out[cuda.grid(1)] = tile[0]


@kernel
def py_inner_axis(x, out):
    """out-of-bounds: runs off one row of a shared tile into the next"""
    tile = cuda.shared.array((9, 8), float32)
    t = cuda.threadIdx.x
    tile[t // 8, t % 8] = x[t]
    cuda.syncthreads()
    out[cuda.grid(1)] = tile[0, t % 9]  # here


@kernel
def py_local_overrun(x, out):
    """out-of-bounds: writes past the end of a local array"""
    kept = cuda.local.array(4, float32)
    for j in range(5):
        kept[j] = x[j]  # here
    out[cuda.grid(1)] = kept[cuda.threadIdx.x % 4]


@kernel
def py_no_dynamic_size(x, out):
    """out-of-bounds: the launch gives dynamic shared memory no size"""
    tile = cuda.shared.array(0, float32)
    t = cuda.threadIdx.x
    tile[t] = x[t]  # here
    cuda.syncthreads()
    out[cuda.grid(1)] = tile[63 - t]


@kernel
def py_adds_to_fresh_output(x, out):
    """uninitialised-read: adds to a device array that was never filled"""
    i = cuda.grid(1)
    out[i] += x[i]  # here


@kernel
def py_half_filled_tile(x, out):
    """uninitialised-read: reads the half of a shared tile that nobody filled"""
    tile = cuda.shared.array(64, float32)
    t = cuda.threadIdx.x
    if t < 32:
        tile[t] = x[t]
    cuda.syncthreads()
    out[cuda.grid(1)] = tile[63 - t]  # here


@kernel
def py_unzeroed_sums(x, out):
    """uninitialised-read: adds to a local array that was never zeroed"""
    sums = cuda.local.array(4, float32)
    for j in range(16):
        sums[j % 4] += x[j]  # here
    out[cuda.grid(1)] = sums[cuda.threadIdx.x % 4]


@kernel
def py_no_barrier_after_load(x, out):
    """race: no barrier between filling a tile and reading it"""
    tile = cuda.shared.array(64, float32)
    t = cuda.threadIdx.x
    tile[t] = x[t]  # here
    out[cuda.grid(1)] = tile[63 - t]  # here


@kernel
def py_no_barrier_before_reload(x, out):
    """race: no barrier between reading a tile and refilling it"""
    tile = cuda.shared.array(64, float32)
    t = cuda.threadIdx.x
    total = float32(0)
    for start in range(0, x.size, 64):
        tile[t] = x[start + t]  # here
        cuda.syncthreads()
        total += tile[63 - t]  # here
    out[cuda.grid(1)] = total


@kernel
def py_no_syncwarp(x, out):
    """race: a warp's lanes swap through shared memory with no syncwarp"""
    tile = cuda.shared.array(64, float32)
    t = cuda.threadIdx.x
    tile[t] = x[t]  # here
    out[cuda.grid(1)] = tile[t ^ 1]  # here


@kernel
def py_shared_total(x, out):
    """race: every thread adds to one shared total"""
    total = cuda.shared.array(1, float32)
    if cuda.threadIdx.x == 0:
        total[0] = 0
    cuda.syncthreads()
    total[0] += x[cuda.grid(1)]  # here
    cuda.syncthreads()
    out[cuda.grid(1)] = total[0]


@kernel
def py_blocks_share_output(x, out):
    """race: two blocks write the same global elements"""
    out[cuda.threadIdx.x] = x[cuda.grid(1)]  # here


@kernel
def py_shift_in_place(x, out):
    """race: shifts a global array in place"""
    i = cuda.grid(1)
    following = x[(i + 1) % x.size]  # here
    x[i] = following  # here


@kernel
def py_barrier_in_branch(x, out):
    """divergent-barrier: only part of a warp reaches a barrier"""
    i = cuda.grid(1)
    if cuda.threadIdx.x < 16:
        x[i] += float32(1)
        cuda.syncthreads()  # here
    out[i] = x[i]


@kernel
def py_barrier_in_ragged_loop(x, out):
    """divergent-barrier: a barrier in a loop that some threads leave sooner"""
    total = float32(0)
    for j in range(cuda.threadIdx.x, x.size - 20, 64):
        total += x[j]
        cuda.syncthreads()  # here
    out[cuda.grid(1)] = total


@kernel
def py_mask_omits_lane(x, out):
    """inactive-lane: a syncwarp's mask leaves out a lane that calls it"""
    i = cuda.grid(1)
    if cuda.laneid <= 16:
        cuda.syncwarp(0xFFFF)  # here
    out[i] = x[i]


@kernel
def py_shuffle_from_finished_lane(x, out):
    """inactive-lane: a shuffle reads a lane that has returned"""
    i = cuda.grid(1)
    if cuda.laneid >= 20:
        return
    out[i] = cuda.shfl_down_sync(ALL, x[i], 8)  # here


@kernel
def py_tree_sum(x, out):
    """none: a tree sum with its barriers"""
    tile = cuda.shared.array(64, float32)
    t = cuda.threadIdx.x
    tile[t] = x[cuda.grid(1)]
    half = 32
    while half:
        cuda.syncthreads()
        if t < half:
            tile[t] += tile[t + half]
        half //= 2
    if t == 0:
        out[cuda.blockIdx.x] = tile[0]


@kernel
def py_histogram(x, out):
    """none: a histogram made with shared atomics"""
    bins = cuda.shared.array(8, int32)
    t = cuda.threadIdx.x
    if t < 8:
        bins[t] = 0
    cuda.syncthreads()
    cuda.atomic.add(bins, int32(x[t]) % 8, 1)
    cuda.syncthreads()
    out[cuda.grid(1)] = bins[t % 8]
