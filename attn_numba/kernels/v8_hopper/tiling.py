"""The sizes that one build of v8 works with."""

from typing import NamedTuple

from attn_numba.kernels.fragments import ELEMENT_BYTES, tile_width, whole_steps
from attn_numba.kernels.options import Options
from attn_numba.kernels.ptx import WARPGROUP

GROUP_ROWS = 64  # query rows per consumer warpgroup: the height of a wgmma
REGISTER_FILE = 65_536


class Tiling(NamedTuple):
    dim: int
    keys: int  # per tile
    groups: int  # consumer warpgroups
    stages: int  # tiles of K, and tiles of V, that shared memory holds
    q_stages: int = 2

    @property
    def rows(self) -> int:
        return self.groups * GROUP_ROWS

    @property
    def threads(self) -> int:
        return (self.groups + 1) * WARPGROUP

    @property
    def panel_columns(self) -> int:
        """TMA's rows end at 128 bytes, so a wider tile lies in shared memory as several panels, one after another."""
        return 32 if self.dim <= 32 else 64

    @property
    def panels(self) -> int:
        return -(-self.dim // self.panel_columns)

    @property
    def q_bytes(self) -> int:
        return self.panels * self.rows * self.panel_columns * ELEMENT_BYTES

    @property
    def kv_bytes(self) -> int:
        return self.panels * self.keys * self.panel_columns * ELEMENT_BYTES

    @property
    def shared_bytes(self) -> int:
        return self.q_stages * self.q_bytes + 2 * self.stages * self.kv_bytes

    @property
    def registers(self) -> tuple[int, int]:
        """What a producer thread keeps and what a consumer thread claims, of the even share that each starts with."""
        share = REGISTER_FILE // self.threads // 8 * 8
        kept = 40 if self.groups == 2 else 32
        return kept, (share + (share - kept) // self.groups) // 8 * 8


# For each width, the choices and their relative speeds. One consumer alone is for problems too small to fill the GPU.
TILINGS = {
    32: {Tiling(32, keys=128, groups=3, stages=3): 1.3, Tiling(32, keys=128, groups=2, stages=3): 1.0},
    64: {
        Tiling(64, keys=128, groups=3, stages=3): 1.2,
        Tiling(64, keys=128, groups=2, stages=3): 1.0,
        Tiling(64, keys=128, groups=1, stages=3): 0.65,
    },
    128: {
        Tiling(128, keys=80, groups=3, stages=3): 1.04,
        Tiling(128, keys=128, groups=2, stages=2): 1.0,
        Tiling(128, keys=128, groups=1, stages=3): 0.65,
    },
    256: {Tiling(256, keys=64, groups=2, stages=2, q_stages=1): 1.0},
}


def tilings(dim: int, options: Options) -> dict[Tiling, float]:
    stages, q_stages = options.most_stages, options.most_q_stages
    return {
        one._replace(dim=whole_steps(dim), stages=min(one.stages, stages), q_stages=min(one.q_stages, q_stages)): speed
        for one, speed in TILINGS[tile_width(dim)].items()
        if one.groups <= options.most_consumers
    }
