import numpy as np
import pytest

from attn_numba import reference, reference_gradients
from tests.inputs import gradient_for, random


@pytest.mark.parametrize(("n_q", "n_k", "causal"), [(3, 5, False), (3, 5, True), (5, 3, True)])
def test_the_oracle_agrees_with_finite_differences(n_q, n_k, causal):
    inputs = random(n_q, n_k, 4, batch=2, heads=6, kv_heads=2, dtype=np.float64)
    grad, rng = gradient_for(inputs[0]), np.random.default_rng(2)
    for which, gradient in enumerate(reference_gradients.exact(grad, *inputs, 0.7, causal)):
        step = 1e-6 * rng.standard_normal(gradient.shape)
        up, down = ([x + sign * step if i == which else x for i, x in enumerate(inputs)] for sign in (1, -1))
        change = (grad * (reference.exact(*up, 0.7, causal) - reference.exact(*down, 0.7, causal))).sum() / 2
        assert change == pytest.approx((gradient * step).sum(), rel=1e-6)


def test_the_log_sum_exp_of_a_row_that_sees_no_key_is_minus_infinity():
    lse = reference_gradients.exact_lse(np.ones((3, 1)), np.array([[1.0], [3.0]]), 2.0, causal=True)
    assert lse.tolist() == [-np.inf, 2, pytest.approx(np.log(np.exp(2) + np.exp(6)))]


@pytest.mark.parametrize(("dtype", "error"), [(np.float16, 0.01), (np.float32, 1e-4)])
def test_the_rule_takes_rounded_gradients_and_no_worse(dtype, error):
    q, k, v = random(40, 70, 64, heads=2, kv_heads=1, dtype=dtype)
    right = reference_gradients.exact(grad := gradient_for(q), q, k, v, causal=True)
    for factor, ok in ((1, True), (1 + error, False), (0, False), (np.nan, False)):
        verdicts = reference_gradients.judge([(x * factor).astype(dtype) for x in right], grad, q, k, v, causal=True)
        assert {name: verdict.ok for name, verdict in verdicts.items()} == dict.fromkeys(("dq", "dk", "dv"), ok)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    ("start", "end", "keys"),
    [(2, 7, range(2, 7)), (None, 3, range(3)), (6, None, range(6, 9)), (-4, 2**31 - 1, range(9)), (5, 2, range(0))],
)
def test_with_key_ranges_the_oracles_give_the_unpadded_problem(start, end, keys, causal):
    q, k, v = random(4, 9, 4, batch=2, heads=4, kv_heads=2, dtype=np.float64)
    grad, hidden = gradient_for(q), [key for key in range(9) if key not in keys]
    k[1, :, hidden], v[1, :, hidden] = np.inf, np.nan
    ranges = {"kv_starts": start and np.int32([0, start]), "kv_ends": end and np.int32([9, end])}
    out = reference.exact(q, k, v, None, causal, **ranges)
    lse = reference_gradients.exact_lse(q, k, None, causal, **ranges)
    dq, dk, dv = reference_gradients.exact(grad, q, k, v, None, causal, **ranges)

    assert reference.judge(out.astype(np.float32), q, k, v, None, causal, "float32", **ranges).ok
    assert not dk[1, :, hidden].any() and not dv[1, :, hidden].any()
    if not keys:
        assert not out[1].any() and not dq[1].any() and np.isneginf(lse[1]).all()
    for b, seen in [(0, slice(9))] + [(1, slice(keys.start, keys.stop))] * bool(keys):
        unpadded = q[b], k[b, :, seen], v[b, :, seen]
        np.testing.assert_allclose(out[b], reference.exact(*unpadded, None, causal))
        np.testing.assert_allclose(lse[b], reference_gradients.exact_lse(*unpadded[:2], None, causal))
        right = reference_gradients.exact(grad[b], *unpadded, None, causal)
        for found, expected in zip((dq[b], dk[b, :, seen], dv[b, :, seen]), right, strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-12)
