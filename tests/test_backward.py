"""`return_lse`, `attention_backward` and the table of backward passes. tests/kernels/ tries the kernels themselves."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from numba import cuda

from attn_numba import attention, attention_backward, backward, ladder, reference_gradients
from attn_numba.device import UnavailableError
from attn_numba.problem import Problem, Tensors
from attn_numba.sim.device import Simulator
from attn_numba.sim.intercept import intercepted
from tests.inputs import random

PROBLEM = Problem(1, 2, 2, 100, 100, 64, "float16", 0.125, False)


def card(*capability):
    return SimpleNamespace(name="gpu", capability=capability)


def assert_right(gradients, grad, q, k, v, scale=None, causal=False):
    assert [(x.shape, x.dtype) for x in gradients] == [(x.shape, x.dtype) for x in (q, k, v)]
    verdicts = reference_gradients.judge(gradients, grad, q, k, v, scale, causal)
    assert all(verdict.ok for verdict in verdicts.values()), verdicts


@pytest.mark.parametrize(
    ("index", "version"), [((), "v0"), ((0,), "v2"), pytest.param((0, 0), "auto", marks=pytest.mark.slow)]
)
def test_any_number_of_axes_with_a_dim_to_pad_and_a_row_that_sees_no_key(index, version):
    q, k, v = (array[index] for array in random(4, 3, 20, heads=2, kv_heads=1))
    out, lse = attention(q, k, v, True, 0.3, version, "cpu", return_lse=True)
    assert (lse.shape, lse.dtype) == (q.shape[:-1], np.float32)
    np.testing.assert_allclose(lse, reference_gradients.exact_lse(q, k, 0.3, True), atol=1e-3)
    grad = q[..., ::-1]
    found = attention_backward(grad, q, k, v, out, lse.astype(">f4"), True, 0.3, version, "cpu")
    assert_right(found, grad, q, k, v, 0.3, True)


def test_device_arrays_of_the_simulator():
    q, k, v = random(2, 3, 32, dtype=np.float32)
    with intercepted():
        inputs = [cuda.to_device(array) for array in (q, k, v)]
        out, lse = attention(*inputs, version="v1", return_lse=True)
        assert_right([x.copy_to_host() for x in attention_backward(inputs[0], *inputs, out, lse)], q, q, k, v)
        with pytest.raises(TypeError, match="grad is not a Numba device array"):
            attention_backward(q, *inputs, out, lse)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"grad": np.zeros((4, 7), np.float16)}, ValueError, r"grad has shape \(4, 7\), but it needs \(4, 8\)"),
        ({"grad": np.zeros((4, 8), np.float32)}, TypeError, "grad is float32 but q is float16"),
        ({"out": (np.zeros(4), np.zeros(4))}, TypeError, "out is a tuple"),
        ({"lse": np.zeros((4, 1), np.float32)}, ValueError, r"lse has shape \(4, 1\), but it needs \(4,\)"),
        ({"lse": np.zeros(4)}, TypeError, "lse is float64: it is always float32"),
        ({"lse": None}, TypeError, "lse is a NoneType"),
        ({"deterministic": "yes"}, TypeError, "deterministic must be True or False"),
        ({"version": "v9"}, ValueError, "version is 'v9'"),
    ],
)
def test_wrong_arguments_are_named(changes, error, message):
    arguments = dict.fromkeys(("grad", "q", "k", "v", "out"), np.zeros((4, 8), np.float16))
    with pytest.raises(error, match=message):
        attention_backward(**arguments | {"lse": np.zeros(4, np.float32)} | changes)


@pytest.mark.parametrize(
    ("version", "capability", "changes", "expected"),
    [
        ("auto", (9, 0), {}, "v8"),
        ("auto", (8, 6), {"dim": 256}, "v7"),
        ("auto", (10, 0), {"dtype": "bfloat16"}, "v7"),
        ("auto", (7, 5), {}, "v1"),
        ("auto", (9, 0), {"dtype": "float32"}, "v1"),
        ("auto", (9, 0), {"dim": 512}, "v1"),
        ("v6", (9, 0), {}, "v1"),
        ("decode", (9, 0), {"ranged": True}, "v8"),
        ("decode", (8, 0), {}, "v7"),
        ("v8-cooperative", (9, 0), {}, "v8"),
    ],
)
def test_which_pass_a_version_gets(version, capability, changes, expected):
    assert backward.choose(version, replace(PROBLEM, **changes), card(*capability)).name == expected


@pytest.mark.parametrize(
    ("version", "capability", "changes", "error", "message"),
    [
        ("v8", (8, 6), {}, UnavailableError, r"v8's backward pass needs .* 9\.0.* version='v7' can run"),
        ("v2", (9, 0), {"dtype": "bfloat16"}, TypeError, "v1's backward pass takes float16 or float32.*'v8' can run"),
        ("auto", (7, 5), {"dtype": "bfloat16"}, UnavailableError, r"compute capability 8\.0"),
        ("auto", (9, 0), {"dim": 513}, ValueError, "512 at most"),
    ],
)
def test_a_refusal_says_why_and_what_would_work(version, capability, changes, error, message):
    with pytest.raises(error, match=message):
        backward.choose(version, replace(PROBLEM, **changes), card(*capability))


def test_a_file_borrows_what_it_lacks_where_that_can_serve(tmp_path):
    (path := tmp_path / "mine.py").write_text("def attention(*args): ...\nDTYPES = ['bfloat16']")
    assert backward.from_file(path) is backward.PASSES["v1"]
    with pytest.raises(TypeError, match=r"mine\.py writes no lse of its own: .* bfloat16"):
        ladder.from_file(path).execute(Simulator(), replace(PROBLEM, dtype="bfloat16"), Tensors(*[np.zeros(1)] * 5))
    path.write_text("attention_backward = 3")
    with pytest.raises(ValueError, match=r"must define attention_backward\(grad, q"):
        backward.from_file(path)
