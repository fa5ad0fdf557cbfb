"""The one table of exercises, in the order of the course."""

import difflib
from pathlib import PurePath
from typing import Any

from attn_numba.course import exercise_cases
from attn_numba.course.task import Exercise


def _exercise(lesson: str, file_name: str, summary: str, **needs: Any) -> Exercise:
    file = PurePath(file_name)
    cases = getattr(exercise_cases, file.stem)
    return Exercise(file.stem, cases, lesson=lesson, suffix=file.suffix, summary=summary, **needs)


EXERCISES = {
    exercise.name: exercise
    for exercise in (
        _exercise("00_start", "scaled_add.py", "A first kernel, and its launch"),
        _exercise("01_baseline", "row_softmax.py", "Softmax without overflow"),
        _exercise("02_v0_naive", "log_sum_exp.py", "Recompute instead of storing"),
        _exercise("03_v1_tiled", "tile_sum.py", "A shared tile, and barriers"),
        _exercise("04_v2_warp", "warp_dot.py", "A sum by warp shuffles"),
        _exercise("05_v3_tensor_cores", "score_tile.cu", "A product on the tensor cores"),
        _exercise("06_v4_multi_warp", "shared_values.cu", "Four warps share one tile"),
        _exercise("07_v5_large_tiles", "centre_keys.cu", "Dynamic shared memory"),
        _exercise("08_v6_coalesced", "key_norms.cu", "Coalesced loads, and padding"),
        _exercise("09_v7_registers", "best_score.py", "Row maxima in mma's registers", capability=(8, 0)),
        _exercise("10_v8_hopper", "tile_ring.py", "A producer and its consumers", capability=(9, 0)),
    )
}


def find(name: str) -> Exercise:
    if name in EXERCISES:
        return EXERCISES[name]
    close = difflib.get_close_matches(PurePath(name).stem.lower(), EXERCISES, n=1)
    help_text = f"Did you mean {close[0]}?" if close else f"The exercises are {', '.join(EXERCISES)}."
    raise ValueError(f"There is no exercise called {name!r}. {help_text}")
