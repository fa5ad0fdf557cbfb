import json

import numpy as np
import pytest

from attn_numba import sim, viz
from attn_numba.sim.device import Simulator
from attn_numba.viz import cpp, rungs


def test_the_check_tells_right_from_wrong():
    assert repr(rungs.check("v2")).count("✓ right") == 3
    assert repr(rungs.check(rungs.edited("v2", "row_sum *= rescale", "pass"))).count("✗ wrong") == 3


def test_the_simulator_stands_in_for_a_card_that_is_too_old(monkeypatch):
    monkeypatch.setattr(rungs.api, "choose_device", lambda name: Simulator(gpu="T4"))
    shown = repr(rungs.check("v7"))
    assert "needs a GPU of compute capability 8.0" in shown and shown.count("✓ right") == 3


def test_all_of_a_rungs_launches_are_counted():
    output, scores = 32 * 32 * 2, 32 * 32 * 4
    assert rungs.simulate("unfused", length=32, dim=32).counters.global_store_bytes == output + 2 * scores


@pytest.mark.parametrize("length", [8192, 65_536, 10**9])
def test_a_length_too_big_to_simulate_gives_no_counts(length):
    with pytest.raises(ValueError, match="too big to simulate"):
        rungs.simulate("unfused", length=length)


def test_a_line_is_recorded_by_its_text():
    report = rungs.simulate("v1", length=4, record="tile[j, column] = rows")
    assert "reads k in global memory" in viz.access(report).get_suptitle()
    with pytest.raises(ValueError, match="no line"):
        rungs.simulate("v1", record="no such text")


def test_a_comparison_names_a_fault_and_counts_only_what_finished():
    broken = rungs.edited("v1", "total = partial[0]", "total = partial[999]", name="broken")
    shown = repr(rungs.compare("v1", broken, length=4, show=["barriers"]))
    assert "partial[999]" in shown and shown.startswith("broken: ") and shown.count("broken") == 1
    assert f"barriers  {4 * 2 * (4 * 8 + 2)}" in shown


def test_with_no_compiler_only_an_unedited_rung_gets_recorded_counts(monkeypatch):
    monkeypatch.setattr(cpp, "why_unavailable", lambda: "no compiler")
    shown = repr(rungs.compare("v3", "v4", show=["tensor ops"]))
    assert "tensor ops  512  512" in shown and "v3 and v4 are recorded" in shown and "no compiler" in shown
    disguised = rungs.edited("v5", "WARPS = 8", "WARPS = 16", name="v5")
    for other in (rungs.compare(disguised), rungs.compare("v5", causal=True), rungs.compare("v5", length=100)):
        assert repr(other) == "no compiler"


@pytest.mark.slow
@pytest.mark.nvcc
@pytest.mark.parametrize("version", ["v3", "v4", "v5", "v6"])
def test_the_recorded_counts_are_todays(version):
    kept = sim.Counters(**json.loads(rungs.RECORDED_COUNTS.read_bytes())[f"{version} 128x64"])
    now = rungs.simulate(version).counters
    for name in ("global_load_sectors", "global_load_efficiency", "bank_conflicts", "tensor_core_ops", "barriers"):
        assert getattr(kept, name) == getattr(now, name), "run python -m benchmarks.record_counts"


@pytest.mark.slow
@pytest.mark.nvcc
def test_a_cells_kernel_need_not_be_extern_c():
    out = np.zeros(1, np.float32)
    assert cpp.simulate("__global__ void fill(float* x) { *x = 7; }", 1, 1, out).ok and out[0] == 7
