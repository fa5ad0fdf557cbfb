"""Other answers to the exercises, made from their solutions. Each exercise has its own in answers/LESSON/NAME.py:

HONEST  right answers that are unlike the solution, and have to pass.
DODGED  answers that go round the lesson, or only wear it as decoration. They have to fail, and are written as WRONG is.
WRONG   each with the name of its mistake or else the kind of its finding, and perhaps words of the message.
BUGS    for a bug hunt: the finding of its starter, and then that of each marked part when all the others are mended.
"""

import re
import textwrap

import pytest

from attn_numba.course import EXERCISES
from attn_numba.course.workspace.starters import blank_out
from tests.course.workshops import edited, marks_for, solution

_PART = re.compile(r"^( *)(?:#|//) BEGIN (?:SOLUTION|FIX).*?END (?:SOLUTION|FIX)\n", re.MULTILINE | re.DOTALL)


def count_parts(name):
    return len(_PART.findall(solution(name)))


def rewritten(name, *parts):
    """The solution with each marked part replaced by one of `parts`, or kept where that is None."""
    assert len(parts) == count_parts(name)
    remaining = iter(parts)

    def replace(match):
        part = next(remaining)
        return match[0] if part is None else textwrap.indent(textwrap.dedent(part).strip("\n") + "\n", match[1])

    return _PART.sub(replace, solution(name))


def parts(*texts, edits=()):
    """An answer: `rewritten`, for the exercise whose file this stands in, and then with any (old, new) replaced."""
    return lambda name: edited(rewritten(name, *texts), *edits)


def edit(old, new):
    """An answer: the solution with a piece of its text replaced."""
    return lambda name: solution(name, (old, new))


def edits(*pairs):
    """An answer: the solution with each (old, new) replaced."""
    return lambda name: solution(name, *pairs)


def with_one_bug(name, number):
    """A bug hunt's solution, with every fix but one."""
    part = list(_PART.finditer(solution(name)))[number]
    return part.string[: part.start()] + blank_out(part[0]) + part.string[part.end() :]


def row(name, *rest):
    """A test's parameters, marked with what the exercise needs."""
    return pytest.param(name, *rest, marks=marks_for(name), id=name)


def rows_for(wanted=lambda exercise: True):
    return [row(name) for name, exercise in EXERCISES.items() if wanted(exercise)]
