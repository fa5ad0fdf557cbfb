"""The simulator's counters beside Nsight Compute's."""

import csv
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from attn_numba import gpu, ladder, sim, toolchain
from attn_numba.sim.device import Simulator
from tests.sim.hardware import jobs
from tests.sim.hardware.patterns import PATTERNS, SOURCE

METRICS = {
    "global_load_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "global_store_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
    "shared_load_wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum",
    "shared_store_wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum",
}
OPTIONS = ("--clock-control", "none", "--cache-control", "none", "--csv", "--page", "raw", "--print-units", "base")
QUERIES = {"v0": 8, "v1": 8, "v2": 24, "v3": 160, "v4": 160, "v5": 160, "v6": 160}
KEYS, DIM = 160, 64


class Recorder(Simulator):
    """Keeps the one launch that a rung makes as a job."""

    def __init__(self, capability):
        super().__init__(checks=True)
        self.target = capability

    def launch(self, kernel, grid, block, *args, shared_bytes=0):
        self.job = jobs.job(kernel, grid, block, args, self.target, shared_bytes)
        super().launch(kernel, grid, block, *args, shared_bytes=shared_bytes)


def prepare(capability):
    """For each pattern and then each rung: a row with the simulator's counters, and a job."""
    sources = [SOURCE, *(ladder.RUNGS[name].source for name in QUERIES if ladder.RUNGS[name].source.suffix == ".cu")]
    with ThreadPoolExecutor(2 * len(sources)) as pool:  # fills the compiler's cache
        for source in sources:
            pool.submit(toolchain.compile_cubin, source, capability)
            pool.submit(toolchain.compile_ptx, source, Simulator().capability)

    def counted(report):
        return {counter: getattr(report.counters, counter) for counter in METRICS}

    for pattern in PATTERNS:
        kernel, grid, block, args = pattern.launch()
        row = {**pattern._asdict(), "counter": pattern.counter}
        report = sim.launch(kernel, grid, block, *args)
        yield {**row, "simulator": counted(report)}, jobs.job(kernel, grid, block, args, capability)
    rng = np.random.default_rng(0)
    for name, n_q in QUERIES.items():
        device = Recorder(capability)
        q, k, v = (rng.standard_normal((1, 2, n, DIM)).astype(np.float16) for n in (n_q, KEYS, KEYS))
        ladder.RUNGS[name].run(device, q, k, v, np.zeros_like(q), DIM**-0.5, False)
        (report,) = device.reports
        yield {"rung": name, "shape": [1, 2, n_q, KEYS, DIM], "simulator": counted(report)}, device.job


def measurements(output):
    """The counters of each launch, from a table whose second row gives the units."""
    table = csv.DictReader(line for line in output.splitlines() if line.startswith('"'))
    return [
        {counter: round(float(row[metric].replace(",", ""))) for counter, metric in METRICS.items()}
        for row in table
        if row["ID"].isdigit()
    ]


@pytest.mark.gpu
@pytest.mark.nvcc
def test_counters_agree_with_nsight_compute():
    program = jobs.tool("ncu")
    rows, launches = zip(*prepare(gpu.Gpu().capability), strict=True)
    _, output = jobs.run(launches, program, *OPTIONS, "--metrics", ",".join(METRICS.values()))
    if "ERR_NVGPUCTRPERM" in output:
        pytest.skip("this user may not read the GPU's counters")
    jobs.save("nsight", program, rows=rows, output=output)
    measured = measurements(output)
    assert len(measured) == len(rows), output[-3000:]
    rows = [{**row, "gpu": counters} for row, counters in zip(rows, measured, strict=True)]
    jobs.save("nsight", program, rows=rows, output=output)

    def differs(row):
        ours, theirs = row["simulator"], row["gpu"]
        if "counter" in row:
            return ours[row["counter"]] != theirs[row["counter"]]
        return any(abs(ours[name] - theirs[name]) > 0.05 * theirs[name] for name in METRICS if "global" in name)

    assert not any(map(differs, rows)), "\n".join(str(row) for row in rows if differs(row))
