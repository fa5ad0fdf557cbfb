"""The climb in a class: which courses have it, what a bundle holds of it, its marks and its leaderboard."""

import json
import posixpath
import re
import threading
from dataclasses import replace

import pytest

from attn_numba.classroom import course_file, gradescope, reports
from attn_numba.classroom.bundle import bundle_files
from attn_numba.classroom.course_file import CourseError
from attn_numba.classroom.grading import Grader
from attn_numba.classroom.intake import Intake, collect_one
from attn_numba.classroom.marker import Marker, points
from attn_numba.classroom.marks import Mark, Timing
from attn_numba.course import EXERCISES
from attn_numba.course.workspace.starters import starter_text
from tests.classroom.example_course import ANSWER, CASES
from tests.classroom.test_grading import course_of, student
from tests.course.workshops import CHECKOUT, solution
from tests.released.files import released_files

MILESTONES = [one for one in EXERCISES.values() if one.kind == "milestone"]
RELEASED = {path.stem: path.parent.name for path in released_files("solutions/*/*")}


def loaded(folder, version, *lines):
    (folder / "course.toml").write_text("\n".join([f"format = {version}", "seed = 5", *lines]))
    return course_file.load(folder / "course.toml")


def cells(files):
    for path in (path for path in files if path.endswith(".ipynb")):
        yield from ((cell["cell_type"], "".join(cell["source"])) for cell in json.loads(files[path])["cells"])


def test_format_1_means_the_exercises_that_it_meant(tmp_path):
    everything = loaded(tmp_path, 1)
    worth = {name: (item.points, item.over_budget) for name, item in everything.items.items()}
    assert worth == dict.fromkeys(RELEASED, (1, 0.5)) and not list(course_file.gaps(everything))
    for lesson in set(RELEASED.values()):
        chosen = loaded(tmp_path, 1, f'lessons = ["{lesson}"]').items
        assert chosen.keys() == {name for name in RELEASED if RELEASED[name] == lesson}
    for lines in (['lessons = ["09_a_mma"]'], ["[exercises]", "plain_attention = 1"]):
        with pytest.raises(CourseError, match="set `format = 2`"):
            loaded(tmp_path, 1, *lines)


def test_format_2_ends_with_lesson_12_and_leaves_13_to_the_instructor(tmp_path):
    everything = loaded(tmp_path, 2)
    assert everything.total == 81 and everything.lessons[-1] == "12_honest_benchmarks"
    for lines in (['lessons = ["13_backward"]'], ["[exercises]", "my_backward = 1"]):
        with pytest.raises(CourseError, match="set `format = 3`"):
            loaded(tmp_path, 2, *lines)
    (tmp_path / "extra.py").write_text(CASES)
    for version, lessons in [(1, ("13_extra",)), (2, ("13_extra",)), (3, ("13_backward", "13_extra"))]:
        assert loaded(tmp_path, version, 'own = ["extra.py"]', 'lessons = ["13"]').lessons == lessons


def test_format_3_ends_with_lesson_15(tmp_path):
    assert loaded(tmp_path, 3).lessons[-1] == "15_training" and loaded(tmp_path, 4).lessons[-1] == "18_language_model"
    with pytest.raises(CourseError, match="set `format = 4`"):
        loaded(tmp_path, 3, 'lessons = ["16_decoding"]')


def test_a_released_backward_pass_gives_away_its_forward_pass(tmp_path):
    course = loaded(tmp_path, 3, 'release = ["my_backward"]')
    (leak,) = [leak for leak in course_file.leaks(course) if "gives away" in leak]
    assert "quad_attention" in leak and "my_attention" in leak and "tile_softmax" not in leak


def test_an_own_exercise_keeps_a_name_that_we_have_since_taken(tmp_path):
    (tmp_path / "extra.py").write_text(CASES.replace("row_totals", "online_attention"))
    (tmp_path / "solutions/13_extra").mkdir(parents=True)
    (tmp_path / "solutions/13_extra/online_attention.py").write_text(ANSWER)
    course = loaded(tmp_path, 1, 'own = ["extra.py"]', "lessons = []")
    (item,) = course.items.values()
    assert item.own and item.starter and item.over_budget == 0.5
    for name, content in gradescope.autograder_files(course).items():
        if "/" not in name:
            (tmp_path / name).write_bytes(content)
    assert course_file.load(tmp_path / "course.toml").items["online_attention"].own


def test_a_number_stands_for_all_of_a_lessons_parts(tmp_path):
    course = loaded(tmp_path, 2, 'lessons = ["09"]')
    assert course.lessons == ("09_a_mma", "09_b_softmax", "09_v7_registers")
    assert {"mma_scores", "mma_values", "large_tiles", "quad_sums"} <= course.items.keys()
    assert [gap.split()[:4] for gap in course_file.gaps(course)] == [["mma_scores", "grows", "from", "wide_loads,"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("version", "lines"),
    [
        (1, []),
        (1, ['lessons = ["05_v3_tensor_cores", "09_v7_registers", "10_v8_hopper"]']),
        (2, []),
        (2, ['lessons = ["03"]']),
        (3, ['lessons = ["02", "13"]']),
    ],
)
def test_a_bundles_lessons_set_its_exercises_and_no_link_breaks(tmp_path, version, lines):
    course = loaded(tmp_path, version, *lines)
    files = bundle_files(course, "lab")
    code = "\n".join(source for kind, source in cells(files) if kind == "code")
    prose = "\n".join(source for kind, source in cells(files) if kind == "markdown")
    assert set(re.findall(r'\b(?:check|carry|hint)\("(\w+)"', code)) & EXERCISES.keys() == course.items.keys()
    targets = {posixpath.normpath(f"lessons/{one}") for one in re.findall(r"\]\((\.\./[^)#]+|\w+\.ipynb)", prose)}
    assert targets and targets <= files.keys() | set(map(posixpath.dirname, files))


@pytest.mark.slow
def test_no_answer_to_a_milestone_is_anywhere_in_a_bundle():
    """Some lines are common to every kernel, and the lessons teach others. A third of a step's own is too many."""

    def lines(text):
        return {line.partition("#")[0].partition("  //")[0].strip() for line in text.split("\n")}

    files = bundle_files(course_file.default(), "lab")
    texts = {path: content.decode(errors="replace").replace("\\n", "\n") for path, content in files.items()}
    texts |= {f"a cell, {number}": source for number, (_, source) in enumerate(cells(files))}
    found = {path: lines(text) for path, text in texts.items()}
    assert not any("solutions/" in path for path in files)
    for one in MILESTONES:
        given = lines(starter_text(CHECKOUT, one)) | lines(solution(one.after) if one.after else "")
        own = {line for line in lines(solution(one.name)) - given if len(line) > 20 and not line.startswith("//")}
        assert own
        assert [path for path in found if len(own & found[path]) > len(own) / 3] == [], one.name


def test_a_course_may_release_an_answer(tmp_path):
    lines = ['lessons = ["03"]', 'release = ["plain_attention"]']
    course = replace(loaded(tmp_path, 2, *lines), seed=2**59)
    files = bundle_files(course, "lab")
    (path,) = (path for path in files if "solutions/" in path)
    assert path == "solutions/02_v0_naive/plain_attention.py" and b"def attention(" in files[path]
    assert [*course_file.gaps(course), *course_file.leaks(course)] == []
    *_, leak = course_file.leaks(loaded(tmp_path, 2, 'lessons = ["03"]', 'release = ["quad_attention"]'))
    assert leak.endswith("earns points: tiled_attention, online_attention.")


def test_the_step_before_earns_nothing_again(tmp_path):
    for course in (course_file.default(), loaded(tmp_path, 2, "over_budget = 0.5")):
        assert {points(course.items[one.name], "over-budget") for one in MILESTONES if one.after} == {0}
        assert {points(course.items[one.name], "passed") for one in MILESTONES} == {1}
    generous = loaded(tmp_path, 2, "[exercises]", "two_rows = { over_budget = 0.25 }")
    assert points(generous.items["two_rows"], "over-budget") == 0.25


def test_an_answer_counts_before_its_copy_in_the_next_lesson(tmp_path):
    for lesson in ("02_v0_naive", "03_v1_tiled"):
        (folder := tmp_path / "ada/exercises" / lesson).mkdir(parents=True)
        (folder / "plain_attention.py").write_text(lesson)
    (ada,) = collect_one(tmp_path / "ada", course_file.default(), tmp_path / "scratch").students
    assert ada.files["plain_attention"].read_text() == "02_v0_naive"


def test_only_the_furthest_passes_are_predicted_and_never_ranked_with_measured_times(tmp_path, monkeypatch):
    """Each file here holds its status and its time."""
    asked = []

    def marks(self, files, cancel):
        return [(name, Mark(file.read_text().split()[0], None)) for name, file in files.items()]

    def predictions(self, files, cancel):
        asked.extend(files)
        return [
            (name, Timing("predicted", "", float(file.read_text().split()[1]) or None)) for name, file in files.items()
        ]

    def boards(**options):
        grader = Grader(Marker(course), tmp_path / "out", **options)
        list(grader.grade(grader.pending(intake), jobs=1))
        book = grader.gradebook(intake)
        assert [row.total for row in book.rows] == [3, 3]
        return [
            (board.predicted, [(one.key, name, time.ms) for one, name, time in board.standings])
            for board in book.leaderboards
        ]

    monkeypatch.setattr(Marker, "marks", marks)
    monkeypatch.setattr(Marker, "predictions", predictions)
    monkeypatch.setattr(
        Marker, "time", lambda self, name, file, cancel: Timing("G", "", 7 if name == "two_rows" else None)
    )
    course = course_of("plain_attention", "wmma_attention", "two_rows", "wide_loads", "my_attention")
    ada = student(
        tmp_path, "ada", plain_attention="passed 9", two_rows="passed 5", wide_loads="failed 1", my_attention="passed 0"
    )
    bob = student(tmp_path, "bob", wmma_attention="passed 2", wide_loads="passed 3", my_attention="passed 4")
    intake = Intake((ada, bob))
    predicted = [(True, [("bob", "wmma_attention", 2), ("ada", "two_rows", 5)]), (True, [("bob", "my_attention", 4)])]

    assert boards() == [] and asked == []
    assert boards(predict=True) == predicted
    assert boards(predict=True, gpu=True) == [(False, [("ada", "two_rows", 7)])]
    assert boards(predict=True) == predicted
    assert asked == ["two_rows", "my_attention", "wmma_attention", "wide_loads", "my_attention"]


@pytest.mark.slow
def test_a_milestone_is_marked_and_predicted_in_the_sandbox(tmp_path):
    before = solution("plain_attention")
    ada = student(tmp_path, "ada", plain_attention=before, online_attention=before)
    course = course_file.default()
    grader, intake = Grader(Marker(course), tmp_path / "out", predict=True), Intake((ada,))
    grader(ada)
    book = grader.gradebook(intake)
    (row,) = book.rows
    assert (row.total, row.marks["online_attention"].status) == (1, "over-budget")
    reports.write(book, tmp_path / "out")
    report = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "The climb: leaderboard of predicted times" in report and "measured" not in report
    for page in (report, (tmp_path / "out/feedback/ada.html").read_text(encoding="utf-8")):
        assert f"{row.marks['plain_attention'].prediction.ms:.4g} ms" in page and "predicted for the H100" in page


@pytest.mark.slow
def test_a_file_that_cannot_be_predicted_says_why(tmp_path):
    files = student(tmp_path, "ada", two_rows="import os; os._exit(3)", my_attention="1 / 0").files
    made = dict(Marker(course_of(*files)).predictions(files, threading.Event()))
    assert [timing.ms for timing in made.values()] == [None, None]
    assert "status 3" in made["two_rows"].problem and "ZeroDivisionError" in made["my_attention"].problem


@pytest.mark.gpu
@pytest.mark.nvcc
def test_a_gpu_times_the_milestones_of_both_lines(tmp_path):
    ada = student(tmp_path, "ada", **{name: solution(name) for name in ("plain_attention", "wmma_attention")})
    grader = Grader(Marker(course_of(*ada.files)), tmp_path / "out", gpu=True, predict=True)
    grader(ada)
    (board,) = grader.gradebook(Intake((ada,))).leaderboards
    assert all(mark.timing.ms for mark in grader.row(ada).marks.values()) and not board.predicted
