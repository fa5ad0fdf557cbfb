"""The simulator's counts for the C++ rungs, kept for machines that cannot compile them.

To make them again: python -m attn_numba.viz.recorded_counts
"""

import json
from dataclasses import asdict
from pathlib import Path

from attn_numba.sim import Counters

FILE = Path(__file__).with_suffix(".json")
DIM = 64
LENGTHS = {"v3": (128, 256), "v4": (128, 256), "v5": (128, 256), "v6": (128, 768)}  # those that the lessons compare


def find(version: str, length: int, dim: int) -> Counters | None:
    """For one head with no mask."""
    counts = json.loads(FILE.read_bytes()).get(f"{version} {length}x{dim}")
    return Counters(**counts) if counts else None


def _record() -> None:
    from attn_numba.viz.rungs import simulate  # which imports this module

    lines = []
    for version, lengths in LENGTHS.items():
        for length in lengths:
            report = simulate(version, length, DIM)
            if not report.ok:
                raise SystemExit(report.findings[0].message)
            lines.append(f'"{version} {length}x{DIM}": {json.dumps(asdict(report.counters))}')
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    _record()
