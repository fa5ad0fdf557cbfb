"""Grading a class: students side by side, each mark stored as soon as it is made."""

import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from pathlib import Path

from attn_numba.classroom.intake import Intake, Student
from attn_numba.classroom.marker import MISSING, Marker, ungraded
from attn_numba.classroom.marks import Gradebook, Mark, StudentRow
from attn_numba.classroom.sandbox.isolation import why_no_bubblewrap
from attn_numba.classroom.store import Store
from attn_numba.system import usable_cores

_ISOLATION = {
    "bubblewrap": "under bubblewrap, with no network and no view of other work, the course file or the solutions",
    "process": "in a process with limits but WITHOUT bubblewrap, so with the grader's access to files and network",
}


@dataclass(frozen=True)
class Grader:
    """It can be pickled, and then grades on any machine that sees `out` and the students' files."""

    marker: Marker
    out: Path
    gpu: bool = False  # whether right answers are timed as well

    def __call__(self, student: Student, cancel: threading.Event | None = None) -> None:
        cancel = cancel or threading.Event()
        for name, mark in self.marker.marks(self._unmarked(student), cancel):
            self._store.put(student, name, mark)
        for name, mark in self._untimed(student).items():
            self._store.put(student, name, replace(mark, timing=self.marker.time(name, student.files[name], cancel)))

    def set_damaged_marks_aside(self) -> list[Path]:
        return self._store.set_damaged_aside()

    def pending(self, intake: Intake) -> list[Student]:
        return [student for student in intake.students if self._unmarked(student) or self._untimed(student)]

    def grade(self, students: Sequence[Student], jobs: int | None = None) -> Generator[Student, None, None]:
        """On this machine. Yields each student when done. Leaving early, as Ctrl-C does, ends the rest."""
        cancel, pool = threading.Event(), ThreadPoolExecutor(jobs or usable_cores())
        try:
            futures = {pool.submit(self, student, cancel): student for student in students}
            for future in as_completed(futures):
                future.result()
                yield futures[future]
        finally:
            cancel.set()
            pool.shutdown(cancel_futures=True)

    def give_up(self, student: Student, reason: str) -> None:
        """Say why whatever this student still lacks has no mark."""
        for name in self._unmarked(student):
            self._store.put(student, name, ungraded(self.marker.course.items[name], reason))

    def gradebook(self, intake: Intake) -> Gradebook:
        course, rows = self.marker.course, _Rows(self, intake.students)
        isolations, times = set(), []
        for row in rows:
            for name, mark in row.marks.items():
                isolations.add(mark.isolation)
                if course.items[name].exercise.kind == "capstone" and mark.timing and mark.timing.ms is not None:
                    times.append((row.student, mark.timing))
        return Gradebook(course, intake, rows, _describe(isolations), sorted(times, key=lambda one: one[1].ms or 0))

    def row(self, student: Student) -> StudentRow:
        return StudentRow(student, {name: self._mark(student, name) for name in self.marker.course.items})

    def _mark(self, student: Student, name: str) -> Mark:
        item = self.marker.course.items[name]
        if name in student.files:
            mark = self._store.get(student, name) or ungraded(item, "The grader did not get to this file.")
            return mark if self.gpu else replace(mark, timing=None)
        if name in student.held:
            return ungraded(item, "It may be in a file that could not be read or placed.")
        return MISSING

    def _unmarked(self, student: Student) -> dict[str, Path]:
        return {name: file for name, file in student.files.items() if self._mark(student, name).status == "ungraded"}

    def _untimed(self, student: Student) -> dict[str, Mark]:
        """Only what the simulator found safe goes near the GPU."""
        items = self.marker.course.items
        marks = {
            name: self._mark(student, name) for name in student.files if self.gpu and not items[name].exercise.host
        }
        right = {name: mark for name, mark in marks.items() if mark.status in ("passed", "over-budget")}
        return {name: mark for name, mark in right.items() if mark.timing is None or mark.timing.ms is None}

    @property
    def _store(self) -> Store:
        return Store(self.out / ".marks", self.marker.course)


@dataclass(frozen=True)
class _Rows:
    grader: Grader
    students: Sequence[Student]

    def __iter__(self) -> Iterator[StudentRow]:
        return map(self.grader.row, self.students)


def _describe(isolations: set[str]) -> str:
    used = [words for name, words in _ISOLATION.items() if name in isolations]
    sentence = f"Each file ran {', or else '.join(used)}." if used else "No file was run."
    reason = why_no_bubblewrap() if "process" in isolations else None
    return f"{sentence} On this machine, {reason}." if reason else sentence
