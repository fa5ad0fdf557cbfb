"""grades.csv: a row a student."""

import csv
from pathlib import Path

from attn_numba.classroom.marks import Gradebook
from attn_numba.classroom.reports import page
from attn_numba.viz.markup import counted

UNGRADED = "ungraded"  # a word, since a spreadsheet takes an empty cell for zero


def write(gradebook: Gradebook, path: Path) -> None:
    unplaced = page.unplaced_by_student(gradebook.intake)
    has_ids = any(student.lms_id for student in gradebook.intake.students)
    exercises = list(gradebook.course.items)
    with page.replacing(path) as file:
        writer = csv.writer(file)
        writer.writerow(["student", *["lms_id"] * has_ids, "total", *exercises, "late", "notes", "feedback"])
        for row in gradebook.rows:
            student = row.student
            points = [row.total, *(row.marks[name].points for name in exercises)]
            files = len(unplaced[student.key])
            writer.writerow(
                [
                    _as_text(student.name),
                    *[student.lms_id] * has_ids,
                    *(UNGRADED if value is None else page.number(value) for value in points),
                    "late" if student.late else "",
                    f"{counted(files, 'file')} not graded" if files else "",
                    f"feedback/{student.key}.html",
                ]
            )


def _as_text(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, and in some languages starts a cell at each semicolon."""
    pieces = page.printable(" ".join(text.split())).split(";")
    return ";".join(f"'{piece}" if piece.lstrip(' "').startswith(("=", "+", "-", "@")) else piece for piece in pieces)
