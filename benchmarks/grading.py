"""How long `attn grade` takes on a class, and how much memory.

    python benchmarks/grading.py --students 60 600

Every student hands in six right answers, since a wrong one stops early. One is C++, and one is the capstone, which is
the slowest to check. The goals, on 2 cores: 10 minutes for 60 students, and ten times as long for 600, in flat memory.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NAMES = ("scaled_add", "row_softmax", "tile_sum", "warp_dot", "score_tile", "my_attention")

# The command itself, which on leaving reports its own peak memory, apart from that of the sandboxes.
COMMAND = """
import atexit, resource, sys
atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))
from attn_numba.cli import main
main()
"""


def lay_out(folder: Path, students: int) -> None:
    points = "".join(f"{name} = 1\n" for name in NAMES)
    (folder / "course.toml").write_text(f"format = 1\nseed = 2718\n[exercises]\n{points}")
    for number in range(students):
        own = folder / "class" / f"student{number:04}"
        own.mkdir(parents=True)
        for name in NAMES:
            solution = next(ROOT.glob(f"solutions/*/{name}.*"))
            comment = "#" if solution.suffix == ".py" else "//"
            (own / solution.name).write_text(f"{solution.read_text()}{comment} {number}\n")  # no two are alike


def measure(folder: Path, jobs: int) -> str:
    arguments = ["grade", folder / "class", "--out", folder / "out", "--course", folder / "course.toml"]
    before, start = os.times(), time.monotonic()
    command = [sys.executable, "-c", COMMAND, *arguments, "--jobs", str(jobs)]
    said = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout
    seconds, after = time.monotonic() - start, os.times()
    processor = after.children_user + after.children_system - before.children_user - before.children_system
    with (folder / "out" / "grades.csv").open(encoding="utf-8-sig") as file:
        assert {float(row["total"]) for row in csv.DictReader(file)} == {len(NAMES)}, said
    megabytes = int(said.split()[-1]) / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    isolation = "bubblewrap" if "under bubblewrap" in said else "no bubblewrap"
    return f"{seconds:.1f} s, {processor:.1f} s of processor time, {megabytes:.0f} MiB in the grader, {isolation}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--students", type=int, nargs="+", default=[60])
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    for students in options.students:
        with tempfile.TemporaryDirectory() as folder:
            lay_out(Path(folder), students)
            for run in ("first run", "rerun"):
                print(f"{students} students x {len(NAMES)}, {run}: {measure(Path(folder), options.jobs)}", flush=True)


if __name__ == "__main__":
    main()
