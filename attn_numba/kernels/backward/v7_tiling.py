"""The sizes that one build of v7's backward pass works with."""

from typing import NamedTuple

from attn_numba import cards
from attn_numba.kernels.fragments import CHUNK, ELEMENT_BYTES, FLOAT_BYTES, ROWS, tile_width

STAGES = 2  # one is multiplied while the other is filled
BUSY_THREADS = 256  # of a multiprocessor: as many as have 255 registers each


class KeyTiling(NamedTuple):
    dim: int
    keys: int  # per block
    rows: int  # per tile of Q and of dO
    m_tiles: int  # of 16 keys, per warp
    slice_rows: int  # those whose P and dS a warp holds at a time
    sharing: int = 1  # or 2 warps have the same keys: each has one of two slices, and half the columns of dK and dV
    narrow: bool = False  # the arrays have fewer columns than `dim`

    @property
    def threads(self) -> int:
        return 32 * self.sharing * self.keys // (self.m_tiles * ROWS)

    @property
    def dq_part(self) -> tuple[int, int]:
        """The M-tiles and the columns of a tile of dQ that each warp works out. A square needs the fewest loads."""
        elements = self.rows * self.dim // (self.threads // 32)
        m_tiles = min(2 if elements >= 32 * 32 else 1, self.rows // ROWS)
        return m_tiles, elements // (m_tiles * ROWS)

    @property
    def pitch(self) -> int:
        """Bytes from row to row in shared memory, with a spare chunk against bank conflicts."""
        return self.dim * ELEMENT_BYTES + CHUNK

    @property
    def ds_pitch(self) -> int:
        """Likewise from key to key of dS^T."""
        return self.rows * ELEMENT_BYTES + CHUNK

    @property
    def stage_bytes(self) -> int:
        """Q, dO, lse, D and dS^T, and P^T if warps share their keys."""
        return 2 * self.rows * (self.pitch + FLOAT_BYTES) + self.sharing * self.keys * self.ds_pitch

    @property
    def shared_bytes(self) -> int:
        return 2 * self.keys * self.pitch + STAGES * self.stage_bytes


# For each width, the fastest first. The others are for cards with less shared memory than Hopper has.
TILINGS = {
    32: [KeyTiling(32, keys=128, rows=64, m_tiles=2, slice_rows=32)],
    64: [KeyTiling(64, keys=128, rows=rows, m_tiles=2, slice_rows=32) for rows in (64, 32)],
    128: [
        KeyTiling(128, keys=128, rows=64, m_tiles=2, slice_rows=32, sharing=2),
        *(KeyTiling(128, keys, rows=32, m_tiles=1, slice_rows=32) for keys in (128, 64)),
    ],
    256: [KeyTiling(256, keys, rows=32, m_tiles=1, slice_rows=16, sharing=2) for keys in (64, 16)],
}


def tiling_for(dim: int, capability: tuple[int, int]) -> KeyTiling:
    """The first that leaves room for enough blocks to keep a multiprocessor busy, or else the smallest."""
    choices, room = TILINGS[tile_width(dim)], cards.shared_bytes_per_block(capability)
    fitting = (one for one in choices if one.shared_bytes * BUSY_THREADS // one.threads <= room)
    return next(fitting, choices[-1])._replace(narrow=dim < tile_width(dim))
