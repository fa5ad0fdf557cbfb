"""The exercises of lesson 05_v3_tensor_cores."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from attn_numba.course.authoring import Case, Launch, Lesson, kernel_case, normal, running_sum

lesson = Lesson("05_v3_tensor_cores")


@lesson.exercise("build", "A product on the tensor cores", lines=9, hints=[], suffix=".cu")
def score_tile(rng: Generator) -> Iterator[Case]:
    for n_q, n_k, dim, scale in [(16, 16, 16, 1.0), (16, 16, 32, 0.25), (32, 48, 64, 0.37), (48, 32, 128, 2.0)]:
        yield kernel_case(
            f"n_q = {n_q}, n_k = {n_k}, dim = {dim}, scale = {scale}",
            lambda q, k, s=scale: s * running_sum(q[:, None] * k),
            {"q": normal(rng, n_q, dim, dtype=np.float16), "k": normal(rng, n_k, dim, dtype=np.float16)},
            Launch((n_k // 16, n_q // 16), 32),
            n_k=n_k,
            dim=dim,
            scale=np.float32(scale),
        )
