"""The exercises of lesson 03_v1_tiled."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.random import Generator

from attn_numba.course.authoring import Budget, Case, Lesson, Mistake, kernel_case, normal, running_sum
from attn_numba.course.lessons.common import Shift, distance_sums, extreme_scores, maximum_mistakes, row_max, softmax
from attn_numba.course.lessons.demands import demanding, no_stored_scores, small_tiles

lesson = Lesson("03_v1_tiled")


@lesson.exercise(
    "drill",
    "Softmax in one pass",
    lines=11,
    hints=[
        "Keep three numbers: the largest score so far, the sum of the weights, and the sum of weight times value.",
        "Both sums are relative to the maximum so far. When it rises, multiply both by exp(old maximum - new maximum).",
        "For each key: `new_max = max(row_max, score)`, `rescale = math.exp(row_max - new_max)`, `weight = "
        "math.exp(score - new_max)`. Each sum becomes `sum * rescale` plus its new term, and `row_max = new_max`.",
    ],
)
def online_average(rng: Generator) -> Iterator[Case]:
    def formula(scores: np.ndarray, v: np.ndarray, shift: Shift = row_max) -> np.ndarray:
        return running_sum(softmax(scores, shift) * v)

    def online(scores: np.ndarray, v: np.ndarray, powers: tuple[int, int]) -> np.ndarray:
        """The weights' sum and the total are each multiplied by their power of `rescale`, which should be 1."""
        top, row_sum, total = scores[:, 0], 0, 0
        for score, value in zip(scores.T, v, strict=True):
            rescale, top = np.exp(top - np.maximum(top, score)), np.maximum(top, score)
            row_sum = row_sum * rescale ** powers[0] + np.exp(score - top)
            total = total * rescale ** powers[1] + np.exp(score - top) * value
        return np.divide(total, row_sum)

    missing = "When the maximum rises, the old terms of {} are not multiplied by exp(old maximum - new maximum)."
    inverted = "The old terms grow when the maximum rises. They should shrink, by exp(old maximum - new maximum)."
    mistakes = [
        Mistake("rescale-missing", missing.format("the two sums"), partial(online, powers=(0, 0))),
        Mistake("rescale-missing", missing.format("the sum of weights"), partial(online, powers=(0, 1))),
        Mistake("rescale-missing", missing.format("the weighted total"), partial(online, powers=(1, 0))),
        Mistake("rescale-inverted", inverted, partial(online, powers=(-1, -1))),
        *maximum_mistakes(formula),
    ]
    ordinary = {f"scores of shape {shape}": normal(rng, *shape) for shape in [(7, 5), (1, 1), (65, 200)]}
    for title, scores in (ordinary | extreme_scores(rng, 5, 9)).items():
        why = "One walk is enough: load each score once, and keep it in a variable."
        budgets = [Budget("global_load_sectors", why, at_most=scores.size * 3 // 2), no_stored_scores()]
        inputs = {"scores": scores, "v": normal(rng, scores.shape[1]) + 2}
        yield kernel_case(title, formula, inputs, mistakes=mistakes, budgets=budgets * (len(scores) > 64))


@lesson.exercise(
    "bug-hunt",
    "A reduction that is right by luck",
    lines=2,
    hints=[
        "Thread 0 reads best[32] in the second round. Who wrote it, and what makes sure that they have?",
        "Each round needs a barrier that every thread reaches. And in a short piece, what do the spare threads bring?",
        "Put `cuda.syncthreads()` in the loop, after the `if` and outside it. Pad with `float32(-math.inf)`, not 0.",
    ],
)
def block_max(rng: Generator) -> Iterator[Case]:
    def formula(x: np.ndarray, padding: float = -np.inf) -> np.ndarray:
        return np.pad(x, (0, -len(x) % 128), constant_values=padding).reshape(-1, 128).max(axis=1)

    message = "The short piece's maximum is not one of its values. Look at what the spare threads bring."
    mistakes = [Mistake("padded-with-zero", message, partial(formula, padding=0))]
    halve = "Halve the piece in shared memory, with the threads working side by side"
    budgets = [
        Budget("global_load_requests", f"{halve}. Each loads one value.", at_most=3 * 8),
        Budget("shared_load_requests", f"{halve}, and not one of them going through it all.", at_most=3 * 80),
        Budget("atomics", f"{halve}. Atomics on one address take turns.", at_most=3 * 4),
        Budget("barriers", f"{halve}, and a barrier between the rounds.", at_least=3 * 2),
    ]
    for n in [128, 384]:
        yield kernel_case(f"length {n}", formula, {"x": normal(rng, n)}, budgets=budgets * (n == 384))
    for n, lift in [(127, -10), (1, -10), (129, -10), (300, -1e20)]:
        x = (np.abs(normal(rng, n)) + 1) * np.float32(lift)
        yield kernel_case(f"length {n}, all below {lift:g}", formula, {"x": x}, mistakes=mistakes)


@lesson.exercise(
    "build",
    "A shared tile, and barriers",
    lines=9,
    hints=[
        "Loop over `range(0, x.size, TILE)`. Each turn has two halves: fill the tile, and use it.",
        "One barrier goes between filling and using, and another between using and the next filling. Every thread must "
        "reach both, so keep them outside any `if`.",
        "With `count = min(TILE, x.size - start)`: `if tx < count: tile[tx] = x[start + tx]`; barrier; add "
        "`abs(tile[j] - point)` for j in `range(count)`; barrier.",
    ],
)
def tile_sum(rng: Generator) -> Iterator[Case]:
    for n, m in [(64, 64), (64, 128), (128, 63), (63, 65), (1, 1)]:
        yield distance_sums(rng, n, m, tile=64)
    yield demanding(
        distance_sums(rng, 65, 1100, tile=64),
        small_tiles(1024 * 4, "x"),  # a value for each thread of the largest block
        Budget("barriers", "The whole block shares each tile, so its threads have to wait for each other.", at_least=6),
        Budget("shuffles", "Read each value from the tile. A shuffle reaches only one warp.", at_most=0),
    )
