import pytest

from attn_numba.bench import Point, profile
from attn_numba.bench.profile.estimate import estimate
from attn_numba.bench.profile.subjects import Subject
from attn_numba.cards import CARDS
from attn_numba.kernels import numba_internals
from attn_numba.toolchain.ptxas import find_ptxas


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "version"),
    [
        pytest.param("fusion", "unfused", marks=pytest.mark.numba_cuda),
        pytest.param("full-size", "v6", marks=pytest.mark.nvcc),
    ],
)
def test_launches_are_those_that_nsight_compute_saw(name, version):
    if not find_ptxas():
        pytest.skip("ptxas was not found")
    run = profile.recorded(name).only(version)
    found = estimate([Subject(version)], run.point, CARDS["H100"], "a test", "attn")
    for ours, theirs in zip(found.versions[0].kernels, run.versions[0].kernels, strict=True):
        assert ours.name == theirs.name
        assert all(ours.figures[figure] == theirs.figures[figure] for figure in ("blocks", "threads", "shared_bytes"))
        assert ours.figures["spill_bytes"] == 0 and ours.figures["waves"] > 0


def test_with_no_compiler_the_simulator_still_counts(monkeypatch):
    monkeypatch.setattr(numba_internals, "HAS_NUMBA_CUDA", False)
    found = estimate([Subject("v2")], Point((2, 3, 16, 32)), CARDS["H100"], "a test", "attn")
    assert "numba-cuda" in found.versions[0].note and "registers" not in found["v2"]
    assert found["v2"]["blocks"] == 2 * 3 * 16 / 8 and found["v2"]["sim_shuffles"] > 0
