"""The exercises of lesson 09_v7_registers."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from attn_numba.course.authoring import Case, Lesson, kernel_case, normal, running_sum

lesson = Lesson("09_v7_registers")


@lesson.exercise("build", "Row maxima in mma's registers", lines=18, hints=[], capability=(8, 0))
def best_score(rng: Generator) -> Iterator[Case]:
    def case(title: str, q: np.ndarray, k: np.ndarray) -> Case:
        return kernel_case(title, lambda q, k: running_sum(q[:, None] * k).max(axis=1), {"q": q, "k": k})

    for n_q, n_k in [(16, 16), (32, 48), (16, 15), (48, 17), (16, 1)]:
        q, k = normal(rng, n_q, 16, dtype=np.float16), normal(rng, n_k, 16, dtype=np.float16)
        yield case(f"{n_q} queries, {n_k} keys", q, k)
    for n_k in (22, 27):
        q, k = normal(rng, 16, 16, dtype=np.float16), normal(rng, n_k, 16, dtype=np.float16)
        q[:, 0], k[:, 0] = 8, -8
        yield case(f"{n_k} keys, every score far below zero", q, k)
