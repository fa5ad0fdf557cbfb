import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attn_numba.problem import MAX_LENGTH, Problem


def zeros(*shape, dtype=np.float16):
    return np.broadcast_to(np.zeros((), dtype), shape)


def test_every_axis_is_read_from_its_own_place():
    k = zeros(2, 3, 7, 16)
    assert Problem.of(zeros(2, 6, 5, 16), k, k, causal=True) == Problem(2, 6, 3, 5, 7, 16, "float16", 0.25, True)
    assert Problem.of(zeros(5, 16), k[0, 0], k[0, 0], scale=2) == Problem(1, 1, 1, 5, 7, 16, "float16", 2.0, False)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(1, 30), st.integers(1, 30), st.booleans())
def test_flops_count_only_the_pairs_that_the_mask_keeps(n_q, n_k, causal):
    pairs = sum(not causal or j <= i + n_k - n_q for i in range(n_q) for j in range(n_k))
    assert Problem(2, 3, 3, n_q, n_k, 8, "float16", 1.0, causal).flops == 4 * 2 * 3 * 8 * pairs


@pytest.mark.parametrize(
    ("q", "k", "v", "message"),
    [
        ((8,), (4, 8), (4, 8), r"q has shape \(8,\)"),
        ((4, 0), (4, 0), (4, 0), "q has shape .* dim, needs a size of at least 1"),
        ((2, 4, 8), (0, 4, 8), (0, 4, 8), "k has 0 heads but q has 2"),
        ((4, 8), (1, 4, 8), (1, 4, 8), "same number of axes"),
        ((4, 8), (4, 8), (5, 8), r"v has shape \(5, 8\) but k has shape \(4, 8\)"),
        ((4, 8), (4, 9), (4, 9), "k has dim 9 but q has dim 8"),
        ((2, 1, 4, 8), (1, 1, 4, 8), (1, 1, 4, 8), "k has batch 1 but q has batch 2"),
        ((3, 4, 8), (2, 4, 8), (2, 4, 8), "k has 2 heads but q has 3"),
        ((MAX_LENGTH + 1, 8), (4, 8), (4, 8), "q has length .* the limit is"),
    ],
)
def test_a_wrong_shape_is_named(q, k, v, message):
    with pytest.raises(ValueError, match=message):
        Problem.of(zeros(*q), zeros(*k), zeros(*v))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"scale": "2"}, TypeError, "scale must be a number"),
        ({"scale": True}, TypeError, "scale must be a number"),
        ({"scale": np.nan}, ValueError, "scale is nan"),
        ({"scale": 1e30}, ValueError, "scale is 1e"),
        ({"scale": 10**400}, ValueError, "scale is 1"),
        ({"causal": 0.125}, TypeError, "causal must be True or False"),
        ({"v": zeros(4, 8, dtype=np.float32)}, TypeError, "v is float32 but q is float16"),
    ],
)
def test_a_wrong_option_is_named(options, error, message):
    with pytest.raises(error, match=message):
        Problem.of(**dict.fromkeys("qkv", zeros(4, 8)) | options)
