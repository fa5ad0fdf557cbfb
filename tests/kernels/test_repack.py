"""The copies that fit an array to a rung, on the simulator with all its checks."""

import numpy as np
import pytest
from hypothesis import given, settings

from attn_numba.cards import nearest
from attn_numba.kernels import numba_internals
from attn_numba.kernels.repack import negated, repack
from attn_numba.sim.device import Simulator
from attn_numba.sim.runtime.dry_run import DryRun
from tests.kernels.layouts import copies, expected_after
from tests.kernels.test_compiled import assert_has, usage


def copied(target, source):
    device = Simulator(checks=True)
    repack(device, target, source)
    (report,) = device.reports
    return report


@pytest.mark.slow
@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(copies())
def test_any_layout_is_copied_and_nothing_else_is_written(case):
    target, source = case
    expected = expected_after(target, source)
    copied(target, source)
    np.testing.assert_array_equal(target.base, expected)


@pytest.mark.parametrize("view", [np.s_[:], np.s_[..., 1:], np.s_[..., ::-1]])
def test_a_negated_copy(view):
    x = np.random.default_rng(0).standard_normal((1, 2, 9, 16)).astype(np.float16)[view]
    np.testing.assert_array_equal(negated(Simulator(checks=True), x), -x)


@pytest.mark.parametrize("turned", ["neither", "source", "target"])
def test_no_sector_is_touched_twice(turned):
    plain, other = np.ones((2, 1, 2, 128, 128), np.float16)
    report = copied(other.mT if turned == "target" else other, plain.mT if turned == "source" else plain)
    assert report.findings == []
    assert report.counters.global_load_sectors == report.counters.global_store_sectors == plain.nbytes // 32


def planned(target, source, capability=(9, 0)):
    repack(device := DryRun(nearest(capability)), target, source)
    return device.launches[0]


def test_short_heads_fill_their_blocks():
    source = np.empty((512, 3, 32, 80), np.float16).swapaxes(1, 2)
    assert planned(np.empty((512, 32, 3, 128), np.float16), source).blocks == 512 * 32 * 3 // 128


@pytest.mark.slow
@pytest.mark.nvcc
@pytest.mark.numba_cuda
@pytest.mark.parametrize(("view", "word"), [(np.s_[..., :80], r"v4\.b32"), (None, "u16")])
def test_the_words_stay_in_registers_on_a_t4(view, word):
    x = np.empty((2, 2, 128, 128), np.float16)
    launch = planned(x, x[view] if view else x.mT, (7, 5))
    assert_has(ptx := numba_internals.compile_ptx(launch.kernel, launch.args, (7, 5)), rf"ld\.global\.{word}")
    assert usage(ptx, (7, 5)).stack_bytes == 0
    assert "div.s64" not in ptx and "div.u64" not in ptx
