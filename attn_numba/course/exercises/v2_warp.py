"""The exercises of lesson 04_v2_warp."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from attn_numba.course.authoring import Budget, Case, Lesson, Mistake, kernel_case, normal, running_sum
from attn_numba.course.lessons.demands import no_shared_memory, through_registers

lesson = Lesson("04_v2_warp")


@lesson.exercise(
    "drill",
    "Shuffles among eight lanes",
    lines=2,
    hints=[
        "The lesson's `warp_max` does this for 32 lanes. Which of its rounds cross from one group of eight to another?",
        "The lanes of a group differ only in the lowest three bits of their numbers. A round flips one bit.",
        "For each distance in (4, 2, 1): `value = max(value, cuda.shfl_xor_sync(ALL_LANES, value, distance))`.",
    ],
)
def group_max(rng: Generator) -> Iterator[Case]:
    def formula(x: np.ndarray, lanes: int = 8) -> np.ndarray:
        return x.reshape(-1, lanes).max(axis=1).repeat(lanes).reshape(x.shape)

    mixed = "Rows are mixed: a distance of 8 or more reaches into another row."
    mistakes = [
        Mistake("groups-mixed", mixed, lambda x: formula(x, 32)),
        Mistake("groups-mixed", mixed, lambda x: formula(x, 16)),
        Mistake(
            "round-missing", "Each lane has heard from only four. Eight take three rounds.", lambda x: formula(x, 4)
        ),
    ]
    loads = Budget("global_load_sectors", "Each lane needs a single load, of its own element.", at_most=24)
    by_shuffles = [*through_registers(16 * 8), no_shared_memory(), loads]
    for rows in [8, 1, 7, 9, 16]:
        inputs, budgets = {"x": normal(rng, rows, 8) - 3}, by_shuffles * (rows == 16)
        yield kernel_case(f"{rows} rows", formula, inputs, mistakes=mistakes, budgets=budgets)


@lesson.exercise(
    "bug-hunt",
    "Where float16 runs out",
    lines=6,
    hints=[
        "Compare the first wrong element with its neighbour. Then remember the lesson's sum of 4,096 ones.",
        "The first number of a pair is the low one. And `totals` is float16, however it is added to.",
        "Keep two float32 sums. For each row load `pair = pairs[row, i]`, and add `ptx.half2_low(pair)` to the first "
        "and `ptx.half2_high(pair)` to the second.",
    ],
)
def pair_sums(rng: Generator) -> Iterator[Case]:
    mistakes = [
        Mistake(
            "halves-swapped",
            "Neighbouring columns have changed places. The first number of a pair is in its low half.",
            lambda x: x.sum(axis=0).reshape(-1, 2)[:, ::-1].ravel(),
        ),
        Mistake(
            "float16-sum",
            "This is the sum as float16 makes it, with three digits and nothing above 65,504. Add in float32.",
            lambda x: running_sum(x.T.astype(np.float16)),
        ),
    ]
    why = "Fetch two columns with each 32-bit load, and keep all 32 lanes of a warp: then it gets 128 bytes at a time."
    in_pairs = Budget("bytes_per_load", why, at_least=128)
    for title, x in {
        "3 rows of 4 small integers": rng.permutation(4) * 10 + rng.integers(1, 4, (3, 4)),
        "1 row of 2": normal(rng, 1, 2),
        "a row of 2,048, and then 40 rows of 1": np.vstack([np.full((1, 2), 2048), np.ones((40, 2))]),
        "30 rows of 6 values near 4,000": 4000 + 100 * normal(rng, 30, 6),
        "50 rows of 66": normal(rng, 50, 66),
        "9 rows of 128": normal(rng, 9, 128),
    }.items():
        inputs, budgets = {"x": x.astype(np.float16)}, [in_pairs] * (x.shape[1] == 128)
        yield kernel_case(title, lambda x: running_sum(x.T), inputs, mistakes=mistakes, budgets=budgets)


@lesson.exercise(
    "build",
    "A sum by warp shuffles",
    lines=9,
    hints=[
        "Two steps: each lane adds up some of the products alone, and then the warp adds up the 32 partial sums.",
        "Lane l takes columns l, l + 32, l + 64 and so on, so that neighbours load neighbours. Call `warp_sum` after "
        "that loop, where all the lanes are together again.",
        "`warp_sum` adds `cuda.shfl_xor_sync(ALL_LANES, value, distance)` to value for 16, 8, 4, 2 and 1. The kernel "
        "loops over `range(lane, dim, WARP)`, and only lane 0 writes the result.",
    ],
)
def warp_dot(rng: Generator) -> Iterator[Case]:
    mistakes = [
        Mistake(
            "round-missing",
            "Only 16 lanes' sums are in the result. A warp takes five rounds: 16, 8, 4, 2 and 1.",
            lambda a, b: (a * b)[:, np.arange(a.shape[1]) % 32 < 16].sum(axis=1),
        ),
        Mistake(
            "tail-dropped",
            "Only the first 32 columns are in the result. A lane may have several products.",
            lambda a, b: (a * b)[:, :32].sum(axis=1),
        ),
    ]
    for rows, dim in [(4, 32), (8, 64), (3, 31), (5, 33), (1, 1), (10, 100)]:
        why = "Share out a row so that neighbouring lanes load neighbouring elements."
        loads = Budget("global_load_sectors", why, at_most=3 * (2 * rows * dim // 8))
        yield kernel_case(
            f"a and b of shape ({rows}, {dim})",
            lambda a, b: running_sum(a * b),
            {"a": normal(rng, rows, dim), "b": normal(rng, rows, dim)},
            mistakes=mistakes,
            budgets=[*through_registers(rows), no_shared_memory(), loads] * (dim == 100),
        )
