"""Every exercise against its other answers, honest and wrong. rewriting.py says how they are written."""

import math
import runpy
from pathlib import Path

import numpy as np
import pytest

from attn_numba.course import EXERCISES
from attn_numba.course.workspace.starters import starter_text
from tests.course.rewriting import count_parts, row, rows_for, with_one_bug
from tests.course.workshops import CHECKOUT

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # wrong answers overflow

FILES = {path.stem: path for path in Path(__file__).with_name("answers").glob("*/*.py")}
ANSWERS = {name: runpy.run_path(str(FILES[name])) for name in EXERCISES if name in FILES}


def each(kind):
    return [row(name, answer) for name, answers in ANSWERS.items() for answer in answers.get(kind, [])]


def first_finding(findings):
    return findings[0].mistake or findings[0].kind if findings else None


def test_every_exercise_has_a_file_with_something_that_fails():
    assert {name: path.parent.name for name, path in FILES.items()} == {n: e.lesson for n, e in EXERCISES.items()}
    assert [name for name, answers in ANSWERS.items() if not (answers.get("WRONG") or answers.get("BUGS"))] == []


@pytest.mark.slow
def test_every_limit_has_been_tried_against_a_right_but_naive_answer():
    for name, exercise in EXERCISES.items():
        budgets = [budget for case in exercise.cases(np.random.default_rng(0)) for budget in case.budgets]
        failures = [*(wrong[1] for wrong in ANSWERS[name].get("WRONG", [])), *ANSWERS[name].get("BUGS", [])]
        assert "over-budget" in failures or all(budget.at_most == math.inf for budget in budgets), name


@pytest.mark.slow
@pytest.mark.parametrize(("name", "answer"), each("HONEST"))
def test_an_honest_answer_passes(simulate, name, answer):
    assert simulate(EXERCISES[name], answer(name)).findings == []


@pytest.mark.slow
@pytest.mark.parametrize(("name", "wrong"), each("WRONG"))
def test_a_wrong_answer_fails_for_its_own_reason(simulate, name, wrong):
    answer, reason, *words = wrong
    findings = simulate(EXERCISES[name], answer(name)).findings
    assert first_finding(findings) == reason, findings
    assert reason != "over-budget" or {finding.kind for finding in findings} == {reason}
    assert all(any(some in finding.message for finding in findings) for some in words), findings


@pytest.mark.slow
@pytest.mark.parametrize("name", rows_for(lambda exercise: exercise.kind == "bug-hunt"))
def test_a_bug_hunt_fails_until_every_bug_is_mended(simulate, name):
    texts = [starter_text(CHECKOUT, EXERCISES[name]), *(with_one_bug(name, n) for n in range(count_parts(name)))]
    assert tuple(first_finding(simulate(EXERCISES[name], text).findings) for text in texts) == ANSWERS[name]["BUGS"]
