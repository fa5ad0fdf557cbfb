"""The exercises of lesson 02_v0_naive."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.random import Generator

from attn_numba.course.authoring import Budget, Case, Lesson, Mistake, host_case, kernel_case, normal, running_sum
from attn_numba.course.lessons.common import VAST, Shift, maximum_mistakes, product, row_max, scale_forgotten, softmax
from attn_numba.course.lessons.demands import no_stored_scores, side_by_side

lesson = Lesson("02_v0_naive")


@lesson.exercise(
    "drill",
    "What one load costs",
    lines=2,
    host=True,
    hints=[
        "Work in bytes. At which byte does element `index` begin, and which sector holds that byte?",
        "Lanes that fall in one sector pay for it once, and a sector that no lane wants costs nothing.",
        "Collect `index * itemsize // SECTOR` for every index in a set, and return its size.",
    ],
)
def count_sectors(rng: Generator) -> Iterator[Case]:
    mistakes = [
        Mistake(
            "elements-for-bytes",
            "A sector is 32 bytes, not 32 elements. Multiply by `itemsize` first.",
            lambda indices, itemsize: len({index // 32 for index in indices}),
        ),
        Mistake(
            "bytes-wanted",
            "That counts the bytes that the lanes want. A warp pays for every sector that it touches, in whole.",
            lambda indices, itemsize: len(indices) * itemsize // 32,
        ),
        Mistake(
            "gaps-counted",
            "That counts from the first sector to the last. Those in between that no lane touches are free.",
            lambda indices, itemsize: max(indices) * itemsize // 32 - min(indices) * itemsize // 32 + 1,
        ),
    ]
    lanes = np.arange(32)
    for title, indices, itemsize in [
        ("32 neighbours", lanes, 4),
        ("32 neighbours", lanes, 2),
        ("32 neighbours, from element 1", lanes + 1, 4),
        ("every lane the same element", 0 * lanes + 5, 2),
        ("down a column of 64-element rows", 64 * lanes, 2),
        ("a single lane", lanes[:1], 8),
        ("lanes in no order", rng.integers(0, 200, 32), 4),
        *((f"{n} lanes in no order", rng.integers(0, 400 // size, n), size) for n in (5, 19, 32) for size in (2, 8)),
    ]:
        arguments = {"indices": indices.tolist(), "itemsize": itemsize}
        expected = len(np.unique(indices * itemsize // 32))
        yield host_case(f"{title}, itemsize {itemsize}", arguments, expected, mistakes=mistakes)


@lesson.exercise(
    "bug-hunt",
    "Three classic faults of a fused kernel",
    lines=3,
    hints=[
        "Hold each line against the statement, and look at what is special about the case that fails.",
        "How many keys should query 3 see? Where is `scale` used? What is the maximum of -300 and -301, by this code?",
        "`visible` is `i + 1`, `score` multiplies by `scale`, and `row_max` starts at `float32(-math.inf)`.",
    ],
)
def causal_average(rng: Generator) -> Iterator[Case]:
    def formula(
        q: np.ndarray, k: np.ndarray, v: np.ndarray, scale: float, shift: Shift = row_max, ahead: int = 0
    ) -> np.ndarray:
        seen = np.tri(len(q), k=ahead, dtype=bool)
        seen[0, 0] = True
        return running_sum(softmax(np.where(seen, scale * q[:, None] * k, -np.inf), shift) * v)

    def case(title: str, q: np.ndarray, k: np.ndarray, scale: float) -> Case:
        right = partial(formula, scale=scale)
        mistakes = [
            Mistake("mask-off-by-one", "The mask is off by one: no query sees its own key.", partial(right, ahead=-1)),
            scale_forgotten(partial(formula, scale=1)),
            *maximum_mistakes(right),
        ]
        inputs = {"q": q, "k": k, "v": normal(rng, len(q))}
        title, budgets = f"{title}, scale {scale}", [side_by_side(len(q), "query")] * (len(q) > 64)
        return kernel_case(title, right, inputs, mistakes=mistakes, budgets=budgets, scale=np.float32(scale))

    for n, scale in [(5, 1.0), (1, 1.0), (7, 0.37), (65, 0.5)]:
        yield case(f"length {n}", normal(rng, n), normal(rng, n), scale)
    spike = np.array([0, 0, 3000, 0, 0, 0], np.float32)
    for title, lift in [("huge scores", 300), ("very negative scores", -300), ("one score far above the rest", spike)]:
        yield case(title, np.full(6, 2, np.float32), normal(rng, 6) + lift, 0.5)
    yield case("scores of -1.8e19", np.full(6, VAST, np.float32), np.full(6, -VAST, np.float32), 1.0)


@lesson.exercise(
    "build",
    "Recompute instead of storing",
    lines=11,
    hints=[
        "`score` is a loop along dim. The kernel is row_softmax's first two loops, with a call in place of each load.",
        "One walk along the keys finds the largest score, m. A second adds up exp(score - m).",
        "Start from `float32(-math.inf)` and `float32(0)`, and end with `out[i] = row_max + math.log(total)`.",
    ],
)
def log_sum_exp(rng: Generator) -> Iterator[Case]:
    def formula(q: np.ndarray, k: np.ndarray, scale: float, shift: Shift = row_max) -> np.ndarray:
        scores = scale * product(q, k.T)
        return shift(scores)[:, 0] + np.log(running_sum(np.exp(scores - shift(scores))))

    def case(title: str, q: np.ndarray, k: np.ndarray, scale: float) -> Case:
        right = partial(formula, scale=scale)
        mistakes = [
            scale_forgotten(partial(formula, scale=1)),
            Mistake(
                "maximum-not-restored",
                "The maximum was subtracted, and has to be added back after the logarithm.",
                lambda q, k: right(q, k) - (scale * q @ k.T).max(axis=1),
            ),
            *maximum_mistakes(right),
        ]
        why = "Store only the finished result. Keep the maximum and the sum in variables, and compute the scores again."
        stores = Budget("global_store_sectors", why, at_most=len(q))
        budgets = [stores, no_stored_scores(), side_by_side(len(q), "query")] * (len(q) > 64)
        return kernel_case(title, right, {"q": q, "k": k}, mistakes=mistakes, budgets=budgets, scale=np.float32(scale))

    for n_q, n_k, dim, scale in [(7, 5, 4, 0.5), (1, 1, 1, 1.0), (63, 9, 5, 0.37), (65, 200, 8, 1.25)]:
        title = f"q of shape ({n_q}, {dim}), k of shape ({n_k}, {dim}), scale {scale}"
        yield case(title, normal(rng, n_q, dim), normal(rng, n_k, dim), scale)
    for title, lift in [
        ("huge scores", 30),
        ("very negative scores", -30),
        ("rising scores", 5 * np.arange(9)),
        ("one score far above the rest", 400 * (np.arange(9) == 3)),
        ("scores of -1.8e19", -(VAST**2) / 8),
    ]:
        q, k = normal(rng, 6, 4), normal(rng, 9, 4)
        q[:, 0], k[:, 0] = 16, lift  # adds 8 * lift to each score
        yield case(title, q, k, 0.5)
