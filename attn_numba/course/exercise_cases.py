"""The cases of each exercise, under its name.

Sizes sit at 1 and on both sides of a tile's edge, and differ from axis to axis so that swapped indices cannot pass.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import DTypeLike

from attn_numba.course.task import Case, Launch


def scaled_add(rng: Generator) -> Iterator[Case]:
    for n, scale in [(128, 2.0), (1, 0.5), (127, -1.5), (129, 0.37), (700, 3.0)]:
        inputs = {"x": _normal(rng, n), "y": _normal(rng, n)}
        yield _case(f"length {n}, scale {scale}", lambda x, y, s=scale: s * x + y, inputs, scale=np.float32(scale))


def row_softmax(rng: Generator) -> Iterator[Case]:
    def formula(scores: np.ndarray) -> np.ndarray:
        weights = np.exp(scores - scores.max(axis=1, keepdims=True))
        return weights / _sum(weights)[:, None]

    for rows, keys in [(3, 5), (1, 1), (63, 7), (65, 33)]:
        yield _case(f"scores of shape ({rows}, {keys})", formula, {"scores": _normal(rng, rows, keys)})
    extremes = {
        "huge scores": _normal(rng, 5, 9) + 300,
        "very negative scores": _normal(rng, 5, 9) - 300,
        "scores that rise along each row": _normal(rng, 5, 9) + 30 * np.arange(9, dtype=np.float32),
        "rows far apart from each other": _normal(rng, 5, 9) + 200 * np.arange(5, dtype=np.float32)[:, None],
    }
    for title, scores in extremes.items():
        yield _case(title, formula, {"scores": scores})


def log_sum_exp(rng: Generator) -> Iterator[Case]:
    def case(title: str, q: np.ndarray, k: np.ndarray, scale: float) -> Case:
        def formula(q: np.ndarray, k: np.ndarray) -> np.ndarray:
            scores = scale * _sum(q[:, None] * k)
            top = scores.max(axis=1)
            return top + np.log(_sum(np.exp(scores - top[:, None])))

        return _case(title, formula, {"q": q, "k": k}, scale=np.float32(scale))

    for n_q, n_k, dim, scale in [(7, 5, 4, 0.5), (1, 1, 1, 1.0), (63, 9, 5, 0.37), (65, 17, 8, 1.25)]:
        title = f"q of shape ({n_q}, {dim}), k of shape ({n_k}, {dim}), scale {scale}"
        yield case(title, _normal(rng, n_q, dim), _normal(rng, n_k, dim), scale)
    for title, lift in [("huge scores", 30), ("very negative scores", -30), ("rising scores", 5 * np.arange(9))]:
        q, k = _normal(rng, 6, 4), _normal(rng, 9, 4)
        q[:, 0], k[:, 0] = 16, lift  # adds 8 * lift to each score
        yield case(title, q, k, 0.5)


def tile_sum(rng: Generator) -> Iterator[Case]:
    for n, m in [(64, 64), (64, 128), (128, 63), (63, 65), (1, 1), (65, 150)]:
        yield _distances(rng, n, m)


def warp_dot(rng: Generator) -> Iterator[Case]:
    for rows, dim in [(4, 32), (8, 64), (3, 31), (5, 33), (1, 1), (10, 100)]:
        inputs = {"a": _normal(rng, rows, dim), "b": _normal(rng, rows, dim)}
        yield _case(f"a and b of shape ({rows}, {dim})", lambda a, b: _sum(a * b), inputs)


def score_tile(rng: Generator) -> Iterator[Case]:
    for n_q, n_k, dim, scale in [(16, 16, 16, 1.0), (16, 16, 32, 0.25), (32, 48, 64, 0.37), (48, 32, 128, 2.0)]:
        yield _case(
            f"n_q = {n_q}, n_k = {n_k}, dim = {dim}, scale = {scale}",
            lambda q, k, s=scale: s * _sum(q[:, None] * k),
            {"q": _normal(rng, n_q, dim, dtype=np.float16), "k": _normal(rng, n_k, dim, dtype=np.float16)},
            Launch((n_k // 16, n_q // 16), 32),
            n_k=n_k,
            dim=dim,
            scale=np.float32(scale),
        )


def shared_values(rng: Generator) -> Iterator[Case]:
    for n_q, n_k in [(64, 32), (128, 64), (16, 32), (48, 64), (80, 96)]:
        yield _case(
            f"n_q = {n_q}, n_k = {n_k}",
            lambda p, v: _sum(p[:, None] * v.T),
            {"p": _normal(rng, n_q, n_k, dtype=np.float16), "v": _normal(rng, n_k, 16, dtype=np.float16)},
            Launch(math.ceil(n_q / 64), 128),
            n_q=n_q,
            n_k=n_k,
        )


def centre_keys(rng: Generator) -> Iterator[Case]:
    def formula(k: np.ndarray) -> np.ndarray:
        tiles = np.split(k, range(128, len(k), 128))
        return np.concatenate([tile - _sum(tile.T) / len(tile) for tile in tiles])

    for n_k, dim in [(128, 8), (127, 32), (1, 1), (129, 5), (140, 128)]:
        yield _case(
            f"n_k = {n_k}, dim = {dim}",
            formula,
            {"k": _normal(rng, n_k, dim, dtype=np.float16) + 1},
            Launch(math.ceil(n_k / 128), 256, 128 * dim * 2 + dim * 4),
            n_k=n_k,
            dim=dim,
        )


def key_norms(rng: Generator) -> Iterator[Case]:
    for n_k in [64, 128, 63, 65, 1, 150]:
        inputs = {"k": _normal(rng, n_k, 64, dtype=np.float16)}
        yield _case(f"n_k = {n_k}", lambda k: _sum(k * k), inputs, Launch(math.ceil(n_k / 64), 64), n_k=n_k)


def best_score(rng: Generator) -> Iterator[Case]:
    def case(title: str, q: np.ndarray, k: np.ndarray) -> Case:
        return _case(title, lambda q, k: _sum(q[:, None] * k).max(axis=1), {"q": q, "k": k})

    for n_q, n_k in [(16, 16), (32, 48), (16, 15), (48, 17), (16, 1)]:
        q, k = _normal(rng, n_q, 16, dtype=np.float16), _normal(rng, n_k, 16, dtype=np.float16)
        yield case(f"{n_q} queries, {n_k} keys", q, k)
    for n_k in (22, 27):
        q, k = _normal(rng, 16, 16, dtype=np.float16), _normal(rng, n_k, 16, dtype=np.float16)
        q[:, 0], k[:, 0] = 8, -8
        yield case(f"{n_k} keys, every score far below zero", q, k)


def tile_ring(rng: Generator) -> Iterator[Case]:
    for n, m in [(64, 32), (64, 96), (64, 128), (63, 31), (1, 1), (65, 97), (70, 330)]:  # a lap of the ring is 96
        yield _distances(rng, n, m)


def _distances(rng: Generator, n: int, m: int) -> Case:
    inputs = {"points": _normal(rng, n), "x": _normal(rng, m)}
    return _case(f"{n} in points, {m} in x", lambda points, x: _sum(np.abs(x - points[:, None])), inputs)


def _case(
    title: str,
    formula: Callable[..., np.ndarray],
    inputs: dict[str, np.ndarray],
    launch: Launch | None = None,
    **scalars: Any,
) -> Case:
    """Every exercise takes its input arrays, then a float32 `out`, then its scalars."""
    exact = formula(*(array.astype(np.float64) for array in inputs.values()))
    plain = formula(*(array.astype(np.float32) for array in inputs.values()))
    out = np.full(exact.shape, np.nan, np.float32)
    return Case(title, {**inputs, "out": out, **scalars}, exact, plain, launch)


def _normal(rng: Generator, *shape: int, dtype: DTypeLike = np.float32) -> np.ndarray:
    return rng.standard_normal(shape).astype(dtype)


def _sum(terms: np.ndarray) -> np.ndarray:
    """Add along the last axis in order, as a loop does. NumPy's own sum is more accurate than a kernel need be."""
    return np.cumsum(terms, axis=-1)[..., -1]
