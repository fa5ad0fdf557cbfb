import math

import numpy as np
import pytest

from attn_numba import reference
from tests.inputs import random


@pytest.mark.parametrize(("n_q", "n_k"), [(3, 5), (5, 3)])
@pytest.mark.parametrize("causal", [False, True])
def test_the_oracle_is_the_formula(n_q, n_k, causal):
    q, k, v = random(n_q, n_k, 4, heads=4, kv_heads=2, dtype=np.float64)
    out = reference.exact(q, k, v, causal=causal)
    for head, i in np.ndindex(4, n_q):
        keys = [j for j in range(n_k) if not causal or j <= i + n_k - n_q]
        weights = {j: math.exp(q[0, head, i] @ k[0, head // 2, j] / 2) for j in keys}
        expected = sum(weight / sum(weights.values()) * v[0, head // 2, j] for j, weight in weights.items())
        np.testing.assert_allclose(out[0, head, i], expected)


def test_the_rounded_exact_result_passes_and_the_usual_false_passes_do_not():
    q, k, v = random(20, 300, 32)
    right = reference.exact(q, k, v).astype(np.float16)
    assert reference.judge(right, q, k, v).ok

    one_nan = right.copy()
    one_nan[0, 0, 3, 3] = np.nan
    tail_dropped = reference.exact(q, k[:, :, :-1], v[:, :, :-1]).astype(np.float16)
    for wrong in (np.zeros_like(right), one_nan, right * np.float16(1.01), tail_dropped):
        assert not reference.judge(wrong, q, k, v).ok


def test_rounding_matches_numpys_own():
    x = np.random.default_rng(0).uniform(0.001, 1000, 1000).astype(np.float32)
    np.testing.assert_array_equal(reference.rounded(x, "float16"), x.astype(np.float16))
    assert not (reference.rounded(x, "bfloat16").view(np.uint32) & 0xFFFF).any()


def test_a_result_of_another_shape_is_not_broadcast():
    q, k, v = random(4, 4, 8)
    with pytest.raises(ValueError, match="the result has shape"):
        reference.judge(q[0], q, k, v)
