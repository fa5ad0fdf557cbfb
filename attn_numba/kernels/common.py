"""Bookkeeping that every Numba rung needs: which rows a block owns, and which keys a row may see."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import cuda, float32, int32, uint32

from attn_numba.device import Array
from attn_numba.kernels.numba_internals import jit

kernel = jit()  # cuda.jit, keeping line numbers for profilers
device_function = jit(device=True)
inlined = jit(device=True, forceinline=True)  # local arrays passed to it can stay in registers

ALL_LANES = 0xFFFFFFFF  # the mask of a shuffle that all 32 lanes of a warp take part in


def constant(value: float) -> float:
    """A float32 for kernels to use. One bare 0.0 would turn a whole calculation into float64."""
    return cast(float, np.float32(value))


ZERO, ONE = constant(0), constant(1)
MASKED = constant(-np.inf)  # the score of a key that the row may not see; its weight is exactly 0
LOWEST = constant(-3.4e38)  # a running maximum starts here, since MASKED - MASKED would be NaN


def strided_kernel(threads: int, together: int = 1) -> Callable[[Callable[..., None]], Any]:
    """A kernel that works out addresses from strides itself, so that one compile serves every layout.

    Knowing the size of a block, and how many are to share a multiprocessor, the compiler knows how many registers each
    thread may have.
    """

    def declare(function: Callable[..., None]) -> Any:
        vars(function)["any_layout"] = True
        return jit(launch_bounds=(threads, together))(function)

    return declare


@device_function
def locate(q: Array, k: Array, rows: int) -> tuple[int, int, int, int]:
    """This block's batch, its head of Q, its head of K and V, and its first row, in a grid of `problem.blocks(rows)`.

    That grid has a single axis, because a grid's y and z axes end at 65,535 and batch * heads may not.
    """
    _, heads, n_q, _ = q.shape
    blocks_per_head = (n_q + rows - 1) // rows
    batch_head = cuda.blockIdx.x // blocks_per_head
    head = batch_head % heads
    kv_head = head // (heads // k.shape[1])
    return batch_head // heads, head, kv_head, cuda.blockIdx.x % blocks_per_head * rows


@device_function
def visible_keys(q: Array, k: Array, row: int, causal: bool) -> int:
    """How many keys this query row sees. Under a causal mask the last row sees all, and each one above, one fewer."""
    n_q, n_k = q.shape[2], k.shape[2]
    return max(0, min(n_k, row + 1 + n_k - n_q)) if causal else n_k


@inlined
def sequence_keys(kv_starts: Array | None, kv_ends: Array | None, batch: int, n_k: int) -> tuple[int, int]:
    """Where one sequence's keys start and end in a padded batch, held within the array. It may have none.

    The compiler settles both tests, and builds a kernel for each case.
    """
    start, end = int32(0), int32(n_k)
    if kv_ends is not None:
        end = int32(min(max(kv_ends[uint32(batch)], int32(0)), end))
    if kv_starts is not None:
        start = int32(min(max(kv_starts[uint32(batch)], int32(0)), end))
    return start, end


@inlined
def uniform(value: int) -> int:
    """Lane 0's value, for all lanes. The compiler knows that they agree, and computes with it once for the warp."""
    return cuda.shfl_sync(ALL_LANES, int32(value), 0)


@device_function
def normalise(acc: float, row_sum: float) -> float:
    """Finish the softmax. A row that saw no key has a sum of 0, and its output is 0."""
    return float32(acc / row_sum) if row_sum != ZERO else ZERO
