"""The exercises of lesson 06_v4_multi_warp."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from attn_numba.course.authoring import Case, Launch, Lesson, kernel_case, normal, running_sum

lesson = Lesson("06_v4_multi_warp")


@lesson.exercise("build", "Four warps share one tile", lines=14, hints=[], suffix=".cu")
def shared_values(rng: Generator) -> Iterator[Case]:
    for n_q, n_k in [(64, 32), (128, 64), (16, 32), (48, 64), (80, 96)]:
        yield kernel_case(
            f"n_q = {n_q}, n_k = {n_k}",
            lambda p, v: running_sum(p[:, None] * v.T),
            {"p": normal(rng, n_q, n_k, dtype=np.float16), "v": normal(rng, n_k, 16, dtype=np.float16)},
            Launch(math.ceil(n_q / 64), 128),
            n_q=n_q,
            n_k=n_k,
        )
