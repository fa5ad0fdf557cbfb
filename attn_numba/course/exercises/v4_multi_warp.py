"""The exercises of lesson 06_v4_multi_warp."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.random import Generator

from attn_numba.course.authoring import Budget, Case, Launch, Lesson, Mistake, host_case, kernel_case, normal
from attn_numba.course.lessons.common import on_tensor_cores, product
from attn_numba.course.lessons.demands import copied_together, no_scalar_product

lesson = Lesson("06_v4_multi_warp")


@lesson.exercise(
    "drill",
    "Work out a kernel's occupancy",
    lines=7,
    host=True,
    hints=[
        "Count blocks first, and turn them into warps at the very end.",
        "Each limit allows some number of whole blocks: what the multiprocessor has, divided by what a block needs, "
        "rounded down. The smallest of the four decides.",
        "A block needs `warps` places, `warps * WARP * registers` registers and `shared_bytes + RESERVED` bytes. Take "
        "the `min` of the three quotients and MAX_BLOCKS, and multiply by `warps`.",
    ],
)
def resident_warps(rng: Generator) -> Iterator[Case]:
    def formula(warps: int, shared_bytes: int, registers: int, ignoring: str = "", reserved: int = 1024) -> int:
        blocks = {
            "blocks": 32,
            "warps": 64 // warps,
            "registers": 65_536 // (warps * 32 * registers),
            "shared memory": 228 * 1024 // max(1, shared_bytes + reserved),
        }
        return warps * min(count for limit, count in blocks.items() if limit != ignoring)

    mistakes = [
        Mistake(
            "blocks-for-warps", "That is the number of blocks.", lambda warps, *rest: formula(warps, *rest) // warps
        ),
        Mistake("reserve-forgotten", "Each block also takes RESERVED bytes.", partial(formula, reserved=0)),
        *(
            Mistake("limit-forgotten", f"That many would pass the limit on {limit}.", partial(formula, ignoring=limit))
            for limit in ("blocks", "warps", "registers", "shared memory")
        ),
    ]
    chosen = [(4, 23_552, 40), (8, 0, 16), (4, 4096, 128), (1, 0, 32), (1, 12_032, 64), (12, 0, 24), (8, 232_448, 168)]
    drawn = rng.integers((1, 0, 16), (9, 40_000, 100), (12, 3)).tolist()
    for warps, shared_bytes, registers in [*chosen, *drawn]:
        arguments = {"warps": warps, "shared_bytes": shared_bytes, "registers": registers}
        title = f"warps = {warps}, shared_bytes = {shared_bytes:,}, registers = {registers}"
        yield host_case(title, arguments, formula(warps, shared_bytes, registers), mistakes=mistakes)


@lesson.exercise(
    "bug-hunt",
    "From one warp to four",
    lines=3,
    hints=[
        "Look for the number 32, and for the word warp.",
        "Which threads copy tile[32]? And for whom does `cuda.syncwarp()` wait?",
        "The copying loop steps by THREADS, and both barriers are `cuda.syncthreads()`.",
    ],
)
def nearest_value(rng: Generator) -> Iterator[Case]:
    why = "A block's four warps should share one copy of x, and each thread should load its point once."
    budgets = [
        Budget("global_load_bytes", why, at_most=(2 * 200 + 256) * 4 * 3 // 2),
        copied_together(2 * 200 + 256, "x"),
        Budget("storing_threads", "Keep the four warps at work, with a point for each thread.", at_least=256),
    ]
    for n, m in [(128, 128), (128, 256), (1, 1), (127, 129), (129, 127), (256, 200)]:
        yield kernel_case(
            f"{n} in points, {m} in x",
            lambda points, x: np.abs(x - points[:, None]).min(axis=1),
            {"points": normal(rng, n), "x": normal(rng, m)},
            budgets=budgets * (n == 256),
        )


@lesson.exercise(
    "build",
    "Four warps share one tile",
    lines=14,
    suffix=".cu",
    hints=[
        "The outline is tile_sum's: for each tile, copy, barrier, use, barrier. Using it is value_tile's loop.",
        "The 32 rows of v lie end to end, from `v + start * DIM`, so the copy is one flat loop that steps by THREADS. "
        "Only the products go under `if (has_rows)`.",
        "Copy `v_tile[i] = v[start * DIM + i]`. Then, for key = 0 and 16: load p_part from "
        "`p + first_row * n_k + start + key` with stride n_k, and v_part from `v_tile + key * DIM` with stride DIM; "
        "and call `wmma::mma_sync(sum, p_part, v_part, sum)`.",
    ],
)
def shared_values(rng: Generator) -> Iterator[Case]:
    stuck = Mistake(
        "first-tile-again",
        "Every tile holds the first 32 rows of v. The copy has to move on with the loop.",
        lambda p, v: p @ np.tile(v[:32], (len(v) // 32, 1)),
    )
    for n_q, n_k in [(64, 32), (128, 64), (16, 32), (48, 64), (80, 96)]:
        why = "Fetch v once for the whole block, and let the warps read it from v_tile."
        budgets = [
            on_tensor_cores(),
            no_scalar_product(n_q * n_k * 16),
            Budget("shared_bytes_used", why, at_least=2 * 512),  # 16 keys at least, in each block
            Budget("global_load_bytes", why, at_most=n_q * n_k * 2 * 7 // 4),  # p, and v for 3 warps in 4
            copied_together(2 * n_k * 16, "v"),
        ]
        yield kernel_case(
            f"n_q = {n_q}, n_k = {n_k}",
            product,
            {"p": normal(rng, n_q, n_k, dtype=np.float16), "v": normal(rng, n_k, 16, dtype=np.float16)},
            Launch(math.ceil(n_q / 64), 128),
            mistakes=[stuck],
            budgets=budgets * (n_q == 128),
            n_q=n_q,
            n_k=n_k,
        )
