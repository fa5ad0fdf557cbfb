"""Exercises that an instructor declares in a file of their own, outside the package."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from types import ModuleType

from numpy.random import Generator

from attn_numba.course.authoring import Lesson
from attn_numba.course.task import Case, Exercise
from attn_numba.course.workspace.fingerprint import fingerprint


@dataclass(frozen=True)
class OwnCases:
    """An exercise's cases as source text, so that they reach a sandbox or another machine without their file."""

    filename: str
    source: str
    name: str

    def __call__(self, rng: Generator) -> Iterable[Case]:
        return next(one for one in _declared(self.filename, self.source) if one.name == self.name).cases(rng)


def own_exercises(filename: str, source: str) -> list[Exercise]:
    """Runs the source, and returns the exercises of every `Lesson` that it makes."""
    return [replace(one, cases=OwnCases(filename, source, one.name)) for one in _declared(filename, source)]


@cache
def _declared(filename: str, source: str) -> list[Exercise]:
    module = ModuleType(f"own_exercises_{fingerprint(source)}")
    sys.modules[module.__name__] = module  # where dataclasses look for it
    exec(compile(source, filename, "exec"), vars(module))
    return [one for value in vars(module).values() if isinstance(value, Lesson) for one in value.exercises]
