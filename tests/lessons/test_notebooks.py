"""Every lesson runs from top to bottom, on the GPU if there is one. With `-rP`, pytest prints what they show."""

import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from attn_numba import gpu, ladder, toolchain, workshop
from attn_numba.bench.tricks import TRICKS
from attn_numba.course import EXERCISES

ROOT = Path(__file__).parents[2]
LESSONS = sorted({exercise.lesson for exercise in EXERCISES.values()})
RUNG_OF = {rung.lesson: rung for rung in ladder.RUNGS.values()}
IN_CPP = [lesson for lesson, rung in RUNG_OF.items() if rung.source.suffix == ".cu"]
NO_COMPILER = "import attn_numba.toolchain.choice as choice; choice._working_compilers = lambda: iter(())"

# The bugs that the lessons plant on purpose. No other may show up.
PLANTED = {
    "00_start": ["out of bounds"],
    "03_v1_tiled": ["race"],
    "04_v2_warp": ["race"],
    "06_v4_multi_warp": ["race"],
    "09_v7_registers": ["race"],
    "10_v8_hopper": ["deadlock"],
}


def cells(lesson):
    return json.loads((ROOT / "lessons" / f"{lesson}.ipynb").read_text(encoding="utf-8"))["cells"]


def source(lesson, kind):
    return "\n".join("".join(cell["source"]) for cell in cells(lesson) if cell["cell_type"] == kind)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a lesson in a copy of the workshop, and return all the text that it shows."""
    nbclient = pytest.importorskip("nbclient")
    import nbformat
    from traitlets.config import Config

    for part in workshop.PARTS:
        shutil.copytree(ROOT / part, tmp_path / part)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))

    def run(lesson, first=""):
        notebook = nbformat.read(tmp_path / "lessons" / f"{lesson}.ipynb", as_version=4)
        notebook.cells.insert(0, nbformat.v4.new_code_cell(first))
        with tempfile.TemporaryDirectory() as sockets:  # kernels that start together can pick the same TCP port
            by_file = {} if sys.platform == "win32" else {"transport": "ipc", "ip": f"{sockets}/kernel"}
            client = nbclient.NotebookClient(notebook, timeout=300, config=Config({"KernelManager": by_file}))
            client.execute(cwd=tmp_path / "lessons")
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        for data in (output.data for output in outputs if "data" in output):
            assert "image/png" in data or not data["text/plain"].startswith("<"), f"not drawn: {data['text/plain']}"
        shown = "\n".join(output.get("text") or output.data["text/plain"] for output in outputs)
        print(shown)
        return shown

    return run


@pytest.mark.slow
@pytest.mark.parametrize("lesson", LESSONS)
def test_a_lesson_runs(lesson, run):
    if lesson in IN_CPP and not toolchain.can_compile():
        pytest.skip("no CUDA C++ compiler was found")
    shown = run(lesson)
    assert re.findall(r"^(?:Found|Advice): (.*)", shown, re.MULTILINE) == PLANTED.get(lesson, [])
    assert "No access was recorded" not in shown and "simulator: False" not in shown
    assert shown.count("✗ wrong") == (3 if lesson == "12_honest_benchmarks" else 0)
    assert "NumPy's: False" not in shown and "has no claim" not in shown
    if rung := RUNG_OF.get(lesson):
        assert shown.count("✓ right") == 3
        on_gpu = gpu.is_available() and rung.runs_on(gpu.Gpu().capability)
        assert (f"{rung.name} on the GPU" in shown) == ("Measured on this machine" in shown) == on_gpu
        assert re.search(rf"\b{rung.name} \([\d.,]+ ms\)", shown), "the rung has no time"


@pytest.mark.slow
@pytest.mark.parametrize("lesson", IN_CPP)
def test_a_cpp_lesson_reads_through_with_no_compiler(lesson, run):
    shown = run(lesson, first=NO_COMPILER)
    assert "The C++ cells are skipped" in shown and "Recorded on" in shown
    assert "are recorded ones" in shown and "✓ right" not in shown


def test_the_notebooks_are_the_courses_lessons():
    assert sorted(path.stem for path in (ROOT / "lessons").glob("*.ipynb")) == LESSONS


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_lesson_is_stored_without_outputs(lesson):
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells(lesson))


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_lesson_leads_to_its_exercises_and_the_next_lesson(lesson):
    links = re.findall(r"\]\(([^)]+\.\w+)\)", source(lesson, "markdown"))
    assert [link for link in links if not (ROOT / "lessons" / link).exists()] == []
    for exercise in (exercise for exercise in EXERCISES.values() if exercise.lesson == lesson):
        assert f"../{exercise.file.as_posix()}" in links
        assert f'check("{exercise.name}")' in source(lesson, "code")
    assert lesson == LESSONS[-1] or f"{LESSONS[LESSONS.index(lesson) + 1]}.ipynb" in links


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_lesson_has_every_part(lesson):
    opening, words = "".join(cells(lesson)[0]["source"]), source(lesson, "markdown")
    assert re.search(r"about\s+\d+\s+minutes", opening) and opening.count("\n- ") >= 3, "no time or no goals"
    assert "**Predict" in words and "**Try it" in words and "`hint(" in words
    assert words.partition("## Questions")[2].count("<details>") >= 3
    drawings = r"\b(?:diagrams|layouts|timelines)\.\w+\(|viz\.access\(|profiles\.(?:bars|stalls)\(|charts\.chart\("
    assert len(re.findall(drawings, source(lesson, "code"))) >= 2


@pytest.mark.parametrize("lesson", LESSONS)
def test_no_line_break_turns_words_into_a_list(lesson):
    assert re.findall(r"^[^-\s\d].*\n(?:[-+*>]|\d+[.)]) .*", source(lesson, "markdown"), re.MULTILINE) == []


@pytest.mark.parametrize("trick", TRICKS, ids=lambda trick: trick.label)
def test_every_trick_has_its_gain_in_its_lesson(trick):
    assert f'"{trick.name}"' in source(ladder.RUNGS[trick.version].lesson, "code")
