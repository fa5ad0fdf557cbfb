"""What an exercise declares is what the checker enforces. These exercises lie outside the catalogue."""

from dataclasses import replace

import numpy as np
import pytest

from attn_numba.course.authoring import Budget, Lesson, Mistake, host_case, kernel_case, normal
from attn_numba.course.checker import Checker
from attn_numba.course.finding import Overspend
from attn_numba.course.task import Task
from attn_numba.course.workspace.starters import blank_out
from tests.course.workshops import edited, line_of, seen

lesson = Lesson("99_own")


@lesson.exercise("build", "Twice x", lines=2, hints=[])
def double(rng):
    for n in (32, 64):
        budgets = [
            Budget("global_load_sectors", "Read x once.", at_most=n // 8),
            Budget("launches", "One is enough.", at_most=1),
            Budget("barriers", "Wait once.", at_least=1),
        ]
        mistakes = [Mistake("broken", "", lambda x: x[99]), Mistake("squared", "That is x * x.", lambda x: x * x)]
        yield kernel_case(f"{n}", lambda x: 2 * x, {"x": normal(rng, n)}, budgets=budgets, mistakes=mistakes)


@lesson.exercise("drill", "The middle, and a verdict", lines=1, hints=[], host=True)
def middle(rng):
    times, mean = [1.0, 2.0, 9.0], Mistake("mean", "That is the mean.", np.mean)

    def review(returned):
        return None if len(times) == 3 else "The list was changed."

    yield host_case("three", {"times": times}, 2.0, mistakes=[mean], review=review)


DOUBLE, MIDDLE = lesson.exercises
ANSWER = """
from numba import cuda

@cuda.jit
def kernel(x, out):
    i = cuda.grid(1)
    value = x[i]
    cuda.syncthreads()
    out[i] = value + value

def double(x, out):
    kernel[1, x.size](x, out)
"""
WASTEFUL = edited(ANSWER, ("value + value", "x[i] + x[i]"))


def test_an_answer_at_its_budget_passes(simulate):
    assert simulate(DOUBLE, ANSWER).findings == []


def test_one_over_budget_gets_its_count_the_budget_and_the_costliest_line(simulate):
    test_run = simulate(DOUBLE, WASTEFUL)
    (finding,) = test_run.findings
    assert (finding.kind, finding.budget) == ("over-budget", Overspend("global_load_sectors", 12, 4))
    assert (finding.line, finding.case, test_run.cases_passed) == (line_of(WASTEFUL, "out[i]"), "32", 2)
    assert finding.message.endswith("is 12, and the budget is 4. Line 9 costs the most: 8. Read x once.")


def test_launches_are_added_up(simulate):
    findings = simulate(DOUBLE, ANSWER + "    kernel[1, x.size](x, out)\n").findings
    assert [one.budget for one in findings] == [Overspend("global_load_sectors", 8, 4), Overspend("launches", 2, 1)]


def test_an_instruction_can_be_required(simulate):
    (finding,) = simulate(DOUBLE, edited(ANSWER, ("cuda.syncthreads()", ""))).findings
    assert finding.budget == Overspend("barriers", 0, 1) and "at least 1" in finding.message


def test_a_wrong_result_in_any_case_comes_before_a_budget(simulate):
    assert seen(simulate(DOUBLE, edited(WASTEFUL, ("1, x.size", "1, 32")))) == "output-partly-written"


@pytest.mark.parametrize(("formula", "name"), [("value * value", "squared"), ("value * value + 1", "wrong-result")])
def test_a_mistake_is_named_only_if_the_numbers_match_it(simulate, formula, name):
    assert seen(simulate(DOUBLE, edited(ANSWER, ("value + value", formula)))) == name


def test_the_seed_draws_the_inputs(simulate):
    wrong = edited(ANSWER, ("value + value", "value"))
    first, again, other = (simulate(DOUBLE, wrong, seed=seed).findings for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.slow
def test_right_but_over_budget_is_an_outcome_of_its_own(tmp_path):
    (tmp_path / "double.py").write_text(WASTEFUL)
    result = Checker("cpu").check_file(DOUBLE, tmp_path / "double.py").to_json()
    assert (result["status"], result["right"]) == ("failed", True), result
    assert result["findings"][0]["budget"] == {"counter": "global_load_sectors", "count": 12, "limit": 4}


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return sum(times) / 3", "That is the mean."),
        ("return 9", "The result is 9, and should be 2"),
        ("return float('nan')", "The result is nan"),
        ("print(2)", "returned None"),
        ("return times", "asks for a number"),
        ("return [1, [2]]", "asks for a number"),
        ("return '2'", "asks for a number"),
        ("return times.pop(1)", "The list was changed."),
        ("return times[3]", "IndexError"),
    ],
)
def test_host_code_that_is_wrong(simulate, body, words):
    (finding,) = simulate(MIDDLE, f"def middle(times):\n    {body}").findings
    assert words in finding.message


@pytest.mark.parametrize("expected", [2, 2.0, True, "memory", (1.5, 0.0), ["a", "bc"], [[1, 2], [3, 4]]], ids=repr)
def test_host_code_may_return_numbers_truth_values_and_words(simulate, expected):
    task = replace(MIDDLE, cases=lambda rng: [host_case("one", {"given": expected}, expected)])
    assert simulate(task, "def middle(given): return given").findings == []
    other = "import numpy as np\ndef middle(given): return np.zeros_like(given)"
    assert seen(simulate(task, other)) == "wrong-result"


def test_a_bug_hunts_starter_does_not_mark_the_place():
    assert blank_out("a\n  # BEGIN FIX\n  # STARTER: wrong\n  right\n  # END FIX\nb") == "a\n  wrong\nb\n"


def both(x):
    return {"twice": 2 * x, "first": x[:1] + 1}


def two_outputs(rng):
    no_one = Mistake("one-forgotten", "The 1 is missing.", lambda x: both(x) | {"first": x[:1]})
    for n in (5, 9):
        yield kernel_case(f"length {n}", both, {"x": normal(rng, n)}, mistakes=[no_one], offset=1.0)


TWO_OUTPUTS = """
from numba import cuda, float32

@cuda.jit
def kernel(x, twice, first, offset):
    i = cuda.threadIdx.x
    twice[i] = x[i] + x[i]
    if i == 0:
        first[0] = x[0] + float32(offset)

def two_outputs(x, twice, first, offset):
    kernel[1, x.size](x, twice, first, offset)
"""


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ("", "", None),
        ("x[i] + x[i]", "x[i]", ("wrong-result", "twice[0] is")),
        (" + float32(offset)", "", ("one-forgotten", "first[0] is")),
        ("i == 0", "i < 0", ("output-never-written", "first was never written")),
        ("first[0] =", "first[0] = x[0] =", ("input-changed", "Only twice and first may be written to")),
    ],
)
def test_a_case_may_have_several_outputs(simulate, old, new, found):
    test_run = simulate(Task("two_outputs", two_outputs), TWO_OUTPUTS.replace(old, new), ".py")
    assert (test_run.findings, test_run.cases_passed) == ([], 2) if found is None else seen(test_run) == found[0]
    assert found is None or found[1] in test_run.findings[0].message
