"""A disk that takes nothing more is one line and exit status 2, and it loses nothing."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.course.workshops import attn_command, make_workshop, solution, write

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform == "win32", reason="a POSIX limit stands in for the disk"),
]


@pytest.fixture
def root(tmp_path):
    root = make_workshop(tmp_path / "workshop")
    (tmp_path / "class/ada").mkdir(parents=True)
    shutil.copy(write(root, "scaled_add", solution("scaled_add")), tmp_path / "class/ada")
    return root


def on_a_full_disk(root, *arguments):
    import resource

    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    def files():
        return {
            path: path.read_bytes() for path in root.parent.rglob("*") if path.is_file() and "lock" not in path.name
        }

    before = files()
    finished = subprocess.run(
        **attn_command(*arguments), cwd=root, capture_output=True, encoding="utf-8", preexec_fn=no_room, timeout=300
    )
    assert files() == before
    assert finished.returncode == 2, finished
    return finished


@pytest.mark.parametrize(
    ("arguments", "place"),
    [
        (["reset", "scaled_add"], "scaled_add.1.py"),
        (["submit", "Ada"], "Ada.zip"),
        (["init", "../another"], "another"),
        (["grade", "../class", "--out", "../marks"], "marks"),
        (["hint"], "progress.json"),
    ],
)
def test_a_write_that_fails_is_one_line(root, arguments, place):
    (line,) = on_a_full_disk(root, *arguments).stderr.splitlines()
    assert place in line and "File too large" in line


def test_a_verdict_is_still_given_and_damaged_progress_stays_as_it_was(root):
    (root / ".attn").mkdir()
    (root / ".attn/progress.json").write_text("{")
    finished = on_a_full_disk(root, "check", "scaled_add", "--device", "cpu")
    assert finished.stdout.startswith("✓ scaled_add") and "could not be saved" in finished.stdout


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("command", ["list", "--version"])
def test_output_that_goes_to_a_full_disk(root, command):
    with Path("/dev/full").open("w") as full:
        finished = subprocess.run(**attn_command(command), cwd=root, stdout=full, stderr=subprocess.PIPE, text=True)
    (line,) = finished.stderr.splitlines()
    assert finished.returncode == 2 and "No space left on device" in line
