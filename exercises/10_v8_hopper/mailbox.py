"""mailbox: find three bugs in a hand-over.

`x` and `out` are float32 matrices of one shape, (rows, 64). This file should write each row of x backwards into `out`.

The last warp, the producer, puts a row into `box`. The first two, the consumers, take an element for each thread, and
then the box is free for the next row. It is a ring of one stage, so each row is one phase of both mbarriers.

    ptx.mbarrier_init(barrier, n)        # a phase is n arrivals
    ptx.mbarrier_arrive(barrier)         # "I have done my part": it never waits
    ptx.mbarrier_wait(barrier, parity)   # wait for the end of an even (0) or an odd (1) phase

It has to stay a hand-over. The check wants every row to go from the producer through the box to the consumers, with
only the mbarriers to keep them in step: add no `cuda.syncthreads()`.

About 4 lines to change. Check it with: attn check mailbox
"""

from numba import cuda, float32, uint64

from attn_numba.kernels import ptx

PRODUCERS = 32  # threads
CONSUMERS = 64  # threads, and elements in a row


@cuda.jit
def mailbox_kernel(x, out):
    box = cuda.shared.array(CONSUMERS, float32)
    barriers = cuda.shared.array(2, uint64, alignment=8)
    full = ptx.shared_address(barriers)
    free = full + ptx.MBARRIER_BYTES
    tx = cuda.threadIdx.x

    if tx == 0:
        ptx.mbarrier_init(full, CONSUMERS)
        ptx.mbarrier_init(free, CONSUMERS)
    cuda.syncthreads()

    if tx >= CONSUMERS:
        for row in range(x.shape[0]):
            ptx.mbarrier_wait(free, (row + 1) % 2)
            for column in range(tx - CONSUMERS, CONSUMERS, PRODUCERS):
                box[column] = x[row, column]
            ptx.mbarrier_arrive(full)
    else:
        for row in range(x.shape[0]):
            ptx.mbarrier_wait(full, 0)
            ptx.mbarrier_arrive(free)
            out[row, tx] = box[CONSUMERS - 1 - tx]


def mailbox(x, out):
    mailbox_kernel[1, CONSUMERS + PRODUCERS](x, out)
