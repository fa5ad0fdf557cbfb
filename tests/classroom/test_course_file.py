import pickle
from dataclasses import replace

import numpy as np
import pytest

from attn_numba.classroom.course_file import CourseError, default, leaks, load
from attn_numba.course import EXERCISES
from tests.classroom.example_course import CASES, COURSE, write_course
from tests.course.workshops import CHECKOUT, edited


def loaded(folder, text, encoding="utf-8"):
    (folder / "cours é.toml").write_bytes(text.encode(encoding))
    return load(folder / "cours é.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_the_manuals_example_however_it_is_saved(tmp_path, encoding):
    course = loaded(tmp_path, COURSE.replace("\n", "\r\n").replace("GPU lab", "Café"), encoding)
    assert (course.title, course.seed, course.lessons) == ("Café", 48151623, ("00_start", "01_baseline"))
    worth = [(name, item.points, item.over_budget) for name, item in course.items.items()]
    assert worth == [("scaled_add", 1, 0.5), ("differences", 1, 0.5), ("row_softmax", 3, 0.5)]


def test_a_short_seed_and_a_course_inside_the_clone_are_warned_of(tmp_path):
    course = loaded(tmp_path, COURSE)
    assert ["guessed" in leak for leak in leaks(course)] == [True]
    assert ["clone" in leak for leak in leaks(replace(course, seed=2**59, folder=CHECKOUT / "mine"))] == [True]


def test_what_is_left_out_means_everything(tmp_path):
    assert list(default().items) == list(EXERCISES) and default().total == len(EXERCISES)
    assert loaded(tmp_path, "format = 4\nseed = 5").items == default().items
    assert loaded(tmp_path, 'format = 1\nseed = 5\nlessons = ["00_start"]').total == 3


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 4", "", "format: must be a whole number from 1 to 4, and is missing"),
        ("format = 4", "format = 5", "format: 5 is that of a newer"),
        ("48151623", "0", "seed: must be a whole number above 0"),
        ("48151623", "true", "seed: must be"),
        ('"GPU lab"', "3", "title: must be text"),
        ('"GPU lab"', "GPU lab", "not TOML.*line 2"),
        ("lessons", "lesons", "lesons: there is no such key. Did you mean lessons?"),
        ('"00_start"', '"00_stat"', "lessons: 00_stat: .*Did you mean 00_start?"),
        ('"00_start"', "0", "lessons: must be a list of names"),
        ("scaled_add", "scale_add", "exercises.scale_add: .*Did you mean scaled_add?"),
        ("scaled_add", "tile_sum", "exercises.tile_sum: its lesson, 03_v1_tiled, is not"),
        ("scaled_add", "own", "exercises.own: .*Move this line above"),
        ("scaled_add = 1", "scaled_add = nan", "exercises.scaled_add: must be a number"),
        ("= 3", "= { points = -3 }", "exercises.row_softmax.points: must be a number"),
        ("= 3", "= { point = 3 }", "exercises.row_softmax.point: there is no such key"),
        ("= 3", "= { over_budget = 25 }", "exercises.row_softmax.over_budget: must be a number from 0 to 1,"),
        ("[exercises]", 'own = ["absent.py"]\n[exercises]', "own: absent.py"),
        ("= 1\n", '= "1"\n', "(?s)exercises.scaled_add: .*exercises.differences: "),
        ("[exercises]", 'release = ["tile_sun"]\n[exercises]', "release: tile_sun: .*Did you mean tile_sum?"),
    ],
)
def test_a_mistake_is_named_with_its_key(tmp_path, old, new, message):
    with pytest.raises(CourseError, match=message):
        loaded(tmp_path, edited(COURSE, (old, new)))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("normal(rng, rows", "normal(rgn, rows", "own: extra.py, line 11: NameError"),
        ("def row_totals", "def tile_sum", "the name tile_sum is taken"),
        ("def row_totals", "def notes", "the name notes is taken"),
        ("13_extra", "../extra", "a lesson is named like"),
        ("yield ", "yield 1, ", "must yield cases"),
    ],
)
def test_a_mistake_in_an_own_exercise_is_named(tmp_path, old, new, message):
    with pytest.raises(CourseError, match=message):
        load(write_course(tmp_path, cases=edited(CASES, (old, new))))


def test_an_own_exercise_travels_without_its_file(tmp_path):
    packed = pickle.dumps(load(write_course(tmp_path)))
    (tmp_path / "extra.py").unlink()
    course = pickle.loads(packed)
    assert course.lessons[-1] == "13_extra"
    assert len(list(course.items["row_totals"].exercise.cases(np.random.default_rng(0)))) == 3
