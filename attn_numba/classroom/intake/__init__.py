"""Finds each student's files in a folder, a Canvas zip or a Moodle zip."""

from attn_numba.classroom.intake.roll import Intake, Student, Unplaced

__all__ = ["Intake", "Student", "Unplaced"]
