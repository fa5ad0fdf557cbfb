"""grades.csv: a row a student."""

import csv
import io
from pathlib import Path

from attn_numba.classroom.marks import Gradebook
from attn_numba.classroom.reports import page
from attn_numba.escaping import for_spreadsheet
from attn_numba.system import write_whole
from attn_numba.viz._render.markup import counted

UNGRADED = "ungraded"  # a word, since a spreadsheet takes an empty cell for zero


def write(gradebook: Gradebook, path: Path) -> None:
    unplaced = page.unplaced_by_student(gradebook.intake)
    has_ids = any(student.lms_id for student in gradebook.intake.students)
    exercises = list(gradebook.course.items)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["student", *["lms_id"] * has_ids, "total", *exercises, "late", "notes", "feedback"])
    for row in gradebook.rows:
        student = row.student
        points = [row.total, *(row.marks[name].points for name in exercises)]
        files = len(unplaced[student.key])
        writer.writerow(
            [
                for_spreadsheet(student.name),
                *[student.lms_id] * has_ids,
                *(UNGRADED if value is None else page.number(value) for value in points),
                "late" if student.late else "",
                f"{counted(files, 'file')} not graded" if files else "",
                f"feedback/{student.key}.html",
            ]
        )
    write_whole(path, text.getvalue().encode())
