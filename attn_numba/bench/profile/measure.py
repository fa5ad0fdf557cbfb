"""Profile on a GPU: run the worker under Nsight Compute, and give each launch to the subject that made it."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from attn_numba.bench import provenance
from attn_numba.bench.profile import ncu
from attn_numba.bench.profile.figures import from_metrics
from attn_numba.bench.profile.ncu_csv import KernelMetrics
from attn_numba.bench.profile.results import Kernel, Profile, Version, short_names
from attn_numba.bench.profile.subjects import Subject
from attn_numba.bench.results import Point
from attn_numba.toolchain.process import scratch_folder

_START = (
    "import json, pathlib, sys; folder = pathlib.Path(sys.argv[1]); "
    "sys.path[:] = json.loads((folder / 'request.json').read_bytes())['path']; "
    "from attn_numba.bench.profile.worker import main; main(folder)"
)


def measure(subjects: Sequence[Subject], point: Point, command: str) -> Profile:
    """Raises `NoCounters` if Nsight Compute is missing or will not measure.

    The rungs share a process, since ncu is slow to start. Each file has its own: it may crash, and only there is it
    certain which launches are the file's.
    """
    program = ncu.find()
    groups = [[each for each in subjects if not each.file], *([each] for each in subjects if each.file)]
    machine: dict[str, Any] = {}
    found: dict[Subject, Version] = {}
    for group in filter(None, groups):
        machine, versions = _measure_group(program, group, point, command)
        found |= zip(group, versions, strict=True)
    machine["versions"]["ncu"] = ncu.version(program)
    machine["digests"] = provenance.digests(subject.name for subject in subjects)
    return Profile(point, machine, [found[subject] for subject in subjects])


def _measure_group(
    program: Path, group: list[Subject], point: Point, command: str
) -> tuple[dict[str, Any], list[Version]]:
    with scratch_folder() as folder:
        request = {"subjects": group, "command": command, "path": sys.path, **point._asdict()}
        (folder / "request.json").write_text(json.dumps(request), encoding="utf-8")
        report, outcome_file = folder / "profile.ncu-rep", folder / "outcome.json"
        output = ncu.collect(program, [sys.executable, "-P", "-c", _START, str(folder)], report)
        if reason := ncu.refusal(output):
            raise ncu.NoCounters(reason)
        if not outcome_file.exists():
            raise ncu.NoCounters(f"Python could not use the GPU under Nsight Compute: {_last_words(output)}")
        outcome, launches = json.loads(outcome_file.read_bytes()), ncu.read(program, report)

    ended = {"status": "failed", "note": f"the process ended early: {_last_words(output)}"}
    results = outcome["subjects"] + [ended] * (len(group) - len(outcome["subjects"]))
    versions = []
    for subject, result in zip(group, results, strict=True):
        if result["status"] != "ok":
            versions.append(Version(subject.name, result["status"], result["note"]))
            continue
        count = len(launches) if subject.file else len(result["local_bytes"])
        if not 0 < count <= len(launches):
            raise ncu.NoCounters(f"Nsight Compute did not see the launches of {subject.name}: {_last_words(output)}")
        versions.append(Version(subject.name, kernels=_kernels(launches[:count], result["local_bytes"])))
        del launches[:count]
    return outcome["machine"], versions


def _kernels(launches: list[KernelMetrics], local_bytes: list[int]) -> list[Kernel]:
    names = short_names([launch.kernel for launch in launches])
    kernels = [Kernel(name, from_metrics(launch.metrics)) for name, launch in zip(names, launches, strict=True)]
    if len(local_bytes) == len(kernels):  # it is not known of launches that a Python file makes itself
        for kernel, size in zip(kernels, local_bytes, strict=True):
            kernel.figures["local_bytes"] = size
    return kernels


def _last_words(output: str) -> str:
    lines = [line for line in output.splitlines() if line.strip()]
    own = [line for line in lines if not line.startswith(("==PROF==", "==WARNING==", "==ERROR=="))]
    return (own or lines or ["it printed nothing"])[-1].strip().rstrip(".")
