"""differences: find two bugs.

`x` is a float32 array of n + 1 readings, and `out` has n elements, for any n from 1. This file should compute the step
from each reading to the next, with a thread for each step:

    out[i] = x[i + 1] - x[i]

Its author tried it with n = 128, and it worked. Run the check first, and read what it says: it shows one fault at a
time.

About 2 lines to change. Check it with: attn check differences
"""

from numba import cuda

THREADS = 128  # in a block


@cuda.jit
def differences_kernel(x, out):
    i = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
    # BEGIN FIX
    # STARTER: if i < x.size:
    if i < out.size:  # x is one longer: its last element has no next one, and no place in out
        # END FIX
        out[i] = x[i + 1] - x[i]


def differences(x, out):
    # BEGIN FIX
    # STARTER: blocks = max(1, out.size // THREADS)
    blocks = (out.size + THREADS - 1) // THREADS  # rounded up: 200 elements need two blocks
    # END FIX
    differences_kernel[blocks, THREADS](x, out)
