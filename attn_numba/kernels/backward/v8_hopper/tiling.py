"""The sizes that one build of v8's backward pass works with."""

from typing import NamedTuple

from attn_numba.kernels.fragments import ELEMENT_BYTES, FLOAT_BYTES
from attn_numba.kernels.ptx import WARPGROUP

GROUPS = 2  # consumer warpgroups
GROUP_KEYS = 64  # the height of a wgmma
KEYS = GROUPS * GROUP_KEYS
CONSUMER_WARPS = GROUPS * WARPGROUP // 32
THREADS = (GROUPS + 1) * WARPGROUP
KEPT_REGISTERS, CLAIMED_REGISTERS = 24, 240  # by a thread of the producer's warpgroup, and by a consumer's

K_STAGES = 2  # a work tile's last dQ needs its K when the next work tile has begun. V has one stage
ROW_STAGES = 3  # one for each consumer, since they do not keep in step, and one on its way
DS_STAGES = 2
GATEKEEPERS = 2  # warps, in a deterministic build


class HopperTiling(NamedTuple):
    dim: int
    rows: int  # per tile of Q and of dO

    @property
    def panel_columns(self) -> int:
        """TMA's rows end at 128 bytes, so a wider tile lies in shared memory as several panels, one after another."""
        return min(self.dim, 64)

    @property
    def kv_bytes(self) -> int:
        return KEYS * self.dim * ELEMENT_BYTES

    @property
    def q_bytes(self) -> int:
        return self.rows * self.dim * ELEMENT_BYTES

    @property
    def lse_bytes(self) -> int:
        return self.rows * FLOAT_BYTES

    @property
    def ds_bytes(self) -> int:
        return KEYS * self.rows * ELEMENT_BYTES

    @property
    def shared_bytes(self) -> int:
        return (K_STAGES + 1) * self.kv_bytes + ROW_STAGES * 2 * self.q_bytes + DS_STAGES * self.ds_bytes


# A consumer's half of a tile of dQ is 64 rows of one panel, so a tile has twice 64 rows or two panels.
TILINGS = {32: HopperTiling(32, rows=128), 64: HopperTiling(64, rows=128), 128: HopperTiling(128, rows=64)}
