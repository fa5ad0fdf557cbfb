"""Writes a gradebook out: grades.csv, a feedback page for each student, and the class report."""

from pathlib import Path

from attn_numba.classroom.marks import Gradebook
from attn_numba.classroom.reports import class_report, feedback, grades


def write(gradebook: Gradebook, out: Path) -> None:
    """The same gradebook gives the same bytes."""
    (out / "feedback").mkdir(parents=True, exist_ok=True)
    grades.write(gradebook, out / "grades.csv")
    feedback.write(gradebook, out / "feedback")
    class_report.write(gradebook, out / "report.html")
