"""The task behind `attn check --kernel`: all of attention, on cases that aim at the usual faults.

The cases are as small as their purpose allows, so that even a naive kernel is quick to simulate.
"""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from attn_numba import reference
from attn_numba.course.exercises import attention_mistakes
from attn_numba.course.task import Case, Task

Shape = tuple[int, int, int, int]  # batch, heads, length, dim
Inputs = tuple[np.ndarray, np.ndarray, np.ndarray]  # q, k, v


def cases(rng: Generator) -> Iterator[Case]:
    def random(shape: Shape) -> Inputs:
        q, k, v = rng.standard_normal((3, *shape)).astype(np.float16)
        return q, k, v

    def lifted(length: int, lift: float | np.ndarray) -> Inputs:
        """At a scale of 1/8, `lift` is added to each key's scores. Every third query is spared, for contrast."""
        q, k, v = random((1, 1, length, 32))
        q[..., 0], k[..., 0] = 8, lift
        q[..., 2::3, 0] = 0
        return q, k, v

    yield case("a single key", *random((1, 1, 1, 32)))
    yield case("every axis a different size", *random((2, 3, 5, 32)))
    yield case("the widest rows", *random((1, 2, 3, 128)))
    yield case("an unusual scale", *random((1, 1, 7, 64)), scale=0.37)
    yield case("huge scores", *lifted(9, 120), scale=1 / 8)
    yield case("very negative scores", *lifted(9, -120), scale=1 / 8)
    yield case("one short of a small tile", *random((1, 1, 15, 32)))
    yield case("causal", *random((1, 1, 17, 32)), causal=True)
    yield case("maxima that fall steeply", *lifted(31, -8 * np.arange(31)), scale=1 / 8, causal=True)

    # Equal scores leave the tolerance tight however low they are. A mask of -10,000 outweighs them, and a float16
    # sum of these values overflows.
    q, k, v = random((1, 1, 33, 32))
    q[...] = 0
    q[..., 0], k[..., 0] = 128, -128
    q[..., 2::3, 0] = 0
    yield case("scores of -32,768, and large values", q, k, 500 * v + 4000, scale=2, causal=True)

    yield case("one short of a tile", *random((1, 1, 63, 32)))
    yield case("a whole tile", *random((1, 1, 64, 32)), causal=True)
    yield case("one past a tile", *random((1, 2, 65, 32)), causal=True)
    yield case("maxima that rise from tile to tile", *lifted(129, np.arange(129) / 8), scale=1 / 8)


def case(
    purpose: str, q: np.ndarray, k: np.ndarray, v: np.ndarray, scale: float | None = None, causal: bool = False
) -> Case:
    scale = q.shape[-1] ** -0.5 if scale is None else float(scale)
    return Case(
        f"{purpose}: shape {q.shape}, scale={scale:.3g}, causal={causal}",
        {"q": q, "k": k, "v": v, "out": np.full_like(q, np.nan), "scale": scale, "causal": causal},
        reference.exact(q, k, v, scale, causal),
        reference.plain(q, k, v, scale, causal),
        mistakes=attention_mistakes.likely(q, k, v, scale, causal),
    )


ATTENTION = Task("attention", cases)
