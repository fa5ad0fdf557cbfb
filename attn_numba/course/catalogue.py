"""The one table of exercises, in the order of the course."""

import difflib
from pathlib import PurePath

from attn_numba.course import exercise_cases
from attn_numba.course.task import Exercise

_TABLE = [
    ("00_start", "scaled_add.py", "A first kernel, and its launch"),
    ("01_baseline", "row_softmax.py", "Softmax without overflow"),
    ("02_v0_naive", "log_sum_exp.py", "Recompute instead of storing"),
    ("03_v1_tiled", "tile_sum.py", "A shared tile, and barriers"),
    ("04_v2_warp", "warp_dot.py", "A sum by warp shuffles"),
    ("05_v3_tensor_cores", "score_tile.cu", "A product on the tensor cores"),
    ("06_v4_multi_warp", "shared_values.cu", "Four warps share one tile"),
    ("07_v5_large_tiles", "centre_keys.cu", "Dynamic shared memory"),
    ("08_v6_coalesced", "key_norms.cu", "Coalesced loads, and padding"),
]


def _exercise(lesson: str, file_name: str, summary: str) -> Exercise:
    file = PurePath(file_name)
    return Exercise(file.stem, getattr(exercise_cases, file.stem), lesson=lesson, suffix=file.suffix, summary=summary)


EXERCISES = {exercise.name: exercise for exercise in (_exercise(*row) for row in _TABLE)}


def find(name: str) -> Exercise:
    if name in EXERCISES:
        return EXERCISES[name]
    close = difflib.get_close_matches(PurePath(name).stem.lower(), EXERCISES, n=1)
    help_text = f"Did you mean {close[0]}?" if close else f"The exercises are {', '.join(EXERCISES)}."
    raise ValueError(f"There is no exercise called {name!r}. {help_text}")
