"""The process that Nsight Compute watches. It checks each subject, then runs it once more with the profiler on.

It takes a folder that holds request.json, and keeps outcome.json there up to date, in case a kernel brings it down.
"""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

from numba import cuda

from attn_numba import gpu
from attn_numba.bench import provenance
from attn_numba.bench.measure import watchdog, workload
from attn_numba.bench.measure.timer import Timer
from attn_numba.bench.profile.results import wrong
from attn_numba.bench.profile.subjects import Subject
from attn_numba.bench.results import Point
from attn_numba.gpu import driver
from attn_numba.problem import Tensors

_LONGEST_MS = watchdog.LONGEST_MS / 10  # some of the profiler's replays run a kernel with counting code patched in


def main(folder: Path) -> None:
    request = json.loads((folder / "request.json").read_bytes())
    _do_without_torch()
    device = gpu.Gpu()
    outcome: dict[str, Any] = {"machine": provenance.describe(device.card, request["command"]), "subjects": []}
    point = Point.from_json(request)

    def save() -> None:
        (folder / "outcome.json").write_text(json.dumps(outcome), encoding="utf-8")

    save()
    for name, file in request["subjects"]:
        try:
            found = _profile(Subject(name, file), point, device)
        except Exception as error:
            status = "out-of-memory" if gpu.is_out_of_memory(error) else "failed"
            found = {"status": status, "note": f"{type(error).__name__}: {error}"}
        outcome["subjects"].append(found)
        save()
        if found["status"] == "failed":  # the context may be broken, and stray launches would be counted as the next's
            sys.exit(f"{name} failed")


def _do_without_torch() -> None:
    """Loading PyTorch under a profiler is slow. A workload asks for it once, and remembers the answer."""
    sys.modules["torch"] = None  # type: ignore[assignment]
    workload.torch()
    del sys.modules["torch"]


def _profile(subject: Subject, point: Point, device: gpu.Gpu) -> dict[str, Any]:
    rung = subject.load()
    if obstacle := rung.obstacle(point.problem, device):
        return {"status": "unsupported", "note": str(obstacle)}

    def launch(work: workload.Workload, out: Any) -> list[gpu.PreparedLaunch]:
        device.launches = []
        rung.execute(device, work.problem, Tensors(work.q, work.k, work.v, out))
        return device.launches

    def time(smaller: Point) -> float:
        work = workload.Workload(smaller)
        call = partial(launch, work, work.nan_filled())
        call()  # compiles
        return Timer(device).once(call)

    if objection := watchdog.objection(device, point, time, _LONGEST_MS):
        return {"status": "over-budget", "note": f"profiling slows a kernel many times over, and it takes {objection}"}
    work = workload.Workload(point)
    out = work.nan_filled()

    def run() -> list[gpu.PreparedLaunch]:
        launches = launch(work, out)
        cuda.synchronize()
        return launches

    run()
    if not (verdict := work.judge(out)).ok:
        return {"status": "wrong", "note": wrong(verdict)}
    driver.call("cuProfilerStart")
    try:
        launches = run()
    finally:
        driver.call("cuProfilerStop")
    return {"status": "ok", "note": "", "local_bytes": [launch.local_bytes for launch in launches]}
