"""The exercises, their checker and the learner's progress."""

from attn_numba.course.checker import Checker
from attn_numba.course.exercises import attention_task  # an instructor's file may import it from here
from attn_numba.course.result import Result
from attn_numba.course.workspace.catalogue import EXERCISES, find
from attn_numba.course.workspace.progress import next_lesson
from attn_numba.workshop import find_root

__all__ = ["EXERCISES", "check", "next_lesson"]


def check(name: str, *, solution: bool = False, device: str = "auto") -> Result:
    """`attn check NAME` for a notebook, where the result shows itself as the verdict."""
    exercise = find(name)
    checker = Checker(device, find_root())
    return checker.check_solution(exercise) if solution else checker.check_exercise(exercise)
