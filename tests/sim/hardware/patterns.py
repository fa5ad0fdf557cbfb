"""Small access patterns, with the sectors or wavefronts that each costs on a GPU."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from attn_numba.device import CudaKernel

SOURCE = Path(__file__).with_name("patterns.cu")
DATA_BYTES = 20 * 1024

ELEMENTS = {  # the element that a lane touches, or None if it sits out
    "consecutive": lambda lane: lane,
    "shifted by one": lambda lane: lane + 1,
    "reversed": lambda lane: 31 - lane,
    "stride 2": lambda lane: 2 * lane,
    "stride 8": lambda lane: 8 * lane,
    "stride 32": lambda lane: 32 * lane,
    "stride 33": lambda lane: 33 * lane,
    "all on one": lambda lane: 0,
    "neighbours in pairs": lambda lane: lane // 2,
    "pairs two apart": lambda lane: lane // 4 * 2 + lane % 2,
    "pairs, stride 2": lambda lane: lane // 2 * 2,
    "half-warps repeat": lambda lane: lane % 16,
    "quarter-warps repeat": lambda lane: lane % 8,
    "each quarter-warp on one": lambda lane: lane // 8,
    "first 8 lanes": lambda lane: lane if lane < 8 else None,
    "first 16 lanes": lambda lane: lane if lane < 16 else None,
    "even lanes, packed": lambda lane: None if lane % 2 else lane // 2,
    "one lane": lambda lane: 5 if lane == 21 else None,
}


class Pattern(NamedTuple):
    access: str  # such as "shared_load"
    width: int
    lanes: str
    cost: int

    @property
    def counter(self):
        return f"{self.access}_{'sectors' if self.access.startswith('global') else 'wavefronts'}"

    def launch(self):
        """The kernel, grid, block and arguments."""
        elements = map(ELEMENTS[self.lanes], range(32))
        offsets = tuple(np.int32(-1 if element is None else element * self.width) for element in elements)
        return CudaKernel(SOURCE, f"{self.access}_{self.width}"), 1, 32, (offsets, np.zeros(DATA_BYTES, np.uint8))


_COSTS = {
    ("global_load", 2): {"consecutive": 2, "stride 8": 16},
    ("global_load", 4): {
        **{"consecutive": 4, "shifted by one": 5, "reversed": 4, "stride 2": 8, "stride 8": 32, "stride 33": 32},
        **{"all on one": 1, "half-warps repeat": 2, "first 8 lanes": 1},
    },
    ("global_load", 8): {"consecutive": 8, "all on one": 1, "half-warps repeat": 4},
    ("global_load", 16): {"consecutive": 16, "stride 2": 32, "all on one": 1, "quarter-warps repeat": 4},
    ("global_store", 2): {"consecutive": 2},
    ("global_store", 4): {"consecutive": 4, "shifted by one": 5, "stride 8": 32, "all on one": 1, "one lane": 1},
    ("global_store", 16): {"consecutive": 16, "first 16 lanes": 8, "quarter-warps repeat": 4},
    ("shared_load", 2): {"consecutive": 1, "stride 32": 16},
    ("shared_load", 4): {
        **{"consecutive": 1, "stride 2": 2, "stride 8": 8, "stride 32": 32, "stride 33": 1},
        **{"all on one": 1, "first 8 lanes": 1},
    },
    ("shared_load", 8): {
        **{"consecutive": 2, "stride 2": 4, "stride 33": 2, "all on one": 1, "neighbours in pairs": 1},
        **{"pairs two apart": 1, "pairs, stride 2": 2, "half-warps repeat": 2, "first 16 lanes": 1},
        **{"even lanes, packed": 1, "one lane": 1},
    },
    ("shared_load", 16): {
        **{"consecutive": 4, "stride 2": 8, "stride 8": 32, "all on one": 2, "neighbours in pairs": 2},
        **{"pairs two apart": 2, "quarter-warps repeat": 4, "each quarter-warp on one": 2, "first 8 lanes": 1},
        **{"first 16 lanes": 2, "one lane": 1},
    },
    ("shared_store", 4): {"consecutive": 1, "stride 2": 2, "stride 32": 32, "all on one": 1},
    ("shared_store", 8): {
        **{"consecutive": 2, "stride 2": 4, "all on one": 2, "neighbours in pairs": 2},
        **{"first 16 lanes": 1, "one lane": 1},
    },
    ("shared_store", 16): {
        **{"consecutive": 4, "stride 2": 8, "all on one": 4, "neighbours in pairs": 4},
        **{"first 8 lanes": 1, "one lane": 1},
    },
}
PATTERNS = [Pattern(*kind, lanes, cost) for kind, costs in _COSTS.items() for lanes, cost in costs.items()]
