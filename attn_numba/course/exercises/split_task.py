"""What a kernel that splits its keys is asked: each part by itself, and then the whole of attention."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from attn_numba import reference
from attn_numba.course.exercises.attention_task import Inputs
from attn_numba.course.lessons.demands import demanding
from attn_numba.course.task import Budget, Case, Mistake

_PART_TOLERANCE = 2.0**-11  # a part's numbers end up in float16, which rounds by this much


@dataclass(frozen=True)
class _Split:
    """Attention by parts, in float64. The defaults are right."""

    scale: float
    causal: bool
    parts: int = 1
    rounds_up: bool = True
    starts_at_zero: bool = False
    mask_shift: int = 0  # so many keys more are seen
    heads_take_turns: bool = False
    divides: bool = True
    lse_from: Callable[[Any, Any], Any] = lambda top, total: top + np.log(total)

    def __call__(self, q: np.ndarray, k: np.ndarray, v: np.ndarray) -> dict[str, np.ndarray]:
        (_, heads, n_q, dim), (_, kv_heads, n_k, _) = q.shape, k.shape
        kv_head = np.arange(heads) % kv_heads if self.heads_take_turns else np.arange(heads) // (heads // kv_heads)
        q, k, v = q.astype(float), k[:, kv_head].astype(float), v[:, kv_head].astype(float)
        key, part = np.arange(n_k), np.arange(self.parts)[:, None]
        size = -(-n_k // self.parts) if self.rounds_up else n_k // self.parts
        own = (key >= (0 if self.starts_at_zero else part * size)) & (key < (part + 1) * size)
        seen = np.tri(n_q, n_k, n_k - n_q + self.mask_shift if self.causal else n_k, dtype=bool)
        scores = np.where(own & seen[:, None], self.scale * (q @ k.mT)[..., None, :], -np.inf)
        top = scores.max(axis=-1, keepdims=True)
        weights = np.exp(scores - np.where(np.isfinite(top), top, 0))
        total = weights.sum(axis=-1, keepdims=True)
        out = weights @ v[:, :, None] / (np.maximum(total, 1) if self.divides else 1)
        with np.errstate(divide="ignore"):
            lse = self.lse_from(top, total)
        return {"part_out": out.reshape(-1, self.parts, dim), "part_lse": lse.reshape(-1, self.parts)}


def cases(rng: Generator) -> Iterator[Case]:
    def random(batch: int, heads: int, kv_heads: int, n_q: int, n_k: int, dim: int) -> Inputs:
        k, v = rng.standard_normal((2, batch, kv_heads, n_k, dim)).astype(np.float16)
        return rng.standard_normal((batch, heads, n_q, dim)).astype(np.float16), k, v

    def lifted(lift: float | np.ndarray) -> Inputs:
        """At a scale of 1/8, `lift` is added to the scores of the 100 keys."""
        q, k, v = random(1, 2, 1, 1, 100, 32)
        q[..., 0], k[..., 0] = 8, lift
        return q, k, v

    # No part is empty here, since an infinite lse cannot be held to a tolerance. The whole cases have empty ones.
    yield _by_parts("one part", random(1, 1, 1, 1, 5, 32), parts=1)
    yield _by_parts("three parts", random(1, 1, 1, 1, 12, 64), parts=3)
    yield _by_parts("a short last part", random(1, 1, 1, 1, 14, 128), parts=3)
    yield _by_parts("grouped heads", random(2, 6, 3, 1, 7, 32), parts=4)
    yield _by_parts("causal", random(1, 2, 1, 3, 20, 32), parts=4, causal=True)

    yield _whole("a single key", random(1, 1, 1, 1, 1, 32))
    yield _whole("one step of decoding", random(2, 6, 3, 1, 75, 64), causal=True)
    yield _whole("an unusual scale", random(1, 2, 2, 3, 50, 128), scale=0.37)
    yield _whole("huge scores", lifted(120), scale=1 / 8)
    yield _whole("very negative scores", lifted(-120), scale=1 / 8)
    yield _whole("scores that rise from part to part", lifted(4 * np.arange(100)), scale=1 / 8)
    yield _whole("a prompt, whose first queries leave parts empty", random(1, 2, 1, 65, 65, 32), causal=True)
    yield _whole("more queries than keys, so that some see none", random(1, 1, 1, 37, 33, 32), causal=True)

    _, k, v = inputs = random(1, 1, 1, 1, 1025, 64)
    split = "One block for each row leaves most of the GPU idle. Give each part of a long cache a block of its own."
    once = "Load each key and each value once, with neighbouring lanes taking neighbouring columns."
    yield demanding(
        _whole("a long cache", inputs),
        Budget("storing_blocks", split, at_least=4),
        Budget("global_load_sectors", once, at_most=1.4 * (k.nbytes + v.nbytes) // 32),
    )


def _by_parts(purpose: str, inputs: Inputs, parts: int, causal: bool = False) -> Case:
    right = _Split(0.25, causal, parts)
    exact = right(*inputs)
    outputs = {name: np.full(one.shape, np.nan, np.float32) for name, one in exact.items()}
    return Case(
        f"attend_to_parts, {purpose}: {_shapes(inputs)}, parts={parts}, scale={right.scale}, causal={causal}",
        dict(zip("qkv", inputs, strict=True)) | outputs | {"scale": right.scale, "causal": causal},
        exact,
        {name: one + _PART_TOLERANCE for name, one in exact.items()},
        mistakes=tuple(
            Mistake(name, message, partial(replace(right, **change), *inputs))
            for name, message, change in _changes(inputs[2].shape[2] - inputs[0].shape[2])
        ),
        function="attend_to_parts",
    )


def _changes(cached: int) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """`cached` is n_k - n_q."""
    rule = "Query i sees the keys up to and including i + n_k - n_q."
    yield "scale-forgotten", "The scale was forgotten. Each score is q · k times `scale`.", {"scale": 1}
    yield "not-normalised", "A part's output has to be divided by the sum of its own weights.", {"divides": False}
    yield (
        "maximum-not-added",
        "The maximum was taken out of every weight, and has to be added back to the lse.",
        {"lse_from": lambda top, total: np.log(total)},
    )
    yield (
        "sum-not-logged",
        "The lse is the maximum plus the logarithm of the sum, and not plus the sum itself.",
        {"lse_from": np.add},
    )
    yield "part-not-offset", "Every part began at key 0. It begins where the last one ends.", {"starts_at_zero": True}
    yield (
        "tail-dropped",
        "The number of keys per part was rounded down, so the last keys are in no part. Round it up.",
        {"rounds_up": False},
    )
    yield (
        "wrong-kv-head",
        "The heads of a group are neighbours. Query head h reads head `h // (heads // kv_heads)` of K and V.",
        {"heads_take_turns": True},
    )
    yield "mask-missing", f"The causal mask is missing. {rule}", {"causal": False}
    yield "mask-not-shifted", f"The queries are the last tokens, and not the first. {rule}", {"mask_shift": -cached}
    for shift in (-1, 1):
        yield "mask-off-by-one", f"The causal mask is off by one. {rule}", {"mask_shift": shift}


def _whole(purpose: str, inputs: Inputs, scale: float | None = None, causal: bool = False) -> Case:
    q, k, v = inputs
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    return Case(
        f"attention, {purpose}: {_shapes(inputs)}, scale={scale:.3g}, causal={causal}",
        {"q": q, "k": k, "v": v, "out": np.full_like(q, np.nan), "scale": scale, "causal": causal},
        reference.exact(q, k, v, scale, causal),
        reference.plain(q, k, v, scale, causal),
        function="attention",
    )


def _shapes(inputs: Inputs) -> str:
    return f"q of shape {inputs[0].shape}, k of shape {inputs[1].shape}"
