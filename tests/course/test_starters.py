import json
import shutil
import subprocess

import pytest

from attn_numba.course import EXERCISES
from attn_numba.course.workspace import progress
from attn_numba.course.workspace.fingerprint import STARTERS_FILE, fingerprint, fingerprint_of, starter_fingerprints
from attn_numba.course.workspace.starters import blank_out, regenerate, starter_text
from tests.course.workshops import CHECKOUT, solution, write

REGENERATE = "run `python -m attn_numba.course.starters`"


def drifted(root):
    """The starters that are committed wrong. A learner's work is not drift: it is uncommitted, or has been checked."""

    def committed(file):
        shown = subprocess.run(["git", "show", f"HEAD:./{file}"], cwd=root, capture_output=True)
        return shown.stdout.decode(errors="replace") if shown.returncode == 0 else ""

    checked = progress.read(root)
    return [
        name
        for name, exercise in EXERCISES.items()
        if name not in checked
        and fingerprint(starter_text(root, exercise))
        not in (fingerprint(committed(exercise.file)), fingerprint_of(root / exercise.file))
    ]


def test_starters_were_regenerated_after_the_last_change_to_a_solution():
    generated = {name: fingerprint(starter_text(CHECKOUT, exercise)) for name, exercise in EXERCISES.items()}
    assert generated == starter_fingerprints(), REGENERATE


@pytest.mark.skipif(not (shutil.which("git") and (CHECKOUT / ".git").exists()), reason="not a git checkout")
def test_committed_starters_are_the_generated_ones():
    assert drifted(CHECKOUT) == [], f"Edit the solution and {REGENERATE}. If this is your own answer, `attn check` it."


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_drift_is_told_from_a_learners_work(workshop):
    def commit():
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
        for command in (["init"], ["add", "exercises"], [*identity, "commit", "-m", "work"]):
            subprocess.run(["git", *command], cwd=workshop, check=True, capture_output=True)

    commit()
    write(workshop, "tile_sum", solution("tile_sum"))
    assert drifted(workshop) == []
    commit()
    assert drifted(workshop) == ["tile_sum"]
    progress.record(workshop, "tile_sum", "failed", "any")
    assert drifted(workshop) == []


def test_every_solution_is_in_the_catalogue_and_says_how_it_is_checked():
    files = {file for suffix in ("py", "cu") for file in CHECKOUT.glob(f"solutions/[0-9]*/*.{suffix}")}
    assert files == {CHECKOUT / exercise.solution for exercise in EXERCISES.values()}
    for name, exercise in EXERCISES.items():
        starter = starter_text(CHECKOUT, exercise)
        assert f"attn check {name}\n" in starter and "SOLUTION" not in starter
        assert (" TODO: " in starter) == (exercise.kind != "bug-hunt")
        assert starter.isascii(), "so that saving it in another encoding does not count as a start"


def test_marked_lines_become_a_todo():
    text = "a\n  // BEGIN SOLUTION: do it\n  // STARTER: int x = 0;\n  secret\n  // END SOLUTION\nb\n"
    assert blank_out(text) == "a\n  // TODO: do it\n  int x = 0;\nb\n"


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("a\n# BEGIN SOLUTION: x\nb", 2),
        ("# END SOLUTION", 1),
        ("# BEGIN SOLUTION\n# END SOLUTION", 1),
        ("# BEGIN SOLUTION: x\n# BEGIN SOLUTION: y", 2),
        ("# STARTER: x", 1),
    ],
)
def test_a_misplaced_mark_is_named(text, line):
    with pytest.raises(ValueError, match=f"line {line}:"):
        blank_out(text)


def test_regenerating_updates_untouched_starters_and_keeps_work(workshop, tmp_path):
    fingerprints = tmp_path / "starters.json"
    shutil.copy(STARTERS_FILE, fingerprints)
    for name in ("tile_sum", "warp_dot"):
        (workshop / EXERCISES[name].solution).write_text(solution(name, ("About", "Roughly")))
    mine = write(workshop, "tile_sum", "my work")

    assert regenerate(workshop, fingerprints) == [EXERCISES["tile_sum"]]
    assert mine.read_text() == "my work"
    fresh = workshop / EXERCISES["warp_dot"].file
    assert "Roughly" in fresh.read_text()
    assert json.loads(fingerprints.read_text())["starters"]["warp_dot"] == fingerprint_of(fresh)
