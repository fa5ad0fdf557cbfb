"""The exercises of lesson 01_baseline."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.random import Generator

from attn_numba.course.authoring import Case, Lesson, Mistake, host_case, kernel_case, normal, running_sum
from attn_numba.course.lessons import common
from attn_numba.course.lessons.common import Shift, maximum_mistakes, product, row_max, softmax
from attn_numba.course.lessons.demands import side_by_side

lesson = Lesson("01_baseline")


@lesson.exercise(
    "drill",
    "Scores, mask and softmax in NumPy",
    lines=5,
    host=True,
    hints=[
        "Start from the lesson's `softmax` and `numpy_attention`. Only the mask is new.",
        "Hide a key by changing its score before the softmax. Which score has a weight of exactly 0, however low the "
        "real scores are?",
        "`np.where(np.tri(len(q), dtype=bool), scores, -np.inf)` is the mask. Then subtract each row's maximum, take "
        "exp, and divide by each row's sum, with `axis=1, keepdims=True` both times.",
    ],
)
def causal_weights(rng: Generator) -> Iterator[Case]:
    def formula(
        q: np.ndarray, k: np.ndarray, scale: float, shift: Shift = row_max, ahead: int = 0, hidden: float = -np.inf
    ) -> np.ndarray:
        return softmax(np.where(np.tri(len(q), k=ahead, dtype=bool), scale * (q @ k.T), hidden), shift)

    off_by_one = "The mask is off by one. Query i sees key i, and not key i + 1."
    finite = "Hidden keys have got some weight. Only a score of -np.inf hides a key, whatever the real scores are."
    mistakes = [
        common.scale_forgotten(lambda q, k, scale: formula(q, k, 1)),
        Mistake("mask-off-by-one", off_by_one, partial(formula, ahead=1)),
        Mistake("mask-off-by-one", off_by_one, partial(formula, ahead=-1)),
        Mistake("mask-missing", "Every query sees every key. Hide those with j > i.", partial(formula, ahead=99)),
        Mistake("finite-mask", finite, partial(formula, hidden=0)),
        Mistake("finite-mask", finite, partial(formula, hidden=-1e4)),
        *maximum_mistakes(formula),
    ]
    for title, length, lift in [
        ("4 tokens", 4, None),
        ("a single token", 1, None),
        ("huge scores", 5, 100),
        ("very negative scores", 6, -2000),
        ("scores that rise along each row", 7, 100 * np.arange(7)),
    ]:
        q, k = normal(rng, 2, length, 3, dtype=np.float64)
        if lift is not None:
            q[:, 0], k[:, 0] = 40, lift
        yield host_case(f"{title}, scale 0.37", {"q": q, "k": k, "scale": 0.37}, formula(q, k, 0.37), mistakes=mistakes)


@lesson.exercise(
    "bug-hunt",
    "Axes that a square test mixes up",
    lines=2,
    hints=[
        "Write each array's shape beside it, and say what each index counts: queries, keys or columns.",
        "`j` counts keys. Which axis of v is that, and which axis of weights?",
        "The loop should run over `v.shape[0]`, and the weight is `weights[row, j]`.",
    ],
)
def weighted_values(rng: Generator) -> Iterator[Case]:
    mistakes = [
        Mistake("transposed", "The weights are read down a column, not along a row.", lambda w, v: w.T @ v),
        Mistake(
            "tail-dropped",
            "The sum stops early: it has as many terms as v has columns.",
            lambda w, v: w[:, : v.shape[1]] @ v[: v.shape[1]],
        ),
    ]
    for n_q, n_k, dim in [(4, 4, 4), (3, 7, 5), (1, 1, 1), (9, 2, 7), (13, 33, 5)]:
        inputs = {"weights": softmax(normal(rng, n_q, n_k)), "v": normal(rng, n_k, dim)}
        budgets = [side_by_side(n_q * dim, "element")] * (n_q == 13)
        yield kernel_case(f"{n_q} queries, {n_k} keys, dim {dim}", product, inputs, mistakes=mistakes, budgets=budgets)


@lesson.exercise(
    "build",
    "Softmax without overflow",
    lines=8,
    hints=[
        "A kernel has no `.max()` or `.sum()`. Each becomes a loop along the row.",
        "Three loops: find the row's maximum; add up exp(score - maximum); write each exp(score - maximum) / total.",
        "Start with `row_max = scores[row, 0]` and `total = float32(0)`. The last loop is "
        "`out[row, j] = math.exp(scores[row, j] - row_max) / total`.",
    ],
)
def row_softmax(rng: Generator) -> Iterator[Case]:
    def undivided(scores: np.ndarray) -> np.ndarray:
        return np.exp(scores - row_max(scores))

    mistakes = [  # on the lowest scores the first two give the same result, and only the first can get that far
        Mistake(
            "logarithm-rounded",
            "Subtracting maximum + log(sum) is right on paper, but beside a large maximum float32 rounds the "
            "logarithm's last digits away. Subtract the maximum alone, and divide by the sum.",
            lambda scores: np.exp(scores - (row_max(scores) + np.log(running_sum(undivided(scores)))[:, None])),
        ),
        Mistake("not-normalised", "The weights were not divided by their sum.", undivided),
        *maximum_mistakes(softmax),
    ]
    ordinary = {f"scores of shape {shape}": normal(rng, *shape) for shape in [(3, 5), (1, 1), (63, 7), (65, 33)]}
    for title, scores in (ordinary | common.extreme_scores(rng, 5, 9)).items():
        budgets = [side_by_side(65, "row")] * (len(scores) == 65)
        yield kernel_case(title, softmax, {"scores": scores}, mistakes=mistakes, budgets=budgets)
