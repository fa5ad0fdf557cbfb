"""The shape of an attention problem, and what makes one valid."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

MAX_LENGTH = 2**30  # row and key numbers are 32-bit in the kernels, with room to add two of them


@dataclass(frozen=True)
class Problem:
    batch: int
    heads: int
    kv_heads: int
    n_q: int
    n_k: int
    dim: int
    dtype: str
    scale: float
    causal: bool

    @classmethod
    def of(cls, q: Any, k: Any, v: Any, scale: float | None = None, causal: bool = False) -> "Problem":
        """Describe a call on arrays of any library, or raise an error that names the argument at fault."""
        q_shape, k_shape, v_shape = (tuple(array.shape) for array in (q, k, v))
        _check_shapes(q_shape, k_shape, v_shape)
        for name, array in (("k", k), ("v", v)):
            if dtype_name(array) != dtype_name(q):
                raise TypeError(f"{name} is {dtype_name(array)} but q is {dtype_name(q)}: all three need one type")
        if not isinstance(causal, bool | np.bool_):
            raise TypeError(f"causal must be True or False, not {causal!r}")
        batch, heads, n_q, dim = four_axes(q_shape)
        _, kv_heads, n_k, _ = four_axes(k_shape)
        return cls(batch, heads, kv_heads, n_q, n_k, dim, dtype_name(q), _checked_scale(scale, dim), bool(causal))

    @property
    def flops(self) -> int:
        """Two matrix products of 2 * dim operations for each (query, key) pair that the mask keeps."""
        pairs = self.n_q * self.n_k
        if self.causal:
            rows = min(self.n_q, self.n_k)  # those that see any key; the last sees all
            pairs = rows * self.n_k - rows * (rows - 1) // 2
        return 4 * self.batch * self.heads * pairs * self.dim


def four_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    """A 2-D or 3-D shape as (batch, heads, length, dim)."""
    return (1,) * (4 - len(shape)) + shape


def dtype_name(array: Any) -> str:
    return getattr(array.dtype, "name", None) or str(array.dtype).removeprefix("torch.")


def storage_type(name: str) -> np.dtype:
    """How arrays of a type reach a rung. NumPy has no bfloat16, so that travels as its bits."""
    return np.dtype("uint16" if name == "bfloat16" else name)


def _check_shapes(q: tuple[int, ...], k: tuple[int, ...], v: tuple[int, ...]) -> None:
    for name, shape in (("q", q), ("k", k), ("v", v)):
        if not 2 <= len(shape) <= 4:
            raise ValueError(
                f"{name} has shape {shape}: pass (batch, heads, length, dim), (heads, length, dim) or (length, dim)"
            )
        if 0 in shape:
            raise ValueError(f"{name} has shape {shape}: every axis needs a size of at least 1")
        if shape[-2] > MAX_LENGTH:
            raise ValueError(f"{name} has length {shape[-2]:,}: the limit is {MAX_LENGTH:,}")
    if len(k) != len(q):
        raise ValueError(f"k has shape {k} and q has shape {q}: they need the same number of axes")
    if v != k:
        raise ValueError(f"v has shape {v} but k has shape {k}: they need the same shape")
    (batch, heads, _, dim), (k_batch, kv_heads, _, k_dim) = four_axes(q), four_axes(k)
    if k_dim != dim:
        raise ValueError(f"k has dim {k_dim} but q has dim {dim} (shapes {k} and {q}): the last axes must match")
    if k_batch != batch:
        raise ValueError(f"k has batch {k_batch} but q has batch {batch} (shapes {k} and {q}): they must match")
    if heads % kv_heads:
        raise ValueError(
            f"k has {kv_heads} heads but q has {heads} (shapes {k} and {q}): "
            "q needs as many heads as k, or a multiple. The axes are (batch, heads, length, dim)"
        )


def _checked_scale(scale: Any, dim: int) -> float:
    if scale is None:
        return dim**-0.5
    if isinstance(scale, bool) or not isinstance(scale, Real):
        raise TypeError(f"scale must be a number or None, not {scale!r}")
    if not abs(scale if isinstance(scale, int) else float(scale)) <= 1e20:  # NaN fails this too
        raise ValueError(f"scale is {scale}: it must lie between -1e20 and 1e20, so that scores fit float32")
    return float(scale)
