"""The marks made so far, a file each, so that a run can be stopped anywhere and only changed work is graded again."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from attn_numba.classroom import neighbours
from attn_numba.classroom.course_file import Course
from attn_numba.classroom.intake import Student
from attn_numba.classroom.marker import points
from attn_numba.classroom.marks import Mark
from attn_numba.system import write_whole
from attn_numba.workshop import PACKAGE

FORMAT = 1


@dataclass(frozen=True)
class Store:
    folder: Path
    course: Course

    def get(self, student: Student, name: str) -> Mark | None:
        """None unless it was made from this very work. Its points follow the course as it is now."""
        try:
            entry = json.loads(self._path(student, name).read_bytes())
            if entry["format"] != FORMAT or entry["of"] != self._fingerprint(student, name):
                return None
            mark = Mark.from_json(entry["mark"])
        except (OSError, ValueError, KeyError, TypeError):
            return None
        return replace(mark, points=points(self.course.items[name], mark.status))

    def put(self, student: Student, name: str, mark: Mark) -> None:
        entry = {"format": FORMAT, "of": self._fingerprint(student, name), "mark": mark.to_json()}
        write_whole(self._path(student, name), json.dumps(entry).encode())

    def _path(self, student: Student, name: str) -> Path:
        return self.folder / student.key / f"{name}.json"

    def _fingerprint(self, student: Student, name: str) -> str:
        item = self.course.items[name]
        task = (repr(item.exercise.cases) if item.own else name, item.exercise.time_limit, self.course.seed)
        work = (item.starter, neighbours.on_disk(student.files[name]))
        return hashlib.sha256(ascii((_checker_version(), task, work)).encode()).hexdigest()


@cache
def _checker_version() -> str:
    """Of the whole package: an answer may import any of it, so any of it may decide a mark."""
    files = sorted(file for file in PACKAGE.rglob("*") if file.suffix in (".py", ".cu", ".cuh", ".json"))
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()
