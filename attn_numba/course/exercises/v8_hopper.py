"""The exercises of lesson 10_v8_hopper."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from attn_numba.course.authoring import Budget, Case, Lesson, Mistake, host_case, kernel_case, normal
from attn_numba.course.lessons.common import distance_sums
from attn_numba.course.lessons.demands import demanding, small_tiles

lesson = Lesson("10_v8_hopper")


def _handed_over(x_bytes: int, tiles: int, blocks: int) -> list[Budget]:
    """All of x goes from a producer to the consumers of each block, a tile at a time and by mbarriers alone."""
    through = "The producer has to put x into shared memory, and the consumers to take it from there."
    only = "After the one that sets up the mbarriers, use no barrier that stops the whole block."
    return [
        Budget("handed_over_bytes", through, at_least=blocks * x_bytes),
        Budget("mbarrier_waits", "Let the consumers wait for each hand-over at `full`.", at_least=blocks * tiles),
        Budget("block_barriers", only, at_most=blocks * 4 * 3),  # of 3 warps: a few, but not one for each tile
    ]


@lesson.exercise(
    "drill",
    "Who waits for what",
    lines=2,
    host=True,
    hints=[
        "Write out tiles 0 to 7 for three stages: which stage does each use, and on which lap of the ring?",
        "On lap n, the consumers need phase n of `full` to have ended, and the producer phase n - 1 of `free`.",
        "With `lap, stage = divmod(tile, stages)`, the parities are `(lap - 1) % 2` and `lap % 2`.",
    ],
)
def ring_schedule(rng: Generator) -> Iterator[Case]:
    mistakes = [
        Mistake(
            "same-parity",
            "The producer would wait for this lap's readers, who wait for it: a deadlock. It needs the lap before.",
            lambda tile, stages: (tile % stages, tile // stages % 2, tile // stages % 2),
        ),
        Mistake(
            "parity-of-tile",
            "A stage's barriers move on once a lap, not once a tile.",
            lambda tile, stages: (tile % stages, (tile + 1) % 2, tile % 2),
        ),
    ]
    drawn = [(int(rng.integers(8, 99)), stages) for stages in (2, 3, 4, 5) * 2]
    for tile, stages in [(0, 3), (1, 3), (3, 3), (5, 3), (6, 3), (1, 1), (7, 2), *drawn]:
        expected = (tile % stages, 1 - tile // stages % 2, tile // stages % 2)
        yield host_case(
            f"tile {tile}, stages = {stages}", {"tile": tile, "stages": stages}, expected, mistakes=mistakes
        )


@lesson.exercise(
    "bug-hunt",
    "Counts, parities and an early release",
    lines=4,
    capability=(9, 0),
    hints=[
        "For each barrier, say who arrives and who waits. Then follow the consumers through rows 0 and 1.",
        "How many threads arrive at `full`? Which phase of it ends with row 1? What does an arrival at `free` say?",
        "`full` counts PRODUCERS. The consumers wait for parity `row % 2`, and arrive only after reading the box.",
    ],
)
def mailbox(rng: Generator) -> Iterator[Case]:
    for rows in [1, 2, 3, 8]:
        x = normal(rng, rows, 64)
        once = Budget("global_load_bytes", "Only the producer needs to read x.", at_most=x.nbytes * 3 // 2)
        budgets = [*_handed_over(x.nbytes, rows, blocks=1), once, small_tiles(1024, "the rows")]
        yield kernel_case(f"x of shape ({rows}, 64)", np.fliplr, {"x": x}, budgets=budgets * (rows == 8))


@lesson.exercise(
    "build",
    "A producer and its consumers",
    lines=16,
    capability=(9, 0),
    hints=[
        "Both sides loop over the same tiles, and do three things for each: wait, work, arrive.",
        "The stages and parities are ring_schedule's. The producer waits on `empty` and arrives at `full`, and the "
        "consumers do the opposite. A lane with nothing to copy must still arrive.",
        "Producer: wait on `barrier(empty, stage)` for `(lap + 1) % 2`, copy if `t * TILE + lane < x.size`, arrive. "
        "Consumer: wait on `barrier(full, stage)` for `lap % 2`, add up `min(TILE, length - t * TILE)` values, arrive.",
    ],
)
def tile_ring(rng: Generator) -> Iterator[Case]:
    for n, m in [(64, 32), (64, 96), (64, 128), (63, 31), (1, 1), (65, 97)]:  # a lap of the ring is 96
        yield distance_sums(rng, n, m, tile=32)
    ahead = (
        "The producer has to be able to fill one stage while the consumers read another. Go round the ring, and let it "
        "wait only for the stage that it is about to fill."
    )
    yield demanding(
        distance_sums(rng, 70, 330, tile=32),
        *_handed_over(330 * 4, tiles=5, blocks=2),
        Budget("overlapped_shared_stores", ahead, at_least=10),  # about half of them
        small_tiles(1280, "x"),
    )
