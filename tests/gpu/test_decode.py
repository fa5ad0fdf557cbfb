"""`decode` on a real GPU."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attn_numba.kernels import decode
from attn_numba.kernels.decode.tiling import tiling_for
from tests.gpu.devices import gpu_for
from tests.inputs import HARD, hard, random
from tests.kernels.checks import Checker, contiguous, in_a_cache
from tests.kernels.test_decode import EVERY_TILING

pytestmark = pytest.mark.gpu


def checker(multiprocessors=None, **traits):
    return Checker(gpu_for("decode", multiprocessors), "decode", **traits)


@pytest.mark.parametrize("tiling", EVERY_TILING)
def test_lengths_around_a_tile_in_one_part_and_in_many(tiling):
    lengths = 1, 2, 17, tiling.keys - 1, tiling.keys, tiling.keys + 1, tiling.stages * tiling.keys + 19, 2500
    for n_k, causal, multiprocessors in itertools.product(lengths, (False, True), (1, None)):
        inputs = random(3, n_k, tiling.dim, heads=tiling.rows // 3, kv_heads=1)
        checker(multiprocessors).forward(*inputs, causal=causal)


@pytest.mark.parametrize("tiling", EVERY_TILING)
def test_the_tilings_of_a_card_with_no_wgmma_and_less_shared_memory(tiling, monkeypatch):
    monkeypatch.setattr(decode, "tiling_for", lambda problem, _: tiling_for(problem, (8, 6)))
    for multiprocessors in (1, None):
        checker(multiprocessors).forward(*random(3, 900, tiling.dim, heads=tiling.rows // 3, kv_heads=1), causal=True)


@pytest.mark.parametrize("dim", [64, 128])
@pytest.mark.parametrize("group", [1, 3, 4, 8, 32])
def test_every_number_of_rows(group, dim):
    for n_q in range(1, 17):
        checker(layout=in_a_cache).forward(*random(n_q, 9 * n_q + 100, dim, 2, 2 * group, 2), causal=True)
    checker().forward(*random(16, 5, dim, 2, 2 * group, 2), causal=True)


@pytest.mark.parametrize("dim", [32, 64, 128, 256])
@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(
    lengths=st.tuples(st.integers(1, 4), st.integers(1, 1500)),
    batch=st.integers(1, 5),
    kv_heads=st.integers(1, 3),
    group=st.sampled_from([1, 3, 4]),
    multiprocessors=st.sampled_from([1, 20, None]),
    causal=st.booleans(),
    layout=st.sampled_from([contiguous, in_a_cache]),
)
def test_random_problems_in_bfloat16_with_no_lse(dim, lengths, batch, kv_heads, group, multiprocessors, causal, layout):
    inputs = random(*lengths, dim, batch, kv_heads * group, kv_heads)
    checker(multiprocessors, dtype="bfloat16", layout=layout).forward(*inputs, causal=causal, lse=False)


@pytest.mark.parametrize("dim", [64, 128])
def test_hard_cases(dim):
    for name, causal, multiprocessors in itertools.product(HARD, (False, True), (1, None)):
        print(name)
        checker(multiprocessors).forward(*hard(name, 4, 2900, dim), causal)


def test_a_long_cache_gives_the_same_bits_on_every_run():
    inputs = random(2, 20_000, 64, heads=4, kv_heads=1)
    first, *later = (checker().forward(*inputs, causal=True) for _ in range(5))
    assert all(np.array_equal(a, b) for results in later for a, b in zip(first, results, strict=True))


def test_more_heads_than_a_grids_y_axis_holds():
    checker().forward(*random(1, 3, 32, batch=257, heads=256))
