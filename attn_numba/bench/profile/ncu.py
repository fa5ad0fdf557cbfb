"""Find Nsight Compute, run a program under it, and say why if it will not measure."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from attn_numba.bench.profile import ncu_csv
from attn_numba.bench.profile.figures import FIGURES
from attn_numba.toolchain import toolkits

# A section knows which of its metrics each GPU has. A metric asked for by name has to exist on them all.
_SECTIONS = (
    "SpeedOfLight",
    "ComputeWorkloadAnalysis",
    "SchedulerStats",
    "WarpStateStats",
    "LaunchStats",
    "Occupancy",
    "SourceCounters",
)
_BY_NAME = ("dram__bytes", "lts__t_", "l1tex__t_", "sm__cycles", "smsp__sass_thread")

_REFUSALS = {
    "ERR_NVGPUCTRPERM": (
        "this user may not read the GPU's performance counters (ERR_NVGPUCTRPERM). An administrator can allow it: "
        "https://developer.nvidia.com/ERR_NVGPUCTRPERM"
    ),
    "driver resource was unavailable": (
        "another program, such as DCGM or a second profiler, holds the GPU's performance counters"
    ),
    "LibraryNotLoaded": (
        "Nsight Compute could not load the driver's profiling library (LibraryNotLoaded): the two may not match, "
        "or a container may have left the library out"
    ),
    "driver is not compatible": "this Nsight Compute does not work with the installed driver",
    "not supported on device": "this Nsight Compute does not support this GPU",
}


class NoCounters(Exception):
    """The GPU's counters cannot be had here. The message says why."""


def _folders() -> list[str]:
    standalone = sorted(Path("/opt/nvidia/nsight-compute").glob("*"), reverse=True)
    return [
        os.environ.get("PATH", ""),
        *(str(root / "bin") for root in toolkits.toolkit_roots()),
        *map(str, standalone),
    ]


def find() -> Path:
    for folder in _folders():
        # npm-check-updates installs a program of the same name.
        if (found := shutil.which("ncu", path=folder)) and "Nsight Compute" in _banner(found):
            return Path(found)
    raise NoCounters("Nsight Compute (ncu) was not found. It comes with NVIDIA's CUDA toolkit")


def version(ncu: Path) -> str:
    found = re.search(r"Version (\d+\.\d+\.\d+)", _banner(str(ncu)))
    return found[1] if found else "unknown"


@cache
def _banner(program: str) -> str:
    try:
        return _run([program, "--version"]).stdout
    except OSError:
        return ""


def options() -> list[str]:
    named = {metric for figure in FIGURES.values() for metric in figure.metrics if metric.startswith(_BY_NAME)}
    return [
        *("--config-file", "off"),
        *("--clock-control", "none"),  # locking the clocks would slow everyone else who uses this GPU
        *("--profile-from-start", "off"),
        *("--apply-rules", "no"),
        # On Windows, a virtual environment's Python starts the real one as a child.
        *("--target-processes", "all" if sys.platform == "win32" else "application-only"),
        *(word for section in _SECTIONS for word in ("--section", section)),
        *("--metrics", ",".join(sorted(named))),
    ]


def collect(ncu: Path, command: Sequence[str], report: Path) -> str:
    """Write a report on what `command` launches while it has the profiler on. Returns all that was printed."""
    finished = _run([str(ncu), *options(), "--export", str(report).replace("%", "%%"), *command])
    return finished.stdout


def read(ncu: Path, report: Path) -> list[ncu_csv.KernelMetrics]:
    if not report.exists():
        return []
    page = ("--csv", "--page", "raw", "--print-units", "base", "--print-kernel-base", "function")
    return ncu_csv.parse(_run([str(ncu), "--config-file", "off", "--import", str(report), *page]).stdout)


def refusal(output: str) -> str | None:
    """Why ncu would not measure, if its output says so. That the program under it failed is no refusal."""
    errors = [line.removeprefix("==ERROR==").strip() for line in output.splitlines() if line.startswith("==ERROR==")]
    errors = [error for error in errors if not error.startswith("The application returned an error code")]
    known = (reason for sign, reason in _REFUSALS.items() if sign.lower() in " ".join(errors).lower())
    return next(known, f"Nsight Compute failed: {' '.join(errors).rstrip('.')}" if errors else None)


def _run(command: list[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
