import pytest

from attn_numba import ladder
from attn_numba.course.attention_task import ATTENTION
from attn_numba.toolchain import read_source
from tests.course.workshops import KERNELS, edited

pytestmark = pytest.mark.slow

ONLINE = read_source(KERNELS / "online.py")

MISTAKES = [
    ("k[batch, head, j,", "k[0, head, j,", "every axis"),
    ("weighted[part] * shrink", "weighted[part]", "every axis"),
    ("float32(scale)", "float32(q.shape[3] ** -0.5)", "an unusual scale"),
    ("q.shape[3] // WARP", "min(2, q.shape[3] // WARP)", "the widest rows"),
    ("row + 1 if causal else", "row if causal else", "causal"),
    ("row + 1 if causal else ", "", "causal"),
    ("new_max = max(row_max, score)", "new_max = float32(0)", "huge scores"),
    ("float32(-math.inf)", "float32(0)", "very negative scores"),
    ("float32(-math.inf)", "float32(-1e4)", "scores of -32,768"),
    ("else k.shape[2]", "else min(128, k.shape[2])", "maxima that rise"),
    ("online[(length, ", "online[(min(length, 64), ", "one past a tile"),
]


def test_an_honest_kernel_passes(simulate):
    trial = simulate(ATTENTION, ONLINE, ".py")
    assert (trial.findings, trial.cases_passed) == ([], 12)


@pytest.mark.parametrize(("old", "new", "case"), MISTAKES)
def test_each_case_catches_what_it_is_there_for(simulate, old, new, case):
    (finding,) = simulate(ATTENTION, edited(ONLINE, (old, new)), ".py").findings
    assert finding.kind == "wrong-result"
    assert finding.case.startswith(case)


@pytest.mark.nvcc
def test_a_copy_of_a_cpp_rung_passes(simulate):
    trial = simulate(ATTENTION, read_source(ladder.RUNGS["v6"].source), ".cu")
    assert (trial.findings, trial.cases_passed) == ([], 12)


@pytest.mark.nvcc
def test_cpp_that_is_not_written_as_a_rung_is_told_so(simulate):
    (finding,) = simulate(ATTENTION, 'extern "C" __global__ void mine(float* x) {}', ".cu").findings
    assert finding.kind == "wrong-interface"
