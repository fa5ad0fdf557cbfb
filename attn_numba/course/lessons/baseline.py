"""The exercises of lesson 01_baseline."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from attn_numba.course.authoring import Case, Lesson, kernel_case, normal, running_sum

lesson = Lesson("01_baseline")


@lesson.exercise("build", "Softmax without overflow", lines=8, hints=[])
def row_softmax(rng: Generator) -> Iterator[Case]:
    def formula(scores: np.ndarray) -> np.ndarray:
        weights = np.exp(scores - scores.max(axis=1, keepdims=True))
        return weights / running_sum(weights)[:, None]

    for rows, keys in [(3, 5), (1, 1), (63, 7), (65, 33)]:
        yield kernel_case(f"scores of shape ({rows}, {keys})", formula, {"scores": normal(rng, rows, keys)})
    extremes = {
        "huge scores": normal(rng, 5, 9) + 300,
        "very negative scores": normal(rng, 5, 9) - 300,
        "scores that rise along each row": normal(rng, 5, 9) + 30 * np.arange(9, dtype=np.float32),
        "rows far apart from each other": normal(rng, 5, 9) + 200 * np.arange(5, dtype=np.float32)[:, None],
    }
    for title, scores in extremes.items():
        yield kernel_case(title, formula, {"scores": scores})
