"""The course as a whole: every exercise is complete, every starter fails, and every solution passes."""

import re

import pytest

from attn_numba import toolchain
from attn_numba.course import EXERCISES
from attn_numba.course.exercises import LESSONS
from attn_numba.course.workspace.starters import starter_text
from attn_numba.kernels import numba_internals
from attn_numba.sim.device import Simulator
from tests.course.climbing import LINE
from tests.course.rewriting import rows_for
from tests.course.workshops import CHECKOUT, solution


def test_every_lesson_has_three_exercises_and_one_in_python():
    assert [lesson.name for lesson in LESSONS] == sorted(path.stem for path in CHECKOUT.glob("lessons/*.ipynb"))
    for lesson in LESSONS:
        assert len(lesson.exercises) >= 3, lesson.name
        assert {"drill", "bug-hunt"} < {exercise.kind for exercise in lesson.exercises}, lesson.name
        assert ".py" in {exercise.suffix for exercise in lesson.exercises}, lesson.name
    assert [one.kind for one in EXERCISES.values() if one.is_attention][-1] == "capstone"


@pytest.mark.parametrize("name", EXERCISES)
def test_an_exercise_has_a_statement_its_length_and_three_hints(name):
    exercise = EXERCISES[name]
    starter = starter_text(CHECKOUT, exercise)
    assert re.match(rf'("""|// ){name}: ', starter)
    assert re.search(rf"About {exercise.lines} lines?( to change)?\. Check it with: attn check {name}\n", starter)
    assert len(set(exercise.hints)) == 3
    assert ("TODO" in starter) == (exercise.kind != "bug-hunt")


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=pytest.mark.slow) for name in LINE] + rows_for(lambda one: one.name not in LINE),
)
def test_the_solution_passes_without_even_advice(simulate, name):
    test_run = simulate(EXERCISES[name], solution(name))
    assert (test_run.findings, test_run.advice) == ([], [])
    assert test_run.cases_passed >= 4


@pytest.mark.slow
@pytest.mark.parametrize("name", rows_for(lambda exercise: exercise.name not in set(LINE) - {"lean_softmax"}))
def test_the_solution_passes_on_another_seed(simulate, name):
    assert simulate(EXERCISES[name], solution(name), seed=1).findings == []


@pytest.mark.slow
@pytest.mark.parametrize("name", rows_for(lambda exercise: exercise.kind != "bug-hunt"))
def test_the_starter_compiles_and_fails(simulate, name):
    test_run = simulate(EXERCISES[name], starter_text(CHECKOUT, EXERCISES[name]))
    is_carried = EXERCISES[name].is_attention or EXERCISES[name].takes_any_step
    reasons = [["wrong-result"], ["no-launch"]] + [["wrong-interface"]] * is_carried
    assert [finding.kind for finding in test_run.findings] in reasons


@pytest.mark.slow
@pytest.mark.numba_cuda
@pytest.mark.parametrize("name", rows_for(lambda one: one.suffix == ".py" and not one.host and one.name not in LINE))
def test_numba_compiles_the_solution_for_the_oldest_gpu_that_it_claims(simulate, monkeypatch, name):
    launched, launch = {}, Simulator.launch

    def recording(self, kernel, grid, block, *args, **options):
        launched[kernel] = args
        launch(self, kernel, grid, block, *args, **options)

    monkeypatch.setattr(Simulator, "launch", recording)
    assert simulate(EXERCISES[name], solution(name)).findings == [] and launched
    capability = max(EXERCISES[name].capability, (7, 5))
    for kernel, args in launched.items():
        ptx = numba_internals.compile_ptx(kernel, args, capability)
        assert not re.search(r"\b(add|sub|mul|div|fma)\S*\.f64", ptx)
        (use,) = toolchain.resources(ptx, capability).values()
        assert use.stack_bytes == 0
