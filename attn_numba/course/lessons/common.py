"""Formulas and mistakes that the exercises of several lessons share."""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from attn_numba.course.authoring import Budget, Case, Mistake, kernel_case, normal, running_sum

Shift = Callable[[np.ndarray], np.ndarray]  # from rows of scores to what is subtracted from each before exp

VAST = 2.0**32  # its square is exact in any order of operations. It beats -1e9, but -1e30 may stand for minus infinity


def row_max(scores: np.ndarray) -> np.ndarray:
    return scores.max(axis=-1, keepdims=True)


def softmax(scores: np.ndarray, shift: Shift = row_max) -> np.ndarray:
    weights = np.exp(scores - shift(scores))
    return weights / running_sum(weights)[..., None]


def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`a @ b`, added up in order."""
    return running_sum(a[:, None] * b.T)


def maximum_mistakes(formula: Callable[..., np.ndarray]) -> list[Mistake]:
    """The two ways to get softmax's maximum wrong, for a formula that takes the keyword `shift`."""
    # On very negative scores the two give the same result, so the cases with huge scores have to come first.
    not_subtracted = Mistake(
        "maximum-not-subtracted",
        "exp overflowed on these scores. Subtract the row's maximum from each score first.",
        lambda *inputs: formula(*inputs, shift=np.zeros_like),
    )
    from_zero = Mistake(
        "maximum-starts-at-zero",
        "Every weight of a row rounded to 0. The maximum that is subtracted has to be a real score, so it cannot start "
        "at 0, or even at -1e9, which very negative scores never replace. Start it at minus infinity.",
        lambda *inputs: formula(*inputs, shift=lambda scores: np.maximum(row_max(scores), 0)),
    )
    return [from_zero, not_subtracted]


def scale_forgotten(formula: Callable[..., np.ndarray]) -> Mistake:
    return Mistake("scale-forgotten", "This is the result for a scale of 1: `scale` is not being used.", formula)


def on_tensor_cores() -> Budget:
    return Budget("tensor_core_ops", "The product has to be made on the tensor cores.", at_least=1)


def extreme_scores(rng: Generator, rows: int, keys: int) -> dict[str, np.ndarray]:
    return {
        "huge scores": normal(rng, rows, keys) + 300,
        "very negative scores": normal(rng, rows, keys) - 300,
        "scores that rise along each row": normal(rng, rows, keys) + 30 * np.arange(keys, dtype=np.float32),
        "rows far apart from each other": normal(rng, rows, keys) + 200 * np.arange(rows, dtype=np.float32)[:, None],
        "one score of each row far above the rest": normal(rng, rows, keys) + 3000 * np.eye(rows, keys, 1, np.float32),
        "scores of -1.8e19": np.full((rows, keys), -(VAST**2), np.float32),
    }


def distance_sums(rng: Generator, n: int, m: int, tile: int) -> Case:
    """The sum of each of n points' distances to m values, by blocks of 64 points."""

    def formula(points: np.ndarray, x: np.ndarray) -> np.ndarray:
        return running_sum(np.abs(x - points[:, None]))

    dropped = Mistake(
        "tail-dropped",
        "The last, short tile of x was left out.",
        lambda points, x: np.abs(x[: m // tile * tile] - points[:, None]).sum(axis=1),
    )
    least = math.ceil(n / 64) * math.ceil(m / 8) + math.ceil(n / 8)
    once = Budget(
        "global_load_sectors",
        "A block needs to fetch x only once, with neighbouring threads taking neighbouring values. After that, read it "
        "from shared memory, and the thread's point from the variable `point`.",
        at_most=2 * least,
    )
    inputs = {"points": normal(rng, n), "x": normal(rng, m)}
    title = f"{n} in points, {m} in x"
    return kernel_case(title, formula, inputs, mistakes=[dropped] * (m > tile), budgets=[once] * (m > 128))
