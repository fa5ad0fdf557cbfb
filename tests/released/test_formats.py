"""A real file of each stored format, as the release wrote it, opens whole."""

import json
import shutil

import numpy as np
import pytest

from attn_numba.bench import files, profile, tables
from attn_numba.bench.profile import report
from attn_numba.classroom import course_file
from attn_numba.classroom.intake import Student
from attn_numba.classroom.store import Store
from attn_numba.course.workspace import catalogue, progress, starters
from tests.released.files import RELEASED


def each(folder):
    return pytest.mark.parametrize("path", sorted((RELEASED / folder).iterdir()), ids=lambda path: path.stem)


def stored(path):
    return json.loads(path.read_bytes())


def assert_holds(now, then):
    """Everything that was stored is there. A later release may have added to it."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == then


def test_progress(copy):
    (copy / ".attn").mkdir()
    shutil.copy(RELEASED / "progress.json", copy / ".attn")
    shutil.copy(copy / "solutions/00_start/scaled_add.py", copy / "exercises/00_start")
    assert progress.states(copy)["scaled_add"] == "passed"
    assert [progress.hints_seen(copy, name) for name in ("scaled_add", "differences", "tile_sum")] == [0, 2, 1]
    progress.update(copy, "warp_dot", hints=1)
    assert_holds(progress.read(copy), stored(RELEASED / "progress.json")["exercises"])


@each("benchmarks")
def test_a_benchmark(path):
    run = files.load(path)
    assert_holds(json.loads(run.to_json()), stored(path))
    assert len(tables.render(run).renderables) > 3


@each("profiles")
def test_a_profile(path):
    opened = profile.Profile.from_json(path.read_bytes())
    assert_holds(json.loads(report.to_json(opened)), stored(path))
    assert opened.versions[0].name in report.markdown(opened)


def test_a_course_file():
    course = course_file.load(RELEASED / "course/gpu-lab.toml")
    assert (course.title, course.seed, course.lessons) == ("GPU lab", 48151623, ("00_start", "01_baseline", "13_extra"))
    assert {name: (item.points, item.over_budget) for name, item in course.items.items()} == {
        "scaled_add": (1, 0.5),
        "differences": (1, 0.5),
        "row_softmax": (3, 0.5),
        "row_totals": (4, 0.25),
    }


def test_a_bundle(copy):
    shutil.copy(RELEASED / "bundle.json", copy)
    exercises = catalogue.exercises_in(copy)
    handed_out = {name: starters.handed_out(copy, exercise) for name, exercise in exercises.items()}
    assert list(handed_out.items()) == list(stored(RELEASED / "bundle.json")["starters"].items())
    titles = [case.title for case in exercises["row_totals"].cases(np.random.default_rng(0))]
    assert titles == ["8 by 5", "1 by 3", "129 by 7"]


@each("marks")
def test_a_mark(tmp_path, monkeypatch, path):
    """Another checker grades the work again. Until it has, the file has to read as what it was."""
    (tmp_path / "ada").mkdir()
    shutil.copy(path, tmp_path / "ada/row_totals.json")
    monkeypatch.setattr(Store, "_fingerprint", lambda *_: stored(path)["of"])
    store = Store(tmp_path, course_file.load(RELEASED / "course/gpu-lab.toml"))
    mark = store.get(Student("ada", "Ada"), "row_totals")
    assert_holds(json.loads(json.dumps(mark.to_json())), stored(path)["mark"])
