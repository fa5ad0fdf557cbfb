"""The simulator's counts for the C++ rungs, kept for machines that cannot compile them.

To make them again: python -m benchmarks.record_counts
"""

import json
from pathlib import Path

from attn_numba.sim import Counters

FILE = Path(__file__).with_suffix(".json")
DIM = 64
LENGTHS = {"v3": (128, 256), "v4": (128, 256), "v5": (128, 256), "v6": (128, 768)}  # those that the lessons compare


def find(version: str, length: int, dim: int) -> Counters | None:
    """For one head with no mask."""
    counts = json.loads(FILE.read_bytes()).get(f"{version} {length}x{dim}")
    return Counters(**counts) if counts else None
