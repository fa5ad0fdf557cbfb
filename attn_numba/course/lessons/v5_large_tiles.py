"""The exercises of lesson 07_v5_large_tiles."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from attn_numba.course.authoring import Case, Launch, Lesson, kernel_case, normal, running_sum

lesson = Lesson("07_v5_large_tiles")


@lesson.exercise("build", "Dynamic shared memory", lines=17, hints=[], suffix=".cu")
def centre_keys(rng: Generator) -> Iterator[Case]:
    def formula(k: np.ndarray) -> np.ndarray:
        tiles = np.split(k, range(128, len(k), 128))
        return np.concatenate([tile - running_sum(tile.T) / len(tile) for tile in tiles])

    for n_k, dim in [(128, 8), (127, 32), (1, 1), (129, 5), (140, 128)]:
        yield kernel_case(
            f"n_k = {n_k}, dim = {dim}",
            formula,
            {"k": normal(rng, n_k, dim, dtype=np.float16) + 1},
            Launch(math.ceil(n_k / 128), 256, 128 * dim * 2 + dim * 4),
            n_k=n_k,
            dim=dim,
        )
