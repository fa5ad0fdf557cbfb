"""The exercises of lesson 08_v6_coalesced."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from attn_numba.course.authoring import Case, Launch, Lesson, kernel_case, normal, running_sum

lesson = Lesson("08_v6_coalesced")


@lesson.exercise("build", "Coalesced loads, and padding", lines=13, hints=[], suffix=".cu")
def key_norms(rng: Generator) -> Iterator[Case]:
    for n_k in [64, 128, 63, 65, 1, 150]:
        inputs = {"k": normal(rng, n_k, 64, dtype=np.float16)}
        yield kernel_case(
            f"n_k = {n_k}", lambda k: running_sum(k * k), inputs, Launch(math.ceil(n_k / 64), 64), n_k=n_k
        )
