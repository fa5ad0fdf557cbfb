"""The exercises of lesson 03_v1_tiled."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from attn_numba.course.authoring import Case, Lesson, kernel_case, normal, running_sum

lesson = Lesson("03_v1_tiled")


@lesson.exercise("build", "A shared tile, and barriers", lines=9, hints=[])
def tile_sum(rng: Generator) -> Iterator[Case]:
    for n, m in [(64, 64), (64, 128), (128, 63), (63, 65), (1, 1), (65, 150)]:
        yield distances(rng, n, m)


def distances(rng: Generator, n: int, m: int) -> Case:
    inputs = {"points": normal(rng, n), "x": normal(rng, m)}
    return kernel_case(f"{n} in points, {m} in x", lambda points, x: running_sum(np.abs(x - points[:, None])), inputs)
