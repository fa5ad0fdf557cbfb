"""Count the C++ rungs on the simulator, for machines that cannot compile them: `python -m benchmarks.record_counts`."""

import json
from dataclasses import asdict

from attn_numba.viz.rungs import DIM, RECORDED_COUNTS, simulate

LENGTHS = {"v3": (128, 256), "v4": (128, 256), "v5": (128, 256), "v6": (128, 768)}  # those that the lessons compare


def main() -> None:
    lines = []
    for version, lengths in LENGTHS.items():
        for length in lengths:
            report = simulate(version, length, DIM)
            if not report.ok:
                raise SystemExit(report.findings[0].message)
            lines.append(f'"{version} {length}x{DIM}": {json.dumps(asdict(report.counters))}')
    RECORDED_COUNTS.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
