"""Every rung, from its real source, on the simulator with all its checks."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attn_numba import reference
from attn_numba.ladder import VERSIONS
from attn_numba.problem import Problem, Tensors
from attn_numba.sim.device import Simulator
from tests.inputs import HARD, TILES, assert_right, hard, random

EVERY = [
    pytest.param(name, marks=[pytest.mark.nvcc] if rung.source.suffix == ".cu" else [])
    for name, rung in VERSIONS.items()
    if name not in ("v8-ping-pong", "decode")  # the one is what "v8" runs, and the other has a file of its own
]


def simulate(version, q, k, v, scale=None, causal=False, checks=True, gpu="H100", dtype=None):
    device, out = (
        Simulator(checks, gpu),
        np.full(q.shape, -1, np.int16).view(q.dtype) if q.itemsize == 2 else np.full_like(q, np.nan),
    )
    problem = replace(Problem.of(q, k, v, scale, causal), dtype=dtype or q.dtype.name)
    VERSIONS[version].execute(device, problem, Tensors(q, k, v, out))
    assert [finding for report in device.reports for finding in report.findings] == []  # not even advice
    return out


@pytest.mark.parametrize("version", EVERY)
def test_a_small_problem_with_every_axis_different(version):
    q, k, v = random(5, 7, 32, batch=1, heads=2, kv_heads=1)
    assert_right(simulate(version, q, k, v, causal=True), q, k, v, causal=True)


@pytest.mark.slow
@pytest.mark.parametrize("version", EVERY)
def test_lengths_around_a_tile(version):
    rows, keys = TILES[version.partition("-")[0]]
    for n_q, n_k, causal in (
        (1, 1, False),
        (rows + 1, keys + 1, False),
        (rows + 1, max(1, keys - 1), True),
        (max(1, rows - 1), 2 * keys, True),
    ):
        q, k, v = random(n_q, n_k, 64)
        assert_right(simulate(version, q, k, v, causal=causal), q, k, v, causal=causal)


@pytest.mark.slow
@pytest.mark.parametrize("version", EVERY)
@settings(derandomize=True, max_examples=4, deadline=None, database=None)
@given(
    n_q=st.integers(1, 20),
    n_k=st.integers(1, 40),
    dim=st.sampled_from([1, 20, 32, 72, 128]),
    batch=st.integers(1, 2),
    kv_heads=st.integers(1, 2),
    group=st.integers(1, 2),
    causal=st.booleans(),
)
def test_random_shapes(version, n_q, n_k, dim, batch, kv_heads, group, causal):
    q, k, v = random(n_q, n_k, dim, batch, kv_heads * group, kv_heads)
    assert_right(simulate(version, q, k, v, causal=causal, checks=False), q, k, v, causal=causal)


@pytest.mark.slow
@pytest.mark.parametrize("version", EVERY)
def test_hard_cases(version):
    n_k = 2 * TILES[version.partition("-")[0]][1] + 9
    for name in HARD:
        print(name)
        q, k, v, scale = hard(name, 4, n_k, 32)
        assert_right(simulate(version, q, k, v, scale, causal=True, checks=False), q, k, v, scale, causal=True)


@pytest.mark.slow
@pytest.mark.parametrize("version", EVERY)
def test_nan_around_strided_views_stays_out(version):
    def inside_nan(array, padding):
        padded = np.pad(array.swapaxes(1, 2), ((0, 0), (padding, 130), (1, 1), (0, padding)), constant_values=np.nan)
        return padded[:, padding:-130, 1:-1, :-padding].swapaxes(1, 2)

    q, k, v = random(3, 9, 32, heads=2)
    assert_right(simulate(version, inside_nan(q, 8), inside_nan(k, 16), inside_nan(v, 3)), q, k, v)


@pytest.mark.slow
@pytest.mark.parametrize("version", ["unfused", "fused4x4", "v0", "v1"])
def test_float32_up_to_dim_512(version):
    q, k, v = random(2, 9, 512, dtype=np.float32)
    assert_right(simulate(version, q, k, v, gpu="T4"), q, k, v)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("version", "dim"), [("v7", 32), ("v7", 64), ("v7", 128), ("v8", 32), ("v8", 64), ("v8", 128), ("v8", 256)]
)
def test_bfloat16_in_the_tallest_tiling_over_several_work_tiles(version, dim):
    q, k, v = (reference.rounded(array, "bfloat16") for array in random(380, 400, dim, heads=2, dtype=np.float32))
    bits = [(array.view(np.uint32) >> 16).astype(np.uint16) for array in (q, k, v)]
    out = simulate(version, *bits, causal=True, dtype="bfloat16")
    assert_right((out.astype(np.uint32) << 16).view(np.float32), q, k, v, causal=True, precision="bfloat16")
