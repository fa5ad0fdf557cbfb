"""The exercises of lesson 08_v6_coalesced."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from attn_numba.course import authoring
from attn_numba.course.authoring import Budget, Case, Launch, Lesson, Mistake, kernel_case, normal, running_sum

lesson = Lesson("08_v6_coalesced")


@lesson.exercise(
    "drill",
    "What one access to shared memory costs",
    lines=4,
    host=True,
    hints=[
        "Which bank holds word 35? And how many words can one bank supply in a wavefront?",
        "Drop the repeated words, since lanes share those. Then the bank with the most words decides.",
        "Make a list of 32 zeros, add 1 at `word % BANKS` for each word in `set(words)`, and return the largest.",
    ],
)
def count_wavefronts(rng: Generator) -> Iterator[Case]:
    def formula(words: list[int]) -> int:
        return int(np.bincount(np.unique(words) % 32).max())

    mistakes = [
        Mistake("conflicts-counted", "That is the conflicts. Count the first wavefront too.", lambda w: formula(w) - 1),
        Mistake(
            "sharing-forgotten",
            "Lanes that want the very same word get it together.",
            lambda words: int(np.bincount(np.remainder(words, 32)).max()),
        ),
        Mistake("banks-counted", "That is the number of banks in use.", lambda w: len(np.unique(np.remainder(w, 32)))),
    ]
    lanes = np.arange(32)
    for title, words in {
        "along a row": lanes,
        "down a column of 32-word rows": 32 * lanes,
        "down a column of 33-word rows": 33 * lanes,
        "down a column of 40-word rows": 40 * lanes,
        "every lane the same word": 0 * lanes + 7,
        "half the lanes word 3, and half word 35": lanes // 16 * 32 + 3,
        "eight lanes, of which four want one bank": np.array([0, 32, 64, 96, 1, 2, 3, 4]),
        "lanes in no order": rng.integers(0, 200, 32),
        **{f"{n} lanes on a few banks, in no order": 8 * rng.integers(0, 24, n) for n in (9, 20, 32)},
    }.items():
        yield authoring.host_case(title, {"words": words.tolist()}, formula(words.tolist()), mistakes=mistakes)


@lesson.exercise(
    "bug-hunt",
    "Right numbers, wrong addresses",
    lines=3,
    hints=[
        "In each access to global memory, find the index that has `lane` in it. Which axis should that be?",
        "A thread need not store the element that it loaded. Let the lanes go along a row of out, which is down a "
        "column of the tile. In how many banks does that column lie?",
        "Store `out[left + i, top + lane] = tile[lane, i]`, with the `if` changed to match, and make WIDTH odd.",
    ],
)
def transpose(rng: Generator) -> Iterator[Case]:
    for rows, columns in [(32, 32), (1, 1), (31, 33), (33, 7), (64, 96)]:
        sectors = rows * columns // 8 * 3 // 2
        budgets = [
            Budget("global_store_sectors", "Let neighbouring lanes store to neighbouring elements.", at_most=sectors),
            Budget("global_load_sectors", "Let neighbouring lanes load neighbouring elements.", at_most=sectors),
            Budget("bank_conflicts", "Spread each column of the tile over the banks.", at_most=rows * columns // 64),
            Budget("shared_load_requests", "Let a warp's lanes read the tile together.", at_most=rows * columns // 16),
            Budget("shared_bytes_used", "Bring the whole tile through shared memory.", at_least=32 * 32 * 4),
        ]
        inputs = {"x": normal(rng, rows, columns)}
        yield kernel_case(f"x of shape ({rows}, {columns})", np.transpose, inputs, budgets=budgets * (rows == 64))


@lesson.exercise(
    "build",
    "Coalesced loads, and padding",
    lines=13,
    suffix=".cu",
    hints=[
        "Get the numbers right first, with PADDING at 0. The check will then tell you what the banks cost.",
        "Count chunks, not keys: the block has `rows * CHUNKS` of them, end to end. Chunk i belongs in row "
        "`i / CHUNKS`. For the padding: eight threads' 16-byte reads should cover all 32 banks.",
        "`tile[i / CHUNKS][i % CHUNKS] = chunks[i]`, for i from threadIdx.x in steps of ROWS; a barrier; then a thread "
        "below `rows` adds up `sum_of_squares(tile[threadIdx.x][chunk])`. One chunk of padding is enough.",
    ],
)
def key_norms(rng: Generator) -> Iterator[Case]:
    spread = "Pad the rows until any eight neighbours start in different banks, and read a whole chunk at a time."
    for n_k in [64, 128, 63, 65, 1, 150]:
        budgets = [
            Budget("global_load_sectors", "Let neighbouring threads load neighbouring chunks.", at_most=n_k * 6),
            Budget("global_load_requests", "Load 16 bytes a thread at a time.", at_most=n_k // 2),
            Budget("bank_conflicts", spread, at_most=n_k // 8),
            Budget("shared_bytes_used", "Copy the keys into the tile, and read them from there.", at_least=n_k * 128),
            Budget("shared_load_requests", "Let all the threads read their own keys together.", at_most=n_k * 2),
            *(Budget(name, "Let one thread sum one key, by itself.", at_most=0) for name in ("shuffles", "atomics")),
        ]
        yield kernel_case(
            f"n_k = {n_k}",
            lambda k: running_sum(k * k),
            {"k": normal(rng, n_k, 64, dtype=np.float16)},
            Launch(math.ceil(n_k / 64), 64),
            budgets=budgets * (n_k == 128),
            n_k=n_k,
        )
