"""Every rung's results on a real GPU. `decode` has a file of its own."""

import itertools

import numpy as np
import pytest

from attn_numba import attention, gpu
from attn_numba.ladder import VERSIONS
from tests.inputs import HARD, TILES, assert_right, hard, random

pytestmark = pytest.mark.gpu


@pytest.fixture(params=[name for name in VERSIONS if name != "decode"])
def version(request):
    if not VERSIONS[request.param].runs_on(gpu.Gpu().capability):
        pytest.skip("this GPU cannot run the rung")
    return request.param


@pytest.mark.parametrize("dim", [32, 64, 128])
def test_lengths_around_a_tile(version, dim):
    edges = {1} | {
        max(1, tile + step) for tile in (*TILES[version[:2] if "-" in version else version], 128) for step in (-1, 0, 1)
    }
    for n_q, n_k, causal in itertools.product(sorted(edges), sorted(edges), (False, True)):
        q, k, v = random(n_q, n_k, dim)
        assert_right(attention(q, k, v, causal, version=version), q, k, v, causal=causal)


@pytest.mark.parametrize("causal", [False, True])
def test_many_jobs_with_shared_kv_heads(version, causal):
    q, k, v = random(500, 700, 64, batch=7, heads=12, kv_heads=4)
    assert_right(attention(q, k, v, causal, version=version), q, k, v, causal=causal)


@pytest.mark.parametrize("dim", [64, 128])
def test_hard_cases(version, dim):
    for name, causal in itertools.product(HARD, (False, True)):
        print(name)
        q, k, v, scale = hard(name, 300, 900, dim)
        assert_right(attention(q, k, v, causal, scale, version), q, k, v, scale, causal)


def test_other_dims(version):
    for dim in (1, 7, 40, 96, 200, 256, 512):
        if dim <= VERSIONS[version].dims[-1]:
            q, k, v = random(270, 333, dim, heads=2)
            assert_right(attention(q, k, v, True, version=version), q, k, v, causal=True)


@pytest.mark.parametrize("name", ["unfused", "fused4x4", "v0", "v1"])
def test_float32(name):
    for dim in (20, 64, 512):
        q, k, v = random(70, 130, dim, heads=3, dtype=np.float32)
        assert_right(attention(q, k, v, True, version=name), q, k, v, causal=True)


def test_more_heads_than_a_grids_y_axis_holds(version):
    q, k, v = random(2, 3, 32, batch=257, heads=256)
    assert_right(attention(q, k, v, version=version), q, k, v)
