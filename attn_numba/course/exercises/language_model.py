"""The exercises of lesson 18_language_model. None needs PyTorch or Transformers."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
from numpy.random import Generator

from attn_numba.course.authoring import Budget, Case, Lesson, Mistake, host_case, normal
from attn_numba.course.lessons.common import softmax

lesson = Lesson("18_language_model")


@lesson.exercise(
    "drill",
    "From a tokenizer's mask to key ranges",
    lines=6,
    host=True,
    hints=[
        "Take one row at a time. `np.flatnonzero(row)` lists the places of its 1s.",
        "The start is the first of those places, and the end is one past the last. If nothing is missing between them, "
        "how many 1s must there be?",
        "With `real = np.flatnonzero(row)`, the range is `real[0], real[-1] + 1`, unless `real` is empty. The row has "
        "a hole if the end minus the start is not `len(real)`.",
    ],
)
def mask_to_ranges(_: Generator) -> Iterator[Case]:
    def formula(mask: np.ndarray, slip: str = "") -> dict[str, np.ndarray]:
        starts, counts = mask.argmax(axis=1), mask.sum(axis=1)
        ends = np.where(counts > 0, mask.shape[1] - mask[:, ::-1].argmax(axis=1), 0)
        holed = (ends - starts != counts) & (slip != "hole-ignored")
        ends = {"length-for-end": counts, "end-included": ends - 1}.get(slip, ends)
        return {"kv_starts": np.where(holed, -1, starts), "kv_ends": np.where(holed, -1, ends)}

    slips = {
        "length-for-end": "That is the number of real tokens. The end is a place, so the padding before it counts too.",
        "end-included": "That is the place of the last real token. The end is one past it.",
        "hole-ignored": "This row has a 0 between two 1s. A range would let attention see that padding, so give -1.",
    }
    for title, rows in {
        "no padding": ["111"],
        "padding on the left": ["11111", "00111", "00001"],
        "free slots on the right too": ["011100", "111100", "000100", "100000"],
        "a sequence with no real token": ["0110", "0000"],
        "holes": ["0111110", "1101111", "0100010"],
    }.items():
        mask = np.array([list(map(int, row)) for row in rows])
        mistakes = tuple(Mistake(name, message, partial(formula, mask.copy(), name)) for name, message in slips.items())
        yield Case(f"{title}: {', '.join(rows)}", {"mask": mask}, formula(mask), formula(mask), mistakes=mistakes)


@lesson.exercise(
    "bug-hunt",
    "Join a model to its attention",
    lines=3,
    host=True,
    hints=[
        "Read the statement one sentence at a time, and find the line that does what it says.",
        "Which argument is never used? Print `seen` for 1 query and 5 keys. And compare `x.reshape(3, 2)` with `x.T`, "
        "for `x = np.arange(6).reshape(2, 3)`.",
        "Multiply the scores by `scaling`. Query i sees the keys up to `i + n_k - n_q`. Return `out.swapaxes(1, 2)`.",
    ],
)
def model_adapter(rng: Generator) -> Iterator[Case]:
    slips = {
        "axes-not-swapped": "The shape is right, but the rows of different tokens and heads have changed places.",
        "mask-top-left": "The mask takes the queries for those of the first tokens. They are those of the last.",
        "scaling-ignored": "This is the result for a scale of 1 / sqrt(dim), and this model asks for another.",
        "scaling-divides": "The scores were divided by `scaling`. They have to be multiplied by it.",
    }

    def formula(q: np.ndarray, k: np.ndarray, v: np.ndarray, scale: float, made: tuple[str, ...] = ()) -> np.ndarray:
        (batch, heads, n_q, dim), n_k = q.shape, k.shape[2]
        k, v = (np.repeat(one, heads // k.shape[1], axis=1) for one in (k, v))
        scale = 1 / scale if "scaling-divides" in made else scale
        scores = q @ k.swapaxes(2, 3) * (dim**-0.5 if "scaling-ignored" in made else scale)
        seen = np.tri(n_q, n_k, 0 if "mask-top-left" in made else n_k - n_q, dtype=bool)
        out = softmax(np.where(seen, scores, -np.inf)) @ v
        return np.asarray(out.reshape(batch, n_q, heads, dim) if "axes-not-swapped" in made else out.swapaxes(1, 2))

    # Each case brings in one more bug, so one that fails alone names it.
    mistakes = [Mistake(name, message, partial(formula, made=(name,))) for name, message in slips.items()]
    for title, n_q, n_k, scaling in [
        ("a prompt of one token", 1, 1, 0.5),
        ("prefill", 5, 5, 0.5),
        ("decoding", 1, 7, 0.5),
        ("three new tokens after a cache", 3, 7, 0.5),
        ("a model with a scale of its own", 5, 5, 1.0),
    ]:
        query, (key, value) = rng.standard_normal((2, 6, n_q, 4)), rng.standard_normal((2, 2, 3, n_k, 4))
        arguments = {"query": query, "key": key, "value": value, "scaling": scaling}
        title = f"{title}: n_q={n_q}, n_k={n_k}, scaling={scaling}"
        yield host_case(title, arguments, formula(query, key, value, scaling), tolerance=1e-4, mistakes=mistakes)


@lesson.exercise(
    "build",
    "Choose the next token on the GPU",
    lines=12,
    hints=[
        "Lane t looks at the tokens t, t + 32 and so on. Whenever it changes `best`, it changes `best_token` too.",
        "Each round of the butterfly needs two shuffles, one for the value and one for its index. Every lane has to "
        "run both, so they come before the `if`. In a tie, the other lane's index may be the lower one or the higher.",
        "In each round, get `other` and `other_token` with `cuda.shfl_xor_sync(ALL_LANES, ..., distance)`. Take both "
        "if `other > best or (other == best and other_token < best_token)`. At the end, lane 0 stores `best_token`.",
    ],
)
def greedy_token(rng: Generator) -> Iterator[Case]:
    places = list(product((3, 16, 35), (17, 48, 67)))  # in one lane, and in two with either of them first
    ties = normal(rng, len(places), 70)
    np.put_along_axis(ties, np.array(places), 9, axis=1)
    for title, logits in {
        "5 tokens": normal(rng, 3, 5) + 9,
        "one token": normal(rng, 2, 1),
        "the last of 33 is the best": normal(rng, 2, 33) + 20 * np.eye(1, 33, 32, np.float32),
        "every logit is negative": normal(rng, 4, 40) - 50,
        "ties, in which the lowest index has to win, both within a lane and between lanes": ties,
        "1,000 tokens": normal(rng, 3, 1000),
    }.items():
        last = logits.shape[1] - 1 - logits[:, ::-1].argmax(axis=1)
        mistakes = (
            Mistake("last-of-a-tie", "Of equal logits, the lowest index has to win.", last.copy),
            Mistake(
                "maximum-starts-at-zero",
                "No logit here is above 0, so none replaced the starting value. Start at minus infinity.",
                np.maximum(logits, 0).argmax(axis=1).copy,
            ),
        )
        why = "Let neighbouring lanes load neighbouring logits, and keep each in a variable while you need it."
        budgets = (Budget("global_load_sectors", why, at_most=logits.nbytes // 20),) * (logits.shape[1] > 100)
        arguments, best = {"logits": logits, "out": np.full(len(logits), -1, np.int32)}, logits.argmax(axis=1)
        yield Case(title, arguments, best, best, budgets=budgets, mistakes=mistakes)
