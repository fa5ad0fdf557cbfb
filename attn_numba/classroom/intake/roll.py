"""Who handed in what."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Student:
    key: str  # unique in the class whatever the letter case, the same on every run, and safe as a file's name
    name: str
    lms_id: str = ""
    late: bool = False
    files: dict[str, Path] = field(default_factory=dict)  # by exercise; each is a copy, with its neighbours beside it
    held: tuple[str, ...] = ()  # exercises that may be in a file that could not be read or placed: no mark, not a zero


@dataclass(frozen=True, order=True)
class Unplaced:
    """A file that was not graded."""

    path: str  # within what was handed in
    reason: str
    student: str = ""  # a key, if it is known whose it is


@dataclass(frozen=True)
class Intake:
    students: tuple[Student, ...]  # in the order of their keys
    unplaced: tuple[Unplaced, ...] = ()
