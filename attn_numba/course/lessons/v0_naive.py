"""The exercises of lesson 02_v0_naive."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from attn_numba.course.authoring import Case, Lesson, kernel_case, normal, running_sum

lesson = Lesson("02_v0_naive")


@lesson.exercise("build", "Recompute instead of storing", lines=11, hints=[])
def log_sum_exp(rng: Generator) -> Iterator[Case]:
    def case(title: str, q: np.ndarray, k: np.ndarray, scale: float) -> Case:
        def formula(q: np.ndarray, k: np.ndarray) -> np.ndarray:
            scores = scale * running_sum(q[:, None] * k)
            top = scores.max(axis=1)
            return top + np.log(running_sum(np.exp(scores - top[:, None])))

        return kernel_case(title, formula, {"q": q, "k": k}, scale=np.float32(scale))

    for n_q, n_k, dim, scale in [(7, 5, 4, 0.5), (1, 1, 1, 1.0), (63, 9, 5, 0.37), (65, 17, 8, 1.25)]:
        title = f"q of shape ({n_q}, {dim}), k of shape ({n_k}, {dim}), scale {scale}"
        yield case(title, normal(rng, n_q, dim), normal(rng, n_k, dim), scale)
    for title, lift in [("huge scores", 30), ("very negative scores", -30), ("rising scores", 5 * np.arange(9))]:
        q, k = normal(rng, 6, 4), normal(rng, 9, 4)
        q[:, 0], k[:, 0] = 16, lift  # adds 8 * lift to each score
        yield case(title, q, k, 0.5)
