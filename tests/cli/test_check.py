import json
import os
import shutil

import pytest

from attn_numba.course import EXERCISES, checker
from attn_numba.course.finding import TestRun
from tests.course.workshops import (
    CHECKOUT,
    KERNELS,
    attn,
    attn_here,
    before_launch,
    line_of,
    make_workshop,
    solution,
    write,
)


@pytest.fixture
def root(tmp_path):
    return make_workshop(tmp_path / "Zoë's [red] workshop")


def check(folder, *arguments, **environment):
    finished = attn(folder, "check", "--device", "cpu", "--json", *arguments, **environment)
    report = json.loads(finished.stdout)
    assert report["format"] == 1 and report["passed"] == (finished.returncode == 0)
    return finished.returncode, report["results"]


def test_every_starter_fails(root, monkeypatch):
    monkeypatch.chdir(root)
    monkeypatch.setattr(
        checker, "run_job", lambda job, cancel: TestRun()
    )  # a bug hunt is not started, whatever it does
    results = json.loads(attn_here("check", "--all", "--device", "cpu", "--json"))["results"]
    found = [(result["name"], result["status"], result["findings"][0]["kind"]) for result in results]
    assert found == [(name, "failed", "not-started") for name in EXERCISES]


@pytest.mark.slow
@pytest.mark.nvcc
def test_solutions_pass_and_earn_no_progress(root):
    names = ["tile_ring", "score_tile"]
    status, results = check(root / "lessons", "--solutions", *names)
    assert [(one["name"], one["status"], one["device"], one["findings"]) for one in results] == [
        (name, "passed", "cpu", []) for name in names
    ]
    assert status == 0 and not (root / ".attn").exists()


@pytest.mark.slow
def test_a_learner_fails_fixes_passes_and_moves_on(root):
    folder = root / "exercises/00_start"
    (folder / "random.py").write_text("raise SystemExit('a neighbour took the place of a standard module')")
    text = solution("scaled_add", ("if i < out.size:", "if i <= out.size:"))
    write(root, "scaled_add", text)
    status, (result,) = check(folder, PYTHONSAFEPATH="1")
    (finding,) = result["findings"]
    assert (status, finding["kind"], finding["file"]) == (1, "out-of-bounds", "exercises/00_start/scaled_add.py")
    assert finding["line"] == line_of(text, "out[i] = scale * x[i] + y[i]\n")

    write(root, "scaled_add", before_launch("print('[/red] :smile: mine')"))
    finished = attn(root, "check", "--device", "cpu")
    assert finished.returncode == 0
    assert finished.stdout.startswith("✓ scaled_add  (simulator)  passed")
    assert "[/red] :smile: mine" in finished.stdout
    second = list(EXERCISES.values())[1]
    assert finished.stdout.endswith(f"Next: {second.file}\n")
    assert check(root)[1][0]["name"] == second.name


@pytest.mark.slow
def test_printing_and_a_crash_spoil_neither_the_json_nor_the_next_check(root):
    write(root, "scaled_add", before_launch("import os", "os.write(1, b'{\"result\": 1}\\n')", "os._exit(0)"))
    write(root, "row_softmax", solution("row_softmax"))
    status, (crashed, after) = check(root, "scaled_add", "row_softmax")
    assert (status, crashed["status"], after["status"]) == (1, "failed", "passed")
    assert crashed["output"] == '{"result": 1}\n'


@pytest.mark.slow
def test_cpp_without_a_compiler_is_skipped(root, tmp_path):
    no_compiler = "from attn_numba.toolchain import choice\nchoice.find_compiler = lambda: None\n"
    (tmp_path / "sitecustomize.py").write_text(no_compiler)
    path = os.pathsep.join(map(str, [tmp_path, CHECKOUT]))
    status, (result,) = check(root, "--solutions", "score_tile", PYTHONPATH=path)
    assert (status, result["status"], result["findings"][0]["kind"]) == (2, "skipped", "unavailable")
    assert "compiler" in result["findings"][0]["message"]


@pytest.mark.slow
def test_a_kernel_of_ones_own_needs_no_workshop(tmp_path):
    shutil.copy(KERNELS / "online.py", tmp_path / "my kernel.v2.py")
    status, (result,) = check(tmp_path, "--kernel", "my kernel.v2.py")
    assert (status, result["name"], result["cases_passed"]) == (0, "my kernel.v2.py", {"cpu": 18})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["tilesum"], "Did you mean tile_sum?"),
        (["tile_sum", "--all"], "either"),
        (["--kernel", "nothing.py"], "no file nothing.py"),
        (["--kernel", "notes.txt"], ".py"),
        (["--kernel", "notes.txt", "--all"], "one file"),
        (["--watch"], "without --all, --solutions and --json"),
        (["--time-limit", "nan"], "--time-limit"),
    ],
)
def test_wrong_use(root, arguments, words):
    (root / "notes.txt").touch()
    finished = attn(root, "check", "--json", *arguments)
    report = json.loads(finished.stdout)
    assert (finished.returncode, report["passed"]) == (2, False)
    assert words in finished.stderr and words in report["error"]


@pytest.mark.slow
def test_a_gpu_that_is_not_there_is_not_replaced_by_the_simulator(root):
    finished = attn(root, "check", "--solutions", "--device", "gpu", CUDA_VISIBLE_DEVICES="")
    assert (finished.returncode, finished.stdout) == (2, "")
    assert "--device cpu" in finished.stderr
