import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from attn_numba import toolchain
from attn_numba.course import EXERCISES, next_lesson
from attn_numba.course.workspace import progress
from attn_numba.course.workspace.fingerprint import fingerprint_of
from attn_numba.device import UnavailableError
from tests.course.workshops import solution, write


def solve(root, name):
    progress.record(root, name, "passed", fingerprint_of(write(root, name, solution(name))))


def test_the_life_of_an_exercise(workshop):
    def state():
        return progress.states(workshop)["tile_sum"]

    assert state() == "not-started"
    file = write(workshop, "tile_sum", solution("tile_sum"))
    assert state() == "started"
    solve(workshop, "tile_sum")
    assert state() == "passed"
    write(workshop, "tile_sum", solution("tile_sum", ("\n", " \r\n"), ("    ", "\t")).encode("utf-16"))
    assert state() == "passed"
    write(
        workshop, "tile_sum", solution("tile_sum", ("    cuda.syncthreads()  # every", "cuda.syncthreads()  # every"))
    )
    assert state() == "changed"
    progress.record(workshop, "tile_sum", "failed", fingerprint_of(file))
    assert state() == "started"
    file.unlink()
    assert state() == "missing"


def test_the_next_lesson_is_that_of_the_first_unsolved_exercise(workshop):
    assert next_lesson(workshop) == "00_start"
    for name in [name for name, exercise in EXERCISES.items() if exercise.lesson == "00_start"] + ["tile_sum"]:
        solve(workshop, name)
    assert next_lesson(workshop) == "01_baseline"
    assert progress.next_exercise(workshop, after=EXERCISES["tile_sum"]).lesson > "03"
    for name in EXERCISES:
        solve(workshop, name)
    assert next_lesson(workshop) == max(exercise.lesson for exercise in EXERCISES.values())


def test_cpp_exercises_hold_nobody_up_who_has_no_compiler(workshop, monkeypatch):
    monkeypatch.setattr(toolchain, "can_compile", lambda: False)
    *earlier, last = (name for name, exercise in EXERCISES.items() if exercise.suffix == ".py")
    for name in earlier:
        solve(workshop, name)
    assert progress.next_exercise(workshop).name == last
    solve(workshop, last)
    assert progress.next_exercise(workshop) is None
    assert "need a CUDA C++ compiler" in progress.closing_words(workshop)


def test_checks_side_by_side_lose_no_record(workshop):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: solve(workshop, name), EXERCISES))
    assert set(progress.states(workshop).values()) == {"passed"}


def test_an_interrupted_write_leaves_the_old_records(workshop, monkeypatch):
    def interrupted(descriptor):
        os.ftruncate(descriptor, 1)
        raise KeyboardInterrupt

    solve(workshop, "scaled_add")
    monkeypatch.setattr(os, "fsync", interrupted)
    with pytest.raises(KeyboardInterrupt):
        solve(workshop, "tile_sum")
    assert list(progress.read(workshop)) == ["scaled_add"]


@pytest.mark.parametrize("damage", [b"", b"{", b"[]", b"\xff\xfe\x00", b'{"format": 1, "exercises": {"tile_sum": 3}}'])
def test_a_damaged_file_is_set_aside(workshop, damage):
    solve(workshop, "scaled_add")
    (workshop / ".attn/progress.json").write_bytes(damage)
    assert progress.states(workshop)["scaled_add"] == "started"
    solve(workshop, "scaled_add")
    assert progress.states(workshop)["scaled_add"] == "passed"
    assert (workshop / ".attn/progress.damaged").read_bytes() == damage


def test_a_newer_format_is_not_overwritten(workshop):
    solve(workshop, "scaled_add")
    (workshop / ".attn/progress.json").write_text('{"format": 2}')
    with pytest.raises(UnavailableError, match="newer"):
        solve(workshop, "tile_sum")
    assert (workshop / ".attn/progress.json").read_text() == '{"format": 2}'
