"""The counts that the lessons state in words. When a kernel changes and one of these fails, reword its lesson."""

from functools import cache

import pytest

from attn_numba.kernels import wmma
from attn_numba.sim.device import Simulator
from attn_numba.viz import rungs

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
    v6, v7, v8 = (counted(version, length=256) for version in ("v6", "v7", "v8"))
    assert v7.global_load_sectors == v6.global_load_sectors and v7.tensor_core_ops == 2 * v6.tensor_core_ops
    assert wavefronts(v7) < wavefronts(v6) / 3 and wavefronts(v8) < wavefronts(v7) / 20
