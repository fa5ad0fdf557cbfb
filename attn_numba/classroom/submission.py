"""Packing a student's work: a zip that holds exercises/LESSON/NAME.py or .cu, for each exercise, and its neighbours."""

import re
import time
from pathlib import Path

from attn_numba.classroom import neighbours
from attn_numba.classroom.bundle import write_zip
from attn_numba.course.checker import Checker
from attn_numba.course.workspace import progress
from attn_numba.course.workspace.catalogue import exercises_in


def pack(root: Path, student: str) -> Path:
    """The zip is named after the student, which is how `attn grade` knows them in a folder of zips."""
    name = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", student).strip(". ")
    if not 0 < len(name.encode(errors="replace")) <= 200:
        raise ValueError(f"{student!r} cannot name a file. Give your name, in at most 200 bytes.")
    files = {file.relative_to(root).as_posix(): file.read_bytes() for file in _work(root)}
    write_zip(root / f"{name}.zip", files, time.localtime()[:6])  # by which the later of two is known
    return root / f"{name}.zip"


def unsolved(root: Path) -> dict[str, str]:
    """Why, for each such exercise. Whatever has been edited and not passed since is checked now, on the simulator."""
    exercises, states = exercises_in(root), progress.states(root)
    reasons = {name: state.replace("-", " ") for name, state in states.items() if state != "passed"}
    edited = [exercises[name] for name, state in states.items() if state in ("started", "changed")]
    for result in Checker("cpu", root).check_exercises(edited):
        if result.passed:
            del reasons[result.name]
        elif result.status == "skipped":
            reasons[result.name] = "cannot be checked on this machine"
        else:
            reasons[result.name] = "right, but over its budget" if result.right else "fails its check"
    return reasons


def left_behind(root: Path) -> list[Path]:
    """Source files under exercises/ that no exercise uses, such as a renamed copy."""
    packed = _work(root)
    found = (path.relative_to(root) for path in sorted(root.glob("exercises/**/*")) if path not in packed)
    return [path for path in found if path.suffix in (".py", ".cu") and ".ipynb_checkpoints" not in path.parts]


def _work(root: Path) -> set[Path]:
    answers = (root / one.file for one in exercises_in(root).values())
    return {file.parent / path for file in answers if file.is_file() for path in neighbours.on_disk(file)}
