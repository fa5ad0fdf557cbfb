"""Padded batches, in every kernel that takes them, on the simulator. All padding is NaN and infinities."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attn_numba.sim.device import Simulator
from tests.inputs import random
from tests.kernels.checks import Checker, awkward_ranges, in_a_cache

pytestmark = pytest.mark.slow

FAST = [("v7", "forward"), ("v8", "forward"), ("decode", "forward"), ("v7", "backward"), ("v8", "backward")]
EVERY = [*FAST, ("fused4x4", "forward"), ("v1", "backward")]


def run(version, direction, *inputs, checks=False, **arguments):
    device = Simulator(checks)
    device.multiprocessors = 16 if version == "decode" else 2
    getattr(Checker(device, version, layout=in_a_cache), direction)(*inputs, **arguments)
    return device


@pytest.mark.parametrize(("version", "direction"), EVERY)
def test_awkward_ranges(version, direction):
    run(version, direction, *random(3, 21, 32, batch=8), checks=True, causal=True, **awkward_ranges(21))


@pytest.mark.parametrize(
    ("version", "direction", "name"), [(*case, ("kv_ends", "kv_starts")[i % 2]) for i, case in enumerate(EVERY)]
)
def test_either_may_be_given_alone(version, direction, name):
    run(version, direction, *random(3, 21, 32), **{name: [9]})


@pytest.mark.parametrize(("version", "direction"), EVERY)
@settings(derandomize=True, max_examples=2, deadline=None, database=None)
@given(data=st.data(), causal=st.booleans(), group=st.integers(1, 2))
def test_random_ranges(version, direction, data, causal, group):
    n_q, n_k = data.draw(st.integers(1, 16)), 280 if (version, direction) in FAST else 30
    bounds = np.random.default_rng(data.draw(st.integers(0, 99))).integers(-5, n_k + 5, (2, 2))
    starts, ends = np.sort(bounds, axis=0)
    run(version, direction, *random(n_q, n_k, 32, 2, group, 1), causal=causal, kv_starts=starts, kv_ends=ends)


@pytest.mark.parametrize("version", ["v7", "v8", "fused4x4"])
def test_several_tiles_each_way(version):
    n_q, n_k = (70, 90) if version == "fused4x4" else (200, 300)
    run(version, "forward", *random(n_q, n_k, 32, batch=2), causal=True, kv_starts=[7, 50], kv_ends=[n_k - 9, 81])


@pytest.mark.parametrize("version", ["v7", "v8"])
def test_a_deterministic_pass_waits_for_no_hidden_tile(version):
    ranges = {"kv_starts": [131, 9, 7], "kv_ends": [280, 9, 60]}
    run(version, "backward", *random(70, 300, 32, batch=3), checks=True, causal=True, deterministic=True, **ranges)


@pytest.mark.parametrize(("version", "direction"), EVERY)
def test_hidden_tiles_cost_nothing(version, direction):
    def cost(n_k, **ranges):
        counters = [
            report.counters for report in run(version, direction, *random(2, n_k, 32), checks=True, **ranges).reports
        ]
        return np.sum([(one.tensor_core_ops, one.exponentials, one.global_load_bytes) for one in counters], axis=0)

    alone, padded = cost(128, kv_starts=[0], kv_ends=[128]), cost(384, kv_starts=[131], kv_ends=[259])
    assert alone[1] and (padded[:2] == alone[:2]).all()
    assert padded[2] - alone[2] < 256 * 32 * 2 / 4  # a few more blocks may read the ranges, but none reads the padding


def test_float32_on_a_t4():
    inputs, ranges = random(2, 9, 512, batch=2, dtype=np.float32), {"kv_starts": [2, 4], "kv_ends": [8, 4]}
    Checker(Simulator(gpu="T4"), "fused4x4", "float32").forward(*inputs, **ranges)
    Checker(Simulator(gpu="T4"), "v1", "float32").backward(*inputs, **ranges)
