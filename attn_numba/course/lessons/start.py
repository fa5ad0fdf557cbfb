"""The exercises of lesson 00_start."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from attn_numba.course.authoring import Case, Lesson, kernel_case, normal

lesson = Lesson("00_start")


@lesson.exercise("build", "A first kernel, and its launch", lines=4, hints=[])
def scaled_add(rng: Generator) -> Iterator[Case]:
    for n, scale in [(128, 2.0), (1, 0.5), (127, -1.5), (129, 0.37), (700, 3.0)]:
        inputs = {"x": normal(rng, n), "y": normal(rng, n)}
        yield kernel_case(
            f"length {n}, scale {scale}", lambda x, y, s=scale: s * x + y, inputs, scale=np.float32(scale)
        )
