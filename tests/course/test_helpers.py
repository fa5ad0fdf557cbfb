"""A pass holds only as long as the learner's other files, which the answer uses, stay as they were."""

import json
import zipfile

import pytest

from attn_numba.classroom import submission
from attn_numba.course import EXERCISES
from attn_numba.course.checker import Checker
from attn_numba.course.workspace import progress
from tests.course.workshops import attn_here, before_launch, solution, write

pytestmark = pytest.mark.slow

BESIDE = {
    "direct.py": "import indirect",
    "indirect.py": "",
    "package/__init__.py": "from . import inner",
    "package/inner.py": "",
    "by_name.py": "",
}
ELSEWHERE = {"../shared/on_the_path.py": "", "../shared/by_path.py": ""}
IMPORTS = ["import importlib; import direct, package", "importlib.import_module('by_name')"]
FROM_ELSEWHERE = [
    "import os, runpy, sys",
    "sys.path.append(shared := os.path.dirname(__file__) + '/../shared')",
    "import on_the_path",
    "runpy.run_path(shared + '/by_path.py')",
]


def passed(root, name, text, helpers):
    folder = write(root, name, text).parent
    for path, content in helpers.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(content)
    result = Checker("cpu", root).check_exercise(EXERCISES[name])
    assert result.passed, result
    return folder


def assert_each_counts(root, name, files):
    for file in files:
        text = file.read_text()
        for change in (lambda: file.write_text("broken"), file.unlink):  # noqa: B023
            change()
            assert progress.states(root)[name] == "changed", file
        file.write_text(text + "\n\n")
        assert progress.states(root)[name] == "passed"


def test_a_pass_lapses_with_each_file_that_the_answer_imports(workshop):
    helpers = BESIDE | ELSEWHERE
    folder = passed(workshop, "scaled_add", before_launch(*IMPORTS, *FROM_ELSEWHERE), helpers | {"unused.py": ""})
    assert len(progress.read(workshop)["scaled_add"]["uses"]) == len(helpers)
    assert_each_counts(workshop, "scaled_add", [folder / path for path in helpers])
    assert "a grader will not find exercises/shared/by_path.py" in submission.unsolved(workshop)["scaled_add"]
    assert progress.states(workshop.rename(workshop.with_name("moved")))["scaled_add"] == "passed"


@pytest.mark.nvcc
def test_a_pass_lapses_with_each_header_that_the_answer_includes(workshop):
    helpers = {"mine.cuh": '#include "more/sizes.inc"', "more/sizes.inc": ""}
    folder = passed(workshop, "key_norms", '#include "mine.cuh"\n' + solution("key_norms"), helpers)
    assert_each_counts(workshop, "key_norms", [folder / path for path in helpers])
    assert "key_norms" not in submission.unsolved(workshop)


def test_list_and_submit_follow_a_helper(workshop, monkeypatch):
    monkeypatch.chdir(workshop)
    folder = passed(workshop, "scaled_add", before_launch(*IMPORTS), BESIDE)
    assert "scaled_add:" not in attn_here("submit", "Ada")
    with zipfile.ZipFile(workshop / "Ada.zip") as archive:
        assert {f"exercises/00_start/{path}" for path in BESIDE} <= set(archive.namelist())
    (folder / "indirect.py").write_text("1 / 0")
    shown = attn_here("list")
    assert "scaled_add uses exercises/00_start/indirect.py" in shown and "Next: exercises/00_start/scaled_add" in shown
    assert "scaled_add: fails its check" in attn_here("submit", "Ada")


def test_a_pass_that_was_stored_without_its_helpers_stands_and_submit_checks_it_again(workshop):
    folder = passed(workshop, "scaled_add", before_launch(*IMPORTS), BESIDE)
    stored = json.loads((workshop / ".attn/progress.json").read_text())
    del stored["exercises"]["scaled_add"]["uses"]
    (workshop / ".attn/progress.json").write_text(json.dumps(stored))
    (folder / "indirect.py").write_text("1 / 0")
    assert progress.states(workshop)["scaled_add"] == "passed"
    assert submission.unsolved(workshop)["scaled_add"] == "fails its check"
