"""The exercises of lesson 11_profiling."""

import math
from collections.abc import Iterator

from numpy.random import Generator

from attn_numba.course.authoring import Budget, Case, Lesson, Mistake, host_case, kernel_case, normal, running_sum
from attn_numba.course.lessons.common import product

lesson = Lesson("11_profiling")


@lesson.exercise(
    "drill",
    "Does the launch fill the card?",
    lines=2,
    host=True,
    hints=[
        "How many blocks can the whole card hold at once?",
        "2.5 waves take as long as 3 would. How much of that time's room is used?",
        "`waves = blocks / (blocks_each * multiprocessors)`, and the share is `waves / math.ceil(waves)`.",
    ],
)
def count_waves(rng: Generator) -> Iterator[Case]:
    def formula(blocks: int, blocks_each: int, multiprocessors: int) -> tuple[float, float]:
        waves = blocks / (blocks_each * multiprocessors)
        return waves, waves / math.ceil(waves)

    mistakes = [
        Mistake(
            "one-block-each",
            "A multiprocessor holds `blocks_each` blocks at once, not one.",
            lambda blocks, blocks_each, multiprocessors: formula(blocks, 1, multiprocessors),
        ),
        Mistake(
            "last-wave-only",
            "That is the share in use during the last wave. Take the average over all of them.",
            lambda *launch: (formula(*launch)[0], formula(*launch)[0] % 1 or 1),
        ),
    ]
    drawn = rng.integers((1, 1, 40), (9000, 9, 149), (6, 3)).tolist()
    for launch in [(132, 1, 132), (128, 3, 58), (133, 1, 132), (384, 2, 132), (528, 2, 132), *drawn]:
        arguments = dict(zip(["blocks", "blocks_each", "multiprocessors"], launch, strict=True))
        title = "{:,} blocks, {} at once on each of {} multiprocessors".format(*launch)
        yield host_case(title, arguments, formula(*launch), mistakes=mistakes)


@lesson.exercise(
    "drill",
    "The best that a kernel could do",
    lines=4,
    host=True,
    hints=[
        "If memory runs flat out, how many operations a second do its bytes feed?",
        "Intensity times bandwidth is one ceiling, and the peak is the other. GB/s times operations a byte gives "
        "GFLOP/s, not TFLOP/s.",
        "With `terabytes = peak_gbps / 1000`, the ridge is `peak_tflops / terabytes`, and the rate is "
        "`min(peak_tflops, intensity * terabytes)`.",
    ],
)
def roofline(rng: Generator) -> Iterator[Case]:
    def formula(flops: float, dram_bytes: float, peak_tflops: float, peak_gbps: float) -> tuple[float, float, float]:
        seconds = max(flops / (peak_tflops * 1e12), dram_bytes / (peak_gbps * 1e9))
        return flops / dram_bytes, peak_tflops * 1e12 / (peak_gbps * 1e9), flops / seconds / 1e12

    mistakes = [
        Mistake("wrong-unit", "A TFLOP is 1,000 GFLOP.", lambda f, b, peak, gbps: formula(f, b, peak, gbps * 1e3)),
        Mistake(
            "ceiling-forgotten",
            "No intensity takes a kernel above the card's peak.",
            lambda flops, dram_bytes, peak, gbps: (
                flops / dram_bytes,
                peak / gbps * 1e3,
                flops / dram_bytes * gbps / 1e3,
            ),
        ),
    ]
    n, dim = 4096, 64
    for title, given in {
        "scaled_add on a million elements": (2e6, 12e6, 67, 3350),
        "unfused attention in float16": (4 * n * n * dim, 8 * n * (dim + n), 989, 3350),
        "fused attention in float16": (4 * n * n * dim, 8 * n * dim, 989, 3350),
        "fused attention at length 128, on a small card": (4 * 128 * 128 * dim, 8 * 128 * dim, 65, 320),
        "a small product, on a card with a low ridge": (60e9, 1e9, 20, 900),
        "a large product, on a card with a high ridge": (400e9, 1e9, 330, 700),
    }.items():
        arguments = dict(zip(["flops", "dram_bytes", "peak_tflops", "peak_gbps"], given, strict=True))
        yield host_case(title, arguments, formula(*given), mistakes=mistakes)


@lesson.exercise(
    "bug-hunt",
    "Let the counters lead",
    lines=6,
    hints=[
        "For each count, ask what the least could be. A row of 256 floats is 32 sectors, and has one result.",
        "How far apart are the elements that lanes 0 and 1 load together? And what is in the loop that a row needs "
        "only once?",
        "Take `d = step * WARP + lane`. In the loop only add `value * value`; call `warp_sum` and store after it.",
    ],
)
def row_energy(rng: Generator) -> Iterator[Case]:
    for rows, dim in [(4, 32), (1, 1), (3, 31), (5, 33), (6, 256)]:
        budgets = [
            Budget("global_load_sectors", "Use all of each sector that is loaded.", at_most=2 * rows * dim // 8),
            Budget("shuffles", "The lanes need to meet only once a row.", at_most=2 * 5 * rows),
            Budget("global_store_sectors", "Only a finished sum needs to be stored.", at_most=2 * rows),
            *(
                Budget(name, "The lanes need to meet only once a row, in `warp_sum`.", at_most=limit * rows)
                for name, limit in [("atomics", 1), ("shared_load_requests", 12)]
            ),
        ]
        title, inputs = f"x of shape ({rows}, {dim})", {"x": normal(rng, rows, dim)}
        yield kernel_case(title, lambda x: running_sum(x * x), inputs, budgets=budgets * (dim == 256))


@lesson.exercise(
    "build",
    "More arithmetic for each load",
    lines=14,
    hints=[
        "Put the loop over the depth outermost. At one depth, the 16 products are outer_product's, of 4 numbers by 4.",
        "At depth d, the thread needs column d of its four rows of a_tile, and row d of its four columns of b_tile. At "
        "the end, test each element's row and column before you store it.",
        "`a_part[i] = a_tile[ty + SIDE * i, d]` and `b_part[i] = b_tile[d, tx + SIDE * i]`; then `sums[i, j] += "
        "a_part[i] * b_part[j]`. That sum belongs at `out[top + ty + SIDE * i, left + tx + SIDE * j]`.",
    ],
)
def register_tile(rng: Generator) -> Iterator[Case]:
    for m, k, n in [(32, 8, 32), (1, 1, 1), (31, 9, 33), (33, 7, 5), (64, 32, 32)]:
        steps = m * n // (16 * 32) * k  # of one warp at one depth
        budgets = [
            Budget("shared_load_requests", "At each depth, 8 loads can feed 16 products.", at_most=12 * steps),
            Budget("global_load_requests", "Take the operands from the tiles.", at_most=2 * steps),
        ]
        inputs = {"a": normal(rng, m, k), "b": normal(rng, k, n)}
        yield kernel_case(f"m = {m}, k = {k}, n = {n}", product, inputs, budgets=budgets * (m == 64))
