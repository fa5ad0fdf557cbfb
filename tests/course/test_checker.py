from dataclasses import replace

import pytest

from attn_numba.course import EXERCISES, check, checker
from attn_numba.course.checker import Checker
from attn_numba.course.finding import CheckFinding, TestRun
from attn_numba.course.workspace import progress
from tests.course.workshops import SECOND_BARRIER, line_of, solution, write

TILE_SUM = EXERCISES["tile_sum"]


@pytest.fixture
def test_runs(monkeypatch):
    """Stand in for the worker and a GPU. The value is the kind of finding, or None, that each device is to report."""
    kinds = {}

    def run_job(job, cancel):
        return TestRun([CheckFinding(kinds[job.device], str(job.file), 1, "Words.")] if kinds[job.device] else [])

    monkeypatch.setattr(checker, "run_job", run_job)
    monkeypatch.setattr(checker, "_why_no_gpu", lambda: None)
    monkeypatch.setattr(checker, "_gpu_capability", lambda: (8, 6))
    return kinds


def test_a_race_is_shown_with_both_lines_as_a_notebook_would(workshop, monkeypatch):
    text = solution("tile_sum", (SECOND_BARRIER, ""))
    write(workshop, "tile_sum", text)
    monkeypatch.chdir(workshop / "lessons")
    result = check("tile_sum", device="cpu")

    shown = repr(result)
    assert shown.startswith("✗ tile_sum  (simulator)  race\n\n  exercises/03_v1_tiled/tile_sum.py\n")
    for code in ("tile[tx] = x[start + tx]", "total += abs(tile[j] - point)"):
        assert f"{line_of(text, code)} │ {code}" in shown
    assert "by luck" in shown
    assert progress.read(workshop)["tile_sum"]["status"] == "failed"


def test_an_untouched_bug_hunt_is_not_started_and_shows_its_symptom(workshop, test_runs):
    test_runs.update(cpu="race")
    result = Checker("cpu", workshop).check_exercise(replace(TILE_SUM, kind="bug-hunt"))
    assert [finding.kind for finding in result.findings] == ["not-started", "race"]
    assert not (workshop / ".attn").exists()


def test_host_code_is_not_sent_to_a_gpu(workshop, test_runs):
    test_runs.update(cpu=None)
    result = Checker("gpu", workshop).check_solution(replace(TILE_SUM, host=True))
    assert result.passed and "simulator" not in repr(result)


@pytest.mark.parametrize("name", ["scaled_add", "score_tile"])
def test_an_untouched_starter_is_not_started_even_after_an_editor_saved_it(workshop, name):
    file = workshop / EXERCISES[name].file
    file.write_bytes(file.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    result = Checker("cpu", workshop).check_exercise(EXERCISES[name])
    assert (result.status, result.findings[0].kind) == ("failed", "not-started")
    assert "not started" in repr(result) and "TODO" in result.findings[0].sites[0].code
    assert not (workshop / ".attn").exists()


@pytest.mark.parametrize(
    ("cpu", "gpu", "status", "kinds", "ran_on"),
    [
        (None, None, "passed", [], ["cpu", "gpu"]),
        ("race", None, "failed", ["race"], ["cpu", "gpu"]),
        ("race", "wrong-result", "failed", ["race"], ["cpu", "gpu"]),
        ("step-limit", None, "failed", ["step-limit"], ["cpu"]),
        (None, "gpu-error", "failed", ["gpu-error"], ["cpu", "gpu"]),
        (None, "unavailable", "skipped", ["unavailable"], ["cpu", "gpu"]),
        ("unsupported", None, "skipped", ["unsupported"], ["cpu", "gpu"]),
        ("unsupported", "wrong-result", "failed", ["wrong-result"], ["cpu", "gpu"]),
    ],
)
def test_a_pass_on_a_gpu_needs_both_devices(workshop, test_runs, cpu, gpu, status, kinds, ran_on):
    test_runs.update(cpu=cpu, gpu=gpu)
    result = Checker("gpu", workshop).check_solution(TILE_SUM)
    assert (result.status, [found.kind for found in result.findings]) == (status, kinds)
    assert list(result.cases_passed) == ran_on


@pytest.mark.parametrize(("wanted", "status"), [("auto", "passed"), ("gpu", "skipped")])
def test_a_gpu_that_is_too_old_is_left_out_and_the_verdict_says_so(workshop, test_runs, wanted, status):
    test_runs.update(cpu=None, gpu=None)
    result = Checker(wanted, workshop).check_solution(EXERCISES["tile_ring"])
    assert (result.status, result.device, list(result.cases_passed)) == (status, "cpu", ["cpu"])
    assert "capability 9.0, and this one has 8.6" in " ".join(repr(result).split())
    assert list(Checker(wanted, workshop).check_solution(TILE_SUM).cases_passed) == ["cpu", "gpu"]


def test_a_skipped_check_takes_no_pass_away(workshop, test_runs):
    write(workshop, "tile_sum", solution("tile_sum"))
    for test_runs["cpu"] in (None, "unavailable"):
        Checker("cpu", workshop).check_exercise(TILE_SUM)
        assert progress.states(workshop)["tile_sum"] == "passed"


def test_a_verdict_is_given_where_progress_cannot_be_saved(workshop, test_runs):
    test_runs.update(cpu=None)
    write(workshop, "tile_sum", solution("tile_sum"))
    (workshop / ".attn").touch()
    result = Checker("cpu", workshop).check_exercise(TILE_SUM)
    assert result.passed and "could not be saved" in result.notes[0]


def test_a_missing_file_is_skipped(workshop):
    (workshop / TILE_SUM.file).unlink()
    result = Checker("cpu", workshop).check_exercise(TILE_SUM)
    assert result.status == "skipped" and "attn init" in result.findings[0].message


def test_a_files_text_stays_text(workshop, test_runs):
    test_runs.update(cpu="exception")
    write(workshop, "tile_sum", "<script>alert(1)</script>")
    result = Checker("cpu", workshop).check_exercise(TILE_SUM)
    result.output = "\x1b[2J<b>"
    assert "&lt;script&gt;" in result._repr_html_() and "<b>" not in result._repr_html_()
    assert "\\x1b[2J<b>" in repr(result)
