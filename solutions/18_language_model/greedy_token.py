"""greedy_token: choose each sequence's next token.

`logits` is float32, of shape (batch, vocabulary), and every logit is finite. `out` is int32, of shape (batch,). Store
the index of each row's largest logit. If several are equally large, store the lowest of their indices, as `np.argmax`
does. Ties do happen, because a model's logits are often rounded to 16 bits.

A block is one warp, and owns one row. Let each lane find the best of its own share, and then combine the lanes by
shuffles. This is lesson 4's reduction, but an index has to travel with each value. The budget asks for coalesced loads,
and for each logit to be loaded once.

About 12 lines. Check it with: attn check greedy_token
"""

import math

from numba import cuda, float32

ALL_LANES = 0xFFFFFFFF


@cuda.jit
def greedy_kernel(logits, out):
    row, lane = cuda.blockIdx.x, cuda.threadIdx.x
    best, best_token = float32(-math.inf), 0
    # BEGIN SOLUTION: walk through this lane's tokens, combine the lanes, and store the winner
    for token in range(lane, logits.shape[1], 32):
        logit = logits[row, token]
        if logit > best:  # an equal one comes later, so it loses
            best, best_token = logit, token

    for distance in (16, 8, 4, 2, 1):
        other = cuda.shfl_xor_sync(ALL_LANES, best, distance)
        other_token = cuda.shfl_xor_sync(ALL_LANES, best_token, distance)
        if other > best or (other == best and other_token < best_token):
            best, best_token = other, other_token
    if lane == 0:
        out[row] = best_token
    # END SOLUTION


def greedy_token(logits, out):
    greedy_kernel[len(logits), 32](logits, out)
