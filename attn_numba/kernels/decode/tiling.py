"""How `decode` divides its work: among the warps of a block, and among the blocks."""

import math
from typing import NamedTuple

import numpy as np

from attn_numba import cards
from attn_numba.device import Array, Device
from attn_numba.kernels.decode.parts import row_bytes
from attn_numba.kernels.fragments import ELEMENT_BYTES, ROWS, whole_steps
from attn_numba.problem import Problem, Tensors

PANEL_COLUMNS = 64
PITCH = PANEL_COLUMNS * ELEMENT_BYTES  # from row to row in shared memory
MOST_PARTS = 128
GOOD_ENOUGH = 0.85  # of the best use of the multiprocessors. Any more parts would only add to the merge


class DecodeTiling(NamedTuple):
    dim: int
    row_warps: int  # these have 16 rows each, and read the same keys
    key_warps: int  # these have the same rows, and each takes a slice of every tile of keys
    warp_keys: int  # in such a slice
    stages: int
    wgmma: bool = False  # or mma.sync, which cannot keep up with the memory once there are 64 rows
    together: int = 1  # the blocks that it takes to keep a multiprocessor busy

    @property
    def threads(self) -> int:
        return 32 * self.row_warps * self.key_warps

    @property
    def rows(self) -> int:
        return self.row_warps * ROWS

    @property
    def keys(self) -> int:
        return self.key_warps * self.warp_keys

    @property
    def panels(self) -> int:
        return -(-self.dim // PANEL_COLUMNS)

    @property
    def panel_bytes(self) -> int:
        return (self.rows + self.stages * 2 * self.keys) * PITCH

    @property
    def shared_bytes(self) -> int:
        """For Q and the stages of K and V, and in the end for the warps' parts."""
        return max(self.panels * self.panel_bytes, self.key_warps * self.rows * row_bytes(self.dim))


# For the dims up to each of these, from the fewest rows to the most.
TILINGS = {
    64: [
        DecodeTiling(64, row_warps=1, key_warps=4, warp_keys=32, stages=3),
        DecodeTiling(64, row_warps=2, key_warps=4, warp_keys=32, stages=3),
        DecodeTiling(64, row_warps=4, key_warps=1, warp_keys=128, stages=3, wgmma=True, together=2),
        DecodeTiling(64, row_warps=8, key_warps=1, warp_keys=64, stages=4, wgmma=True, together=2),
    ],
    128: [
        DecodeTiling(128, row_warps=1, key_warps=4, warp_keys=16, stages=3),
        DecodeTiling(128, row_warps=4, key_warps=1, warp_keys=64, stages=3, wgmma=True),
        DecodeTiling(128, row_warps=8, key_warps=1, warp_keys=64, stages=2, wgmma=True, together=2),
    ],
    256: [
        DecodeTiling(256, row_warps=1, key_warps=2, warp_keys=16, stages=3, together=2),
        DecodeTiling(256, row_warps=4, key_warps=1, warp_keys=32, stages=3, wgmma=True),
    ],
}


def tiling_for(problem: Problem, capability: tuple[int, int]) -> DecodeTiling:
    """The first with room for all the rows of a group, or else the tallest; cut down to what the card has."""
    rows = problem.heads // problem.kv_heads * problem.n_q
    choices = TILINGS[min(most for most in TILINGS if most >= problem.dim)]
    tiling = next((one for one in choices if one.rows >= rows), choices[-1])._replace(dim=whole_steps(problem.dim))
    if capability != (9, 0):
        tiling = tiling._replace(wgmma=False, together=1)
    while tiling.shared_bytes > cards.shared_bytes_per_block(capability) and tiling.stages > 2:
        tiling = tiling._replace(stages=tiling.stages - 1)
    return tiling


class KeySplit(NamedTuple):
    """Nothing here depends on the number of keys. So the same launch serves a cache of any length."""

    parts: np.int32
    row_tiles: np.int32  # for each head of K and V: one, unless its group has more rows than a block does
    kv_heads: np.int32
    group: np.int32  # heads of Q for each head of K and V
    n_q: np.int32
    causal: np.int32
    kv_starts: Array | None
    kv_ends: Array | None


def count_parts(blocks: int, places: int) -> int:
    """The fewest parts that fill the GPU's `places` nearly as well as any number does, given `blocks` for each."""

    def busy(parts: int) -> float:
        waves = blocks * parts / places
        return waves / math.ceil(waves)

    choices = range(1, min(MOST_PARTS, places) + 1)
    best = max(map(busy, choices))
    return next(parts for parts in choices if busy(parts) >= GOOD_ENOUGH * best)


def plan(device: Device, problem: Problem, tensors: Tensors, tiling: DecodeTiling) -> KeySplit:
    group = problem.heads // problem.kv_heads
    row_tiles = -(-group * problem.n_q // tiling.rows)
    parts = count_parts(problem.batch * problem.kv_heads * row_tiles, tiling.together * device.multiprocessors)
    sizes = parts, row_tiles, problem.kv_heads, group, problem.n_q, problem.causal
    return KeySplit._make((*map(np.int32, sizes), tensors.kv_starts, tensors.kv_ends))
