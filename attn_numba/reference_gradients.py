"""What the right gradients are, and how close to them a backward pass has to come."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from attn_numba import reference
from attn_numba.dtypes import ELEMENT_TYPES
from attn_numba.reference import Verdict, Visibility, for_each_head, masked_scores

_SUM_ERROR = 2.0**-21  # a few float32 roundings, of the terms of dP


class Gradients(NamedTuple):
    dq: np.ndarray
    dk: np.ndarray
    dv: np.ndarray


def exact_lse(
    q: np.ndarray,
    k: np.ndarray,
    scale: float | None = None,
    causal: bool = False,
    *,
    kv_starts: ArrayLike | None = None,
    kv_ends: ArrayLike | None = None,
) -> np.ndarray:
    """Each row's log-sum-exp in float64, and -inf where it sees no key."""
    visibility = Visibility(causal, kv_starts, kv_ends)
    k = for_each_head(visibility.without_padding(k).astype(np.float64), q)
    scores = masked_scores(q.astype(np.float64), k, scale, visibility, _as_it_is)
    return np.logaddexp.reduce(scores, axis=-1)


def exact(
    grad: np.ndarray,
    q: np.ndarray,
    k: np.ndarray,
    v: np.ndarray,
    scale: float | None = None,
    causal: bool = False,
    *,
    kv_starts: ArrayLike | None = None,
    kv_ends: ArrayLike | None = None,
) -> Gradients:
    """The gradients in float64: the oracle."""
    return _backward(grad, q, k, v, scale, Visibility(causal, kv_starts, kv_ends), np.float64, _as_it_is)[0]


def plain(
    grad: np.ndarray,
    q: np.ndarray,
    k: np.ndarray,
    v: np.ndarray,
    scale: float | None = None,
    causal: bool = False,
    precision: str = "",
    *,
    kv_starts: ArrayLike | None = None,
    kv_ends: ArrayLike | None = None,
) -> Gradients:
    """The gradients as an array library computes them: sums in float32, each step stored in the input's precision.

    Small steps lose bits to float16's underflow here, as they do there. Large ones do not overflow.
    """
    precision = precision or q.dtype.name

    def store(x: np.ndarray) -> np.ndarray:
        underflows = precision == "float16" and np.abs(x) < np.finfo(np.float16).smallest_normal
        return np.where(underflows, np.clip(x, -1, 1).astype(np.float16), reference.rounded(x, precision))

    return _backward(grad, q, k, v, scale, Visibility(causal, kv_starts, kv_ends), np.float32, store)[0]


def judge(
    gradients: Sequence[np.ndarray],
    grad: np.ndarray,
    q: np.ndarray,
    k: np.ndarray,
    v: np.ndarray,
    scale: float | None = None,
    causal: bool = False,
    precision: str = "",
    *,
    kv_starts: ArrayLike | None = None,
    kv_ends: ArrayLike | None = None,
) -> dict[str, Verdict]:
    """Apply the tolerance rule to "dq", "dk" and "dv". `precision` is for bfloat16, which NumPy cannot hold.

    The floor has one more part. Where a row gives all its weight to one key, dP - D is exactly 0, and so is its share
    of dQ and dK. But D comes from `out`, which may be one step off, and dP from a float32 sum.
    """
    precision = precision or q.dtype.name
    step = 2.0 ** (1 - ELEMENT_TYPES[precision].significant_bits)
    right, floors = _backward(grad, q, k, v, scale, Visibility(causal, kv_starts, kv_ends), np.float64, _as_it_is, step)
    yardstick = plain(grad, q, k, v, scale, causal, precision, kv_starts=kv_starts, kv_ends=kv_ends)
    verdicts = {}
    for name, *results, floor in zip(Gradients._fields, gradients, right, yardstick, floors, strict=True):
        verdict = reference.compare(results[0], results[1], results[2], precision)
        verdicts[name] = Verdict(verdict.error, verdict.limit + float(floor))
    return verdicts


def _backward(
    grad: np.ndarray,
    q: np.ndarray,
    k: np.ndarray,
    v: np.ndarray,
    scale: float | None,
    visibility: Visibility,
    dtype: type[np.floating],
    store: Callable[[np.ndarray], np.ndarray],
    step: float = 0,
) -> tuple[Gradients, tuple[float, float, float]]:
    """The gradients, and how far the rounding of dP, and an error of one `step` in D, would move each."""
    shape, factor = k.shape, dtype(q.shape[-1] ** -0.5 if scale is None else scale)
    k, v = visibility.without_padding(k), visibility.without_padding(v)
    grad, q, k, v = (for_each_head(array.astype(dtype), q) for array in (grad, q, k, v))

    scores = masked_scores(q, k, scale, visibility, store)
    p = np.exp(scores - scores.max(axis=-1, keepdims=True, initial=np.finfo(dtype).min))
    p = store(p / np.maximum(p.sum(axis=-1, keepdims=True), 1))  # a row that sees no key is zero
    delta = (grad * store(p @ v)).sum(axis=-1, keepdims=True)
    ds = store(p * (store(grad @ v.mT) - delta))

    def by_group(x: np.ndarray) -> np.ndarray:
        return x.reshape(*shape[:-2], -1, *shape[-2:]).sum(axis=-3)

    errors = p * (step * np.abs(delta) + _SUM_ERROR * (np.abs(grad) @ np.abs(v).mT))
    squares = np.square(errors, dtype=np.float64) * float(factor) ** 2  # independent errors add in their squares
    floors = (squares @ k**2).max() ** 0.5, by_group(squares.mT @ q**2).max() ** 0.5, 0.0
    dq, dk, dv = ds @ k * factor, by_group(ds.mT @ q) * factor, by_group(p.mT @ grad)
    return Gradients(store(dq), store(dk), store(dv)), floors


def _as_it_is(x: np.ndarray) -> np.ndarray:
    return x
