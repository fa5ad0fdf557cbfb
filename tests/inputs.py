"""Inputs for the tests of the rungs, ordinary and hard."""

import numpy as np

from attn_numba import reference, reference_gradients
from attn_numba.ladder import RUNGS

# The query rows of a block and the keys of a tile, at dim 64.
TILES = {
    "unfused": (16, 16),
    "fused4x4": (64, 64),
    "v0": (1, 1),
    "v1": (1, 64),
    "v2": (8, 64),
    "v3": (16, 32),
    "v4": (64, 32),
    "v5": (128, 32),
    "v6": (128, 64),
    "v7": (128, 96),
    "v8": (192, 128),
}
assert TILES.keys() >= RUNGS.keys()


def random(n_q, n_k, dim, batch=1, heads=1, kv_heads=None, dtype=np.float16, seed=0):
    rng = np.random.default_rng(seed)
    shapes = [(batch, heads, n_q, dim)] + 2 * [(batch, kv_heads or heads, n_k, dim)]
    return [rng.standard_normal(shape, np.float32).astype(dtype) for shape in shapes]


def _rising(q, k, v):
    """Every key outscores the one before."""
    return np.abs(q), np.abs(k) * 0.05 + np.linspace(0, 12, k.shape[2])[:, None], v, None


def _creeping(q, k, v):
    """The maximum rises so slowly that v7 and v8 let it lag."""
    return np.ones_like(q), k * 0.01 + np.linspace(0, 1, k.shape[2])[:, None], v, None


def _late_spike(q, k, v):
    k[:, :, -1] = 30
    return np.abs(q), k, v, None


def _astronomical(q, k, v):
    """Scores near 1e10, where float32's steps are a thousand wide."""
    k = np.sign(k) * 100
    k[:, :, k.shape[2] // 2] = 60_000
    return np.abs(q) * 3000 + 10_000, k, v, None


HARD = {
    "rising maxima": _rising,
    "creeping maxima": _creeping,
    "a late spike": _late_spike,
    "huge scores": lambda q, k, v: (q * 100, k * 100, v, None),
    "astronomical scores": _astronomical,
    "very negative scores": lambda q, k, v: (np.abs(q) + 10, -np.abs(k) - 10, v, None),
    "values near float16's limit": lambda q, k, v: (q * 0.1, k, 60_000 - np.abs(v) * 1000, None),
    "tiny values": lambda q, k, v: (q, k, v * 1e-4, None),
    "an unusual scale": lambda q, k, v: (q, k, v, 0.73),
    "a negative scale": lambda q, k, v: (q, k, v, -0.2),
    "a scale of zero": lambda q, k, v: (q, k, v, 0.0),
}


def hard(name, n_q, n_k, dim):
    *arrays, scale = HARD[name](*random(n_q, n_k, dim, dtype=np.float32))
    return *(array.astype(np.float16) for array in arrays), scale


def assert_right(out, q, k, v, scale=None, causal=False, precision="", **ranges):
    verdict = reference.judge(out, q, k, v, scale, causal, precision, **ranges)
    assert verdict.ok, f"{verdict} for q {q.shape}, k {k.shape}, causal={causal}, {ranges}"


def gradient_for(q):
    return np.random.default_rng(1).standard_normal(q.shape, np.float32).astype(q.dtype)


def assert_right_gradients(gradients, grad, q, k, v, scale=None, causal=False, precision="", **ranges):
    verdicts = reference_gradients.judge(gradients, grad, q, k, v, scale, causal, precision, **ranges)
    assert all(one.ok for one in verdicts.values()), f"{verdicts} for q {q.shape}, k {k.shape}, {causal=}, {ranges}"


def assert_right_lse(lse, q, k, scale=None, causal=False, **ranges):
    """To float32's precision, of sums whose terms may be far larger than the result."""
    largest = np.abs(k).max(where=np.isfinite(k), initial=0)
    terms = np.abs(q).astype(np.float64).sum(axis=-1).max() * largest * abs(scale or q.shape[-1] ** -0.5)
    right = reference_gradients.exact_lse(q, k, scale, causal, **ranges)
    np.testing.assert_allclose(lse, right, 1e-6, 1e-5 + 2e-7 * terms)
