import json
import os
import shlex
import subprocess
import sys
import time
import zipfile
from contextlib import suppress

import pytest

from attn_numba.classroom import course_file, gradescope
from tests.classroom.example_course import ANSWER, OVER_BUDGET, write_course
from tests.course.workshops import attn_here, edited, solution

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="Gradescope runs Linux")]

MEMORY = 768_000_000
SECONDS_OF_ONE_CORE = 300  # ten minutes of half a CPU


@pytest.fixture
def root(tmp_path):
    """/autograder, as Gradescope lays it out, with this Python in place of the one that setup.sh installs."""
    course, root = write_course(tmp_path / "course"), tmp_path / "auto grader"
    assert "points to 9." in attn_here("gradescope", str(course), "--out", str(tmp_path / "autograder.zip"))
    with zipfile.ZipFile(tmp_path / "autograder.zip") as archive:
        for entry in archive.infolist():
            archive.extract(entry, root / "source")
            (root / "source" / entry.filename).chmod(entry.external_attr >> 16)
    python = root / "source" / "venv" / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    python.chmod(0o755)
    (root / "submission").mkdir()
    return root


def results(root):
    written = json.loads((root / "results" / "results.json").read_text())
    return written, {test["name"]: test for test in written["tests"]}


def run_autograder(root):
    """On one core. Returns the most memory that it and its descendants held together."""
    psutil = pytest.importorskip("psutil")
    command = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0))), root / "source" / "run_autograder"]
    process = psutil.Popen(command, env={"PATH": os.environ["PATH"], "AUTOGRADER_ROOT": root})
    peak, deadline = 0, time.monotonic() + SECONDS_OF_ONE_CORE
    try:
        while process.poll() is None:
            assert time.monotonic() < deadline
            with suppress(psutil.Error):
                peak = max(peak, sum(one.memory_full_info().pss for one in [process, *process.children(True)]))
            time.sleep(0.05)
    finally:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    assert process.returncode == 0
    return peak


def test_it_grades_within_the_default_limits(root):
    hog = "kept = []\nwhile True:\n    kept.append(b'x' * 20_000_000)\n"
    with zipfile.ZipFile(root / "submission" / "Ada.zip", "w") as archive:
        archive.writestr("exercises/00_start/scaled_add.py", solution("scaled_add") + "print('the' + 'inputs')")
        archive.writestr("exercises/00_start/differences.py", hog)
        archive.writestr("exercises/13_extra/row_totals.py", OVER_BUDGET)
    (root / "submission" / "attempt.py").write_text("x = 1")

    assert 0 < run_autograder(root) < MEMORY
    written, tests = results(root)
    assert {name: (test["score"], test["max_score"], test["status"]) for name, test in tests.items()} == {
        "scaled_add": (1, 1, "passed"),
        "differences": (0, 1, "failed"),
        "row_softmax": (0, 3, "failed"),
        "row_totals": (1, 4, "failed"),
    }
    assert written["score"] == 2 and "attempt.py" in written["output"] and "theinputs" not in json.dumps(written)
    assert "Store each total once." in tests["row_totals"]["output"]


def test_what_the_deadline_cuts_off_has_no_score(root):
    (root / "submission" / "row_totals.py").write_text(edited(ANSWER, ("from numba", "while True: pass\nfrom numba")))
    gradescope.run(root, deadline=0)
    written, tests = results(root)
    assert "score" not in tests["row_totals"] and "incomplete. row_totals" in written["output"]


def test_the_zip_has_no_solution_and_installs_a_compiler_only_for_cpp(root):
    assert not list(root.rglob("solutions"))
    subprocess.run(["bash", "-n", root / "source" / "setup.sh"], check=True)
    assert "[cuda]" not in (root / "source" / "setup.sh").read_text()
    assert b"[cuda]" in gradescope.autograder_files(course_file.default())["setup.sh"]
