"""What the lessons say in words about counts and recorded runs. When one of these fails, reword its lesson."""

from functools import cache

import pytest

from attn_numba import bench
from attn_numba.kernels import wmma
from attn_numba.sim.device import Simulator
from attn_numba.viz import rungs, timing

pytestmark = pytest.mark.slow

Q_SECTORS = 128 * 64 * 2 // 32


@cache
def counted(version, **problem):
    return rungs.simulate(version, **problem).counters


def wavefronts(counters):
    return counters.shared_load_wavefronts + counters.shared_store_wavefronts


def test_lesson_2():
    by_line = rungs.simulate("v0").counters_by_line.values()
    assert max(line.global_load_sectors for line in by_line) == 128 * 2 * 3 * 128 * 128
    assert counted("v0", dim=128).global_load_sectors / counted("v0").global_load_sectors == pytest.approx(4, abs=0.02)
    assert counted("v0").global_store_sectors == 512


def test_lesson_3():
    v0, v1 = counted("v0"), counted("v1")
    assert round(v0.global_load_sectors / v1.global_load_sectors) == 96 and v1.global_load_efficiency == 1
    assert v1.barriers // (128 * 128 * 2) == 8
    for comment in ("# the tiles are whole", "# everyone is done"):
        assert rungs.simulate(rungs.edited("v1", f"cuda.syncthreads()  {comment}", comment)).ok


def test_lesson_4():
    v1, v2 = counted("v1"), counted("v2")
    assert v1.barriers / v2.barriers == pytest.approx(500, rel=0.05)
    assert round(v1.global_load_sectors / v2.global_load_sectors) == 8
    assert v2.shuffles == 5 * 128 * 128 and v2.arithmetic > v1.arithmetic / 2
    assert rungs.simulate(rungs.edited("v2", "cuda.syncthreads()  # everyone", "# everyone"), length=64).ok


@pytest.mark.nvcc
def test_lesson_5():
    v2, v3 = counted("v2"), counted("v3")
    assert v3.arithmetic < v2.arithmetic / 50 and v3.tensor_core_ops == 512 and v3.global_load_efficiency < 0.25


@pytest.mark.nvcc
def test_lessons_6_and_7():
    v3, v4, v5 = counted("v3"), counted("v4"), counted("v5")
    assert len({(one.arithmetic, one.tensor_core_ops) for one in (v3, v4, v5)}) == 1
    k_and_v = [one.global_load_sectors - Q_SECTORS for one in (v3, v4, v5)]
    assert k_and_v[0] == 4 * k_and_v[1] == 8 * k_and_v[2]
    assert v5.global_load_efficiency < 0.5


@pytest.mark.nvcc
@pytest.mark.parametrize(("version", "warps"), [("v3", 1), ("v4", 4), ("v5", 8)])
def test_the_shared_memory_that_lessons_6_and_7_add_up(version, warps):
    geometry = Simulator().geometry(wmma.kernel_for(wmma.SOURCES[version], version, 64))
    assert geometry == (16 * warps, 32 * warps, 2 * 32 * 64 * 2 + warps * 16 * 40 * (4 + 2))


@pytest.mark.nvcc
def test_lesson_8():
    v5, v6 = counted("v5"), counted("v6")
    assert v5.bank_conflicts > 0 and v6.bank_conflicts == 0 and v6.global_load_efficiency == 1
    assert counted(rungs.edited("v6", "PAD = 8", "PAD = 0")).bank_conflicts > v5.bank_conflicts
    at_dim_128 = [Simulator().geometry(wmma.kernel_for(wmma.SOURCES[name], name, 128)) for name in ("v5", "v6")]
    assert at_dim_128[0].shared_bytes == 46 * 1024 and at_dim_128[1].shared_bytes > 48 * 1024
    assert (v5.arithmetic, v5.tensor_core_ops) == (v6.arithmetic, v6.tensor_core_ops)


@pytest.mark.nvcc
def test_lessons_9_and_10():
    v6, v7 = counted("v6", length=768), counted("v7", length=768)
    assert v7.global_load_sectors == v6.global_load_sectors and v7.tensor_core_ops == 2 * v6.tensor_core_ops
    assert wavefronts(v7) / wavefronts(v6) == pytest.approx(1 / 3, abs=0.05)
    assert wavefronts(counted("v8", length=256)) < wavefronts(counted("v7", length=256)) / 20


@pytest.mark.parametrize(
    ("kernel", "other", "least", "most"),
    [
        ("torch-unfused", "unfused", 2, 1e3),
        ("sdpa-flash", "torch-unfused", 2, 1e3),
        ("unfused", "v0", 2, 1e4),
        ("v1", "v0", 10, 192),
        ("v2", "v1", 1, 50),
        ("v3", "v2", 1, 10),
        ("v4", "v3", 1, 4),
        ("v5", "v4", 1, 2),
        ("v6", "sdpa-efficient", 0.8, 2),
        ("sdpa-flash", "v6", 1, 10),
        ("v7", "sdpa-flash", 0.9, 1.5),
    ],
)
def test_the_recorded_ladder_tells_the_lessons_story(kernel, other, least, most):
    assert least < bench.recorded("ladder").ratio(kernel, other, timing.POINT) < most


def test_registers_limit_the_occupancy_in_lesson_6():
    for row, warps in zip(bench.recorded("ladder").only(["v3", "v4"], [timing.POINT]).rows, (1, 4), strict=True):
        assert 65_536 // (32 * row.registers) == 16 <= 228 * 1024 // (row.shared_bytes + 1024) * warps


def test_padding_is_v7s_best_trick():
    run = bench.recorded("tricks")
    gains = {name: run.mean_ratio("v7", name) for name in run.kernels if name.startswith("v7 without")}
    assert max(gains, key=gains.get) == "v7 without padded rows"
