"""The exercises of lesson 17_split_keys."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.random import Generator

from attn_numba.course.authoring import Budget, Case, Lesson, Mistake, kernel_case, normal, running_sum
from attn_numba.course.exercises import split_task
from attn_numba.course.lessons.common import Shift, extreme_scores, row_max

lesson = Lesson("17_split_keys")


def _merged(part_out: np.ndarray, part_lse: np.ndarray, shift: Shift = row_max, divides: bool = True) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        weights = np.exp(part_lse - shift(part_lse))
        out = running_sum(weights[:, None] * part_out.mT) / (running_sum(weights)[:, None] if divides else 1)
    return np.where(np.isfinite(row_max(part_lse)), out, 0)


_MERGE_MISTAKES = [
    Mistake(
        "parts-averaged",
        "Every part was given the same share. A part's weight is exp(its lse - the largest lse).",
        lambda part_out, part_lse: part_out.mean(axis=1),
    ),
    Mistake(
        "not-normalised",
        "The weighted sum was never divided by the sum of the weights.",
        partial(_merged, divides=False),
    ),
    # On very negative numbers the next two give the same result, so the case with huge ones has to come first.
    Mistake(
        "maximum-starts-at-zero",
        "Every weight of a row rounded to 0. The largest lse has to be a real one, so start it at minus infinity.",
        partial(_merged, shift=lambda lse: np.maximum(row_max(lse), 0)),
    ),
    Mistake(
        "maximum-not-subtracted",
        "exp overflowed. Subtract the row's largest lse from each lse first.",
        partial(_merged, shift=np.zeros_like),
    ),
    Mistake(
        "empty-row-nan",
        "All the parts of this row are empty. So its largest lse is minus infinity, and minus infinity less minus "
        "infinity is NaN. Store 0 for such a row, before you work out any weight.",
        lambda part_out, lse: np.where(np.isfinite(row_max(lse)), _merged(part_out, lse), np.nan),
    ),
    Mistake(
        "empty-part-nan",
        "This row begins with an empty part. A running maximum is still minus infinity there, and minus infinity less "
        "minus infinity is NaN. Skip the empty parts, or find the largest lse first.",
        lambda part_out, lse: np.where(np.isfinite(lse[:, :1]), _merged(part_out, lse), np.nan),
    ),
]


@lesson.exercise(
    "drill",
    "Merge the parts by their log-sum-exp",
    lines=12,
    hints=[
        "The merge is a softmax. The parts' lse are its scores, and the parts' outputs are its values.",
        "Walk along the parts twice. The first walk finds the largest lse. The second adds up the weights, and the "
        "weighted outputs. Between the two, deal with the row whose largest lse is still minus infinity.",
        "`if largest == -math.inf:` store 0 and return. Then, for each part, `weight = math.exp(part_lse[row, part] - "
        "largest)`, `acc += weight * part_out[row, part, column]` and `weight_sum += weight`. Store `acc / "
        "weight_sum`.",
    ],
)
def merge_parts(rng: Generator) -> Iterator[Case]:
    def case(title: str, part_lse: np.ndarray, dim: int) -> Case:
        rows, parts = part_lse.shape
        part_out = np.where(np.isfinite(part_lse)[..., None], normal(rng, rows, parts, dim), 0)
        why = "Keep a block for each row. One block that takes them all in turn leaves the rest of the GPU idle."
        return kernel_case(
            f"{title}: part_out of shape {part_out.shape}",
            _merged,
            {"part_out": part_out, "part_lse": part_lse},
            mistakes=_MERGE_MISTAKES,
            budgets=[Budget("storing_blocks", why, at_least=2)] * (rows > 32),
        )

    def emptied(empty: np.ndarray) -> np.ndarray:
        return np.where(empty, -np.inf, normal(rng, *empty.shape))

    yield case("two parts", normal(rng, 3, 2), 8)
    yield case("a single part", normal(rng, 1, 1), 32)
    yield case("many parts", normal(rng, 40, 67), 128)
    for title, part_lse in extreme_scores(rng, 3, 5).items():
        yield case(title.replace("scores", "lse").replace("score", "lse"), part_lse, 32)
    yield case("empty parts at the end", emptied(~np.tri(3, 5, dtype=bool)), 64)
    yield case("empty parts at the start", emptied(np.tri(3, 5, dtype=bool)), 64)
    yield case("a row whose parts are all empty", emptied(~np.tri(3, 5, -1, dtype=bool)), 64)


@lesson.exercise(
    "bug-hunt",
    "A fixed grid, for a cache of any length",
    lines=3,
    hints=[
        "Write down `start` and `end` of all 8 parts for a length of 23. Once you have mended that, do it again for a "
        "length of 9.",
        "Every key has to be in some part. And the merge reads `part_lse` for every part, whether or not it had a key. "
        "What does a new device array hold? And which lse stands for a sum of 0? It is not 0, since exp(0) is 1.",
        "Round up: `keys_per_part = (length + PARTS - 1) // PARTS`. Give the `if` an `else`, which stores `-math.inf`.",
    ],
)
def fixed_grid(rng: Generator) -> Iterator[Case]:
    def formula(scores: np.ndarray, lengths: np.ndarray) -> dict[str, np.ndarray]:
        real = np.where(np.arange(scores.shape[1]) < lengths[:, None], scores, -np.inf)
        return {"lse": row_max(real)[:, 0] + np.log(running_sum(np.exp(real - row_max(real))))}

    dropped = Mistake(
        "tail-dropped",
        "The last keys of a row are in no part.",
        lambda scores, lengths: formula(scores, lengths // 8 * 8),
    )
    why = "Keep a block for each part. One block for each row leaves the rest of the GPU idle."
    for lengths, lift in [([16, 8], 0), ([23], 0), ([9], 0), ([1, 40, 7], -300), ([200], 0)]:
        inputs = {"scores": normal(rng, len(lengths), 208) + lift, "lengths": np.array(lengths, np.int32)}
        inputs["scores"][np.arange(208) >= inputs["lengths"][:, None]] = np.nan
        budgets = [Budget("storing_blocks", why, at_least=4)] * (lengths == [200])
        title = f"lengths {lengths}" + ", very negative scores" * (lift < 0)
        yield kernel_case(title, formula, inputs, mistakes=[dropped] * (min(lengths) > 8), budgets=budgets)


@lesson.exercise(
    "build",
    "Attention with split keys, for decoding",
    lines=40,
    hints=[
        "First work out which keys are the block's: from `start` up to `end`. The part's size limits `end`, and so do "
        "n_k and the mask. The loop over those keys is the online softmax of lesson 3, with warp_dot of lesson 4 for "
        "its score.",
        "For each key, a lane multiplies its own columns of the query and the key. Five rounds of shuffles give every "
        "lane the whole dot product. All the lanes then work out the same weight, and each updates its own `acc`. At "
        "the end the lse is the maximum plus the logarithm of the sum. An empty part must not divide 0 by 0.",
        "`seen = position + 1 + n_k - n_q if causal else n_k`, `keys_per_part = (n_k + parts - 1) // parts`, `start = "
        "part * keys_per_part` and `end = min(start + keys_per_part, seen)`. For `i` in `range(columns)`, the lane's "
        "column is `lane + 32 * i`. Store `acc[i] / row_sum if start < end else float32(0)`, and from lane 0 "
        "`row_max + math.log(row_sum)`.",
    ],
)
def my_decode(rng: Generator) -> Iterator[Case]:
    return split_task.cases(rng)
