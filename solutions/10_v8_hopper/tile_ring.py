"""tile_ring: one warp loads while the others compute.

The task is tile_sum's again. `points` and `out` are (n,) and `x` is (m,), all float32, with any lengths from 1:

    out[i] = the sum over j of abs(x[j] - points[i])

This time the block never stops as a whole. One warp, the producer, copies tiles of x into a ring of 3 stages, and two
warps, the consumers, follow it round with a point for each thread. Tile t goes into stage `t % STAGES`. Each stage has
two mbarriers: `full` counts the producer's 32 arrivals, and `empty` (the lesson's `free`) the consumers' 64. The
instructions take a barrier's address, which is `barrier(full, stage)` and not `full[stage]`.

    ptx.mbarrier_arrive(barrier)         # "I have done my part": it never waits
    ptx.mbarrier_wait(barrier, parity)   # wait for the end of an even (0) or an odd (1) phase

A barrier begins in phase 0, and goes on to the next whenever its arrivals are complete: here, once for each lap of the
ring. On a new barrier, waiting for parity 1 returns at once, as if a phase -1 had just ended.

Decide which phase of which barrier each side waits for on lap `t // STAGES`. Use no `cuda.syncthreads()` of your own.

The check wants a ring that is really used. All of x goes through it, and the producer must be able to fill one stage
while the consumers are still reading another. Each of the producer's lanes copies one value of a tile.

About 16 lines. Check it with: attn check tile_ring
"""

from numba import cuda, float32, uint64

from attn_numba.kernels import ptx

TILE = 32  # values in a tile, and threads in the producer
CONSUMERS = 64  # threads
STAGES = 3


@cuda.jit(device=True)
def barrier(barriers, stage):
    """The address by which the instructions know a stage's barrier, as in `barrier(full, stage)`."""
    return ptx.shared_address(barriers) + stage * ptx.MBARRIER_BYTES


@cuda.jit(device=True)
def produce(x, ring, full, empty, lane):
    """Put every tile of x into the ring, in order."""
    # BEGIN SOLUTION: for each tile, wait until its stage is free, fill it, and say so
    for t in range((x.size + TILE - 1) // TILE):
        stage, lap = t % STAGES, t // STAGES
        # The consumers must be done with the lap before. On lap 0 that is "phase -1", so the ring fills at once.
        ptx.mbarrier_wait(barrier(empty, stage), (lap + 1) % 2)
        if t * TILE + lane < x.size:
            ring[stage, lane] = x[t * TILE + lane]
        ptx.mbarrier_arrive(barrier(full, stage))  # even with nothing to copy: the barrier counts to 32
    # END SOLUTION


@cuda.jit(device=True)
def consume(point, length, ring, full, empty):
    """The sum of this point's distances to the `length` values that come through the ring."""
    total = float32(0)
    # BEGIN SOLUTION: for each tile, wait until its stage is filled, use it, and hand it back
    for t in range((length + TILE - 1) // TILE):
        stage, lap = t % STAGES, t // STAGES
        ptx.mbarrier_wait(barrier(full, stage), lap % 2)
        for j in range(min(TILE, length - t * TILE)):
            total += abs(ring[stage, j] - point)
        ptx.mbarrier_arrive(barrier(empty, stage))  # only now may the producer overwrite it
    # END SOLUTION
    return total


@cuda.jit
def tile_ring_kernel(points, x, out):
    ring = cuda.shared.array((STAGES, TILE), float32)
    full = cuda.shared.array(STAGES, uint64, alignment=8)
    empty = cuda.shared.array(STAGES, uint64, alignment=8)
    tx = cuda.threadIdx.x

    if tx == 0:
        for stage in range(STAGES):
            ptx.mbarrier_init(barrier(full, stage), TILE)
            ptx.mbarrier_init(barrier(empty, stage), CONSUMERS)
    cuda.syncthreads()  # the barriers exist before anyone uses them

    if tx >= CONSUMERS:
        produce(x, ring, full, empty, tx - CONSUMERS)
    else:
        i = cuda.blockIdx.x * CONSUMERS + tx
        point = points[i] if i < points.size else float32(0)  # a thread with no point still has to arrive
        total = consume(point, x.size, ring, full, empty)
        if i < points.size:
            out[i] = total


def tile_ring(points, x, out):
    blocks = (points.size + CONSUMERS - 1) // CONSUMERS
    tile_ring_kernel[blocks, CONSUMERS + TILE](points, x, out)
