import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from attn_numba import toolchain
from attn_numba.course import EXERCISES, next_lesson
from attn_numba.course.workspace import progress
from attn_numba.course.workspace.fingerprint import fingerprint_of
from attn_numba.device import UnavailableError
from tests.course.workshops import attn_here, solution, write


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


DAMAGE = [b"", b"{", b"[]", b"\xff\xfe\x00", b"[" * 99_999] + [
    b'{"format": 1, "exercises": {"tile_sum": %s}}' % record
    for record in (b"3", b'{"status": "pas", "fingerprint": "0"}', b'{"status": "passed"}', b'{"uses": 1}')
]


@pytest.mark.parametrize("damage", DAMAGE, ids=range(len(DAMAGE)))
def test_a_damaged_file_is_set_aside_and_told_of_until_the_passes_are_back(workshop, damage):
    for name in ("scaled_add", "tile_sum"):
        solve(workshop, name)
    assert progress.damage(workshop) is None
    (workshop / ".attn/progress.json").write_bytes(damage)
    assert progress.states(workshop)["scaled_add"] == "started"
    assert "progress.json is damaged" in progress.damage(workshop)
    solve(workshop, "scaled_add")
    assert progress.states(workshop)["scaled_add"] == "passed"
    assert (workshop / ".attn/progress.damaged").read_bytes() == damage
    assert "progress.damaged" in progress.damage(workshop) and "attn check --all" in progress.damage(workshop)
    solve(workshop, "tile_sum")
    assert progress.damage(workshop) is None


def test_no_damaged_file_is_written_over(workshop):
    solve(workshop, "scaled_add")
    for damage in ("one", "two"):
        (workshop / ".attn/progress.json").write_text(damage)
        assert "was damaged" in progress.update(workshop, "tile_sum", hints=1)
    assert sorted(file.read_text() for file in workshop.glob(".attn/*.damaged")) == ["one", "two"]


def test_damage_is_told_of_wherever_progress_is_shown(workshop, monkeypatch):
    monkeypatch.chdir(workshop)
    (workshop / ".attn").mkdir()
    for command in (["list"], ["list", "--json"], ["submit", "Ada"], ["check", "--device", "cpu"], ["hint"]):
        (workshop / ".attn/progress.json").write_text("{")
        assert "damaged" in attn_here(*command), command


def test_progress_is_kept_on_a_file_system_without_locks(workshop, monkeypatch):
    def no_locks(*_):
        raise NotImplementedError

    monkeypatch.setattr(progress.FileLock, "acquire", no_locks)
    solve(workshop, "scaled_add")
    assert progress.states(workshop)["scaled_add"] == "passed"


def test_a_newer_format_is_not_overwritten(workshop):
    solve(workshop, "scaled_add")
    (workshop / ".attn/progress.json").write_text('{"format": 2}')
    with pytest.raises(UnavailableError, match="newer"):
        solve(workshop, "tile_sum")
    assert (workshop / ".attn/progress.json").read_text() == '{"format": 2}'
