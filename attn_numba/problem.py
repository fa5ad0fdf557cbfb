"""One description of a call: the problem, what makes it valid, and the arrays that go with it."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from attn_numba.device import Array
from attn_numba.dtypes import dtype_name

MAX_LENGTH = 2**30  # row and key numbers are 32-bit in the kernels, with room to add two of them
KEY_RANGES = ("kv_starts", "kv_ends")  # the arrays that have one number for each sequence, and so only one axis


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
    ranged: bool = False  # kv_starts or kv_ends is given. Only the device knows their values

    @classmethod
    def of(
        cls, q: Any, k: Any, v: Any, scale: float | None = None, causal: bool = False,
        kv_starts: Any = None, kv_ends: Any = None,
    ) -> "Problem":  # fmt: skip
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
        _check_range("kv_starts", kv_starts, batch)
        _check_range("kv_ends", kv_ends, batch)
        scale, ranged = _checked_scale(scale, dim), kv_starts is not None or kv_ends is not None
        return cls(batch, heads, kv_heads, n_q, n_k, dim, dtype_name(q), scale, bool(causal), ranged)

    @property
    def q_shape(self) -> tuple[int, int, int, int]:
        return self.batch, self.heads, self.n_q, self.dim

    @property
    def kv_shape(self) -> tuple[int, int, int, int]:
        return self.batch, self.kv_heads, self.n_k, self.dim

    @property
    def features(self) -> set[str]:
        """What a rung has to be able to do, beyond the types and dims that it takes."""
        needs = {
            "causal": self.causal,
            "unequal lengths": self.n_q != self.n_k,
            "grouped heads": self.heads != self.kv_heads,  # grouped-query attention (GQA)
            "key ranges": self.ranged,
        }
        return {feature for feature, needed in needs.items() if needed}

    def blocks(self, rows: int) -> int:
        """A kernel's grid: one block for every `rows` query rows of every head."""
        return self.batch * self.heads * -(-self.n_q // rows)

    def key_blocks(self, keys: int) -> int:
        """A backward kernel's grid: one block for every `keys` keys of every head of K and V."""
        return self.batch * self.kv_heads * -(-self.n_k // keys)

    def key_range(self, row: int) -> range:
        """The keys that a query row sees. Under a causal mask the last row sees all, and each one above, one fewer."""
        return range(max(0, row + 1 + self.n_k - self.n_q) if self.causal else self.n_k)

    @property
    def scores(self) -> int:
        """In all heads, masked or not."""
        return self.batch * self.heads * self.n_q * self.n_k

    @property
    def flops(self) -> int:
        """Two matrix products of 2 * dim operations for each (query, key) pair that the mask keeps."""
        rows = min(self.n_q, self.n_k)  # under a causal mask, those that see any key; the last sees all
        pairs = rows * self.n_k - rows * (rows - 1) // 2 if self.causal else self.n_q * self.n_k
        return 4 * self.batch * self.heads * pairs * self.dim


class Tensors(NamedTuple):
    """A call's arrays on the device, each (batch, heads, length, dim)."""

    q: Array
    k: Array
    v: Array
    out: Array
    lse: Array | None = None  # each row's log-sum-exp, if it is wanted: float32, (batch, heads, n_q)
    kv_starts: Array | None = None  # each sequence's first key, if that is not 0: int32, (batch,)
    kv_ends: Array | None = None  # and the end of its keys, if that is not n_k

    @property
    def qkvo(self) -> tuple[Array, Array, Array, Array]:
        """For a kernel that takes just these four, whatever else a call may carry."""
        return self.q, self.k, self.v, self.out


class BackwardTensors(NamedTuple):
    """A backward pass's arrays on the device: the gradient of `out`, the forward pass's arrays, and three results."""

    grad: Array
    q: Array
    k: Array
    v: Array
    out: Array
    lse: Array
    dq: Array
    dk: Array
    dv: Array
    grad_lse: Array | None = None  # if the loss depends on `lse` too
    kv_starts: Array | None = None
    kv_ends: Array | None = None


def four_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    """A 2-D or 3-D shape as (batch, heads, length, dim)."""
    return (1,) * (4 - len(shape)) + shape


def _check_shapes(q: tuple[int, ...], k: tuple[int, ...], v: tuple[int, ...]) -> None:
    for name, shape in (("q", q), ("k", k), ("v", v)):
        if not 2 <= len(shape) <= 4:
            raise ValueError(
                f"{name} has shape {shape}: pass (batch, heads, length, dim), (heads, length, dim) or (length, dim)"
            )
        if shape[-1] == 0:
            raise ValueError(f"{name} has shape {shape}: the last axis, dim, needs a size of at least 1")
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
    if heads and (not kv_heads or heads % kv_heads):
        raise ValueError(
            f"k has {kv_heads} heads but q has {heads} (shapes {k} and {q}): "
            "q needs as many heads as k, or a multiple. The axes are (batch, heads, length, dim)"
        )


def _check_range(name: str, array: Any, batch: int) -> None:
    if array is None:
        return
    if dtype_name(array) != "int32":
        raise TypeError(f"{name} is {dtype_name(array)}, and the kernels read it as int32: convert it to that")
    if (shape := tuple(array.shape)) != (batch,):
        raise ValueError(
            f"{name} has shape {shape}, but it needs {(batch,)}: one number for each sequence of the batch"
        )


def _checked_scale(scale: Any, dim: int) -> float:
    if scale is None:
        return dim**-0.5
    if isinstance(scale, bool) or not isinstance(scale, Real):
        raise TypeError(f"scale must be a number or None, not {scale!r}")
    if not abs(scale if isinstance(scale, int) else float(scale)) <= 1e20:  # NaN fails this too
        raise ValueError(f"scale is {scale}: it must lie between -1e20 and 1e20, so that scores fit float32")
    return float(scale)
