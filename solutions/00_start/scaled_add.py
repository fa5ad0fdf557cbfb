"""scaled_add: a first kernel.

Compute `out[i] = scale * x[i] + y[i]`, with one thread for each element. The three arrays are float32 and of one
length, which may be anything from 1 up. `scale` is a float32.

A kernel has no loop over the elements. Every thread runs the same few lines, and learns which element is its own from
`cuda.blockIdx.x`, `cuda.blockDim.x` and `cuda.threadIdx.x`. The check counts the threads that do the work, so one
thread or one block that loops over everything does not pass.

About 4 lines. Check it with: attn check scaled_add
"""

from numba import cuda

THREADS = 128  # in a block


@cuda.jit
def scaled_add_kernel(x, y, out, scale):
    """Runs on the device, once in every thread."""
    # BEGIN SOLUTION: find this thread's element, and compute it if there is one
    i = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x  # the threads of all earlier blocks come first
    if i < out.size:  # blocks come whole, so the last one usually has threads to spare
        out[i] = scale * x[i] + y[i]
    # END SOLUTION


def scaled_add(x, y, out, scale):
    """Runs on the host, once. The checker calls it with arrays that are already on the device."""
    # BEGIN SOLUTION: launch enough blocks to give every element a thread
    # STARTER: blocks = 1
    blocks = (out.size + THREADS - 1) // THREADS  # rounded up, or the last few elements would get no thread
    # END SOLUTION
    scaled_add_kernel[blocks, THREADS](x, y, out, scale)
