"""What the right answer is, and how close to it a kernel has to come."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from attn_numba.dtypes import ELEMENT_TYPES

_RUNNING_SUM_ERROR = 2.0**-18  # 32 float32 roundings: a long sum taken in order, where NumPy's is taken in pairs


@dataclass(frozen=True)
class Verdict:
    error: float  # the largest distance from the exact result; NaN or infinite if the result is
    limit: float

    @property
    def ok(self) -> bool:
        return self.error <= self.limit  # written this way round, NaN fails


class Visibility(NamedTuple):
    """Which keys each query row sees. A sequence of a padded batch is the unpadded problem on its own keys."""

    causal: bool
    kv_starts: ArrayLike | None
    kv_ends: ArrayLike | None

    def bounds(self, k: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each sequence's first key and the end of its keys, held within the array, and with as many axes as k."""
        n_k, shape = k.shape[-2], (-1,) + (1,) * (k.ndim - 1)
        ends = np.reshape(n_k if self.kv_ends is None else self.kv_ends, shape).astype(np.int64).clip(0, n_k)
        return np.reshape(0 if self.kv_starts is None else self.kv_starts, shape).clip(0, ends), ends

    def without_padding(self, k: np.ndarray) -> np.ndarray:
        """K or V with zeros outside the ranges, since a weight of 0 times NaN would still be NaN."""
        if self.kv_starts is None and self.kv_ends is None:
            return k
        (starts, ends), keys = self.bounds(k), np.arange(k.shape[-2])[:, None]
        return np.where((starts <= keys) & (keys < ends), k, 0)

    def mask(self, n_q: int, k: np.ndarray) -> np.ndarray:
        (starts, ends), keys = self.bounds(k), np.arange(k.shape[-2])
        return (starts <= keys) & (keys < (ends + np.arange(1 - n_q, 1)[:, None] if self.causal else ends))


def exact(
    q: np.ndarray,
    k: np.ndarray,
    v: np.ndarray,
    scale: float | None = None,
    causal: bool = False,
    *,
    kv_starts: ArrayLike | None = None,
    kv_ends: ArrayLike | None = None,
) -> np.ndarray:
    """Attention in float64: the oracle."""
    return _attention(q, k, v, scale, Visibility(causal, kv_starts, kv_ends), np.float64, store=lambda x: x)


def plain(
    q: np.ndarray,
    k: np.ndarray,
    v: np.ndarray,
    scale: float | None = None,
    causal: bool = False,
    precision: str = "",
    *,
    kv_starts: ArrayLike | None = None,
    kv_ends: ArrayLike | None = None,
) -> np.ndarray:
    """Attention as an array library computes it: sums in float32, each step stored in the input's precision.

    Only the precision is narrowed and not the range, so that scores past 65,504 still give a yardstick.
    """
    visibility = Visibility(causal, kv_starts, kv_ends)
    return _attention(q, k, v, scale, visibility, np.float32, store=lambda x: rounded(x, precision or q.dtype.name))


def judge(
    out: np.ndarray,
    q: np.ndarray,
    k: np.ndarray,
    v: np.ndarray,
    scale: float | None = None,
    causal: bool = False,
    precision: str = "",
    *,
    kv_starts: ArrayLike | None = None,
    kv_ends: ArrayLike | None = None,
) -> Verdict:
    """Apply the tolerance rule to an attention result. `precision` is for bfloat16, which NumPy cannot hold."""
    precision = precision or q.dtype.name
    right = exact(q, k, v, scale, causal, kv_starts=kv_starts, kv_ends=kv_ends)
    yardstick = plain(q, k, v, scale, causal, precision, kv_starts=kv_starts, kv_ends=kv_ends)
    return compare(out, right, yardstick, precision)


def compare(out: np.ndarray, exact: np.ndarray, plain: np.ndarray, precision: str = "") -> Verdict:
    """The tolerance rule: at most twice the error of the plain computation, plus a rounding floor.

    The floor is one step of `precision` (by default, that of `out`) at the largest exact value, and a little for
    float32 running sums. Integers must match exactly.
    """
    if out.shape != exact.shape:
        raise ValueError(f"the result has shape {out.shape}, where {exact.shape} is expected")
    exact = exact.astype(np.float64)
    with np.errstate(invalid="ignore"):
        error = float(np.abs(out - exact).max())
    if out.dtype.kind != "f":
        return Verdict(error, 0.0)
    step = 2.0 ** (1 - ELEMENT_TYPES[precision or out.dtype.name].significant_bits)
    floor = (step + _RUNNING_SUM_ERROR) * np.abs(exact).max() + float(np.finfo(out.dtype).smallest_subnormal)
    limit = float(2 * np.abs(plain - exact).max() + floor)
    if not np.isfinite(limit):
        raise ValueError("the reference is not finite on these inputs, so they cannot tell right from wrong")
    return Verdict(error, limit)


def rounded(x: np.ndarray, precision: str) -> np.ndarray:
    """Round to the nearest number with the significant bits of `precision`, keeping the array's type."""
    bits = ELEMENT_TYPES[precision].significant_bits
    fraction, exponent = np.frexp(x)
    return np.ldexp(np.rint(np.ldexp(fraction, bits)), exponent - bits)


def for_each_head(array: np.ndarray, q: np.ndarray) -> np.ndarray:
    """A group of query heads may share one head of K and V."""
    return array.repeat(q.shape[-3] // array.shape[-3], axis=-3) if q.ndim > 2 else array


def masked_scores(
    q: np.ndarray, k: np.ndarray, scale: float | None, visibility: Visibility, store: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """In q's type, with `store` applied to each step."""
    n_q, dim = q.shape[-2:]
    scores = store(store(q @ k.mT) * q.dtype.type(dim**-0.5 if scale is None else scale))
    return np.where(visibility.mask(n_q, k), scores, -np.inf)


def _attention(
    q: np.ndarray,
    k: np.ndarray,
    v: np.ndarray,
    scale: float | None,
    visibility: Visibility,
    dtype: type[np.floating],
    store: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    k, v = (for_each_head(visibility.without_padding(array).astype(dtype), q) for array in (k, v))
    scores = masked_scores(q.astype(dtype), k, scale, visibility, store)
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True, initial=np.finfo(dtype).min))
    total = weights.sum(axis=-1, keepdims=True)
    return store(store(weights / np.where(total == 0, 1, total)) @ v)  # a row that sees no key is zero
