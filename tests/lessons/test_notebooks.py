"""Every lesson runs from top to bottom, on the GPU if there is one. With `-rP`, pytest prints what they show."""

import json
import re
import shutil
from itertools import pairwise
from pathlib import Path

import pytest

from attn_numba import ladder, toolchain, workshop
from attn_numba.bench.studies.ablations import ABLATIONS
from attn_numba.course import EXERCISES
from attn_numba.toolchain import toolkits
from tests.lessons.notebooks import IN_CPP, assert_runs, run

ROOT = Path(__file__).parents[2]
LESSONS = sorted({exercise.lesson for exercise in EXERCISES.values()})
PREDICTING = [
    lesson
    for lesson in LESSONS
    if lesson < "12" and not lesson.startswith(("00", "01", "05", "09_a", "09_b", "10_a", "10_b"))
]
NO_COMPILER = "import attn_numba.toolchain.choice as choice; choice._working_compilers = lambda: iter(())"


def cells(lesson):
    return json.loads((ROOT / "lessons" / f"{lesson}.ipynb").read_text(encoding="utf-8"))["cells"]


def source(lesson, kind):
    return "\n".join("".join(cell["source"]) for cell in cells(lesson) if cell["cell_type"] == kind)


@pytest.fixture
def copy(tmp_path):
    for part in workshop.PARTS:
        shutil.copytree(ROOT / part, tmp_path / part)
    return tmp_path


@pytest.mark.slow
@pytest.mark.parametrize("lesson", LESSONS)
def test_a_lesson_runs(lesson, copy):
    shown = assert_runs(copy, lesson)
    reads_machine_code = toolchain.can_compile() and any(toolkits.installed("nvdisasm"))
    if lesson in PREDICTING and (reads_machine_code or lesson not in (*IN_CPP, "11_profiling")):
        assert_predicts(lesson, shown)


def assert_predicts(lesson, shown):
    """What the prose says of the predictions. They are read from the lesson's output, as each takes seconds."""

    def numbers(pattern):
        return [float(found.replace(",", "")) for found in re.findall(pattern, shown)]

    label = re.search(r"[Pp]redicted for the H[12]00 (without a compiler )?\(typical error", shown)
    assert label and "No time is predicted" not in shown
    if lesson == "11_profiling":
        assert "Measured by Nsight Compute" in shown and "LDGSTS" in shown
        return
    before, after = numbers(r"(?m)^  .* about ([\d.,]+) ms")
    if lesson == "02_v0_naive":
        assert 0.55 < after / before < 0.8
    elif lesson in ("03_v1_tiled", "07_v5_large_tiles"):
        assert 0.7 < after / before < 1.4
    else:
        assert after > before
    if lesson == "09_v7_registers":
        pipelined, waiting = numbers(r"wait for memory (\d+)% of the time")
        assert pipelined < 25 and waiting > 50
    if lesson == "10_v8_hopper":
        in_turns, cooperative = numbers(r"whole launch, the tensor cores are busy (\d+)%")
        assert abs(in_turns - cooperative) < 5 if label[1] else in_turns > cooperative  # a guess cannot tell them apart


@pytest.mark.slow
@pytest.mark.parametrize("lesson", IN_CPP)
def test_a_cpp_lesson_reads_through_with_no_compiler(lesson, copy):
    shown = run(copy, lesson, first=NO_COMPILER)
    assert "The C++ cells are skipped" in shown and "Recorded on" in shown
    assert "are recorded ones" in shown and "✓ right" not in shown
    assert ("No time is predicted" in shown) == (lesson in PREDICTING)


@pytest.mark.slow
def test_the_lesson_on_cpp_itself_reads_through_with_no_compiler(copy):
    shown = run(copy, "05_a_cuda_cpp", first=NO_COMPILER)
    assert shown.count("The C++ cells are skipped") >= 4 and "strides 12 and 4: 23.0 is 23.0" in shown


def test_the_notebooks_are_the_courses_lessons():
    assert sorted(path.stem for path in (ROOT / "lessons").glob("*.ipynb")) == LESSONS


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_lesson_is_stored_without_outputs(lesson):
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells(lesson))


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_lesson_asks_colab_for_a_gpu(lesson):
    assert json.loads((ROOT / "lessons" / f"{lesson}.ipynb").read_bytes())["metadata"]["accelerator"] == "GPU"


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_lesson_leads_to_its_exercises_and_the_next_lesson(lesson):
    links = re.findall(r"\]\((?!https?:)([^)]+\.\w+)\)", source(lesson, "markdown"))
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
    drawings = (
        r"\b(?:backprop|buffers|compiling|diagrams|feeding|hopper|layouts|operands|softmax_steps|timelines)\.\w+\("
        r"|viz\.access\(|profiles\.(?:bars|stalls)\(|charts\.chart\(|\b(?:gpt|key_tiles|splitting)\.\w+\("
        r"|kv_cache\.(?:steps|slots|groups)\(|language_model\.agreement\("
    )
    assert len(re.findall(drawings, source(lesson, "code"))) >= 2


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_lesson_ends_with_its_sources(lesson):
    last_section = source(lesson, "markdown").rpartition("\n## ")[2]
    assert last_section.startswith("Sources\n")
    assert sum("](https://" in item for item in last_section.split("\n- ")) >= 2


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_lesson_links_only_to_pages_that_every_workshop_has(lesson):
    assert set(re.findall(r"\]\(\.\./(docs/[^)#]+)", source(lesson, "markdown"))) <= set(workshop.PAGES)


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_lesson_names_no_page_that_a_workshop_lacks(lesson):
    assert re.findall(r"`docs/[^`]+`", source(lesson, "markdown")) == []


@pytest.mark.parametrize(("lesson", "following"), list(pairwise(LESSONS)))
def test_a_lesson_calls_the_next_by_its_title(lesson, following):
    title = source(following, "markdown").partition("\n")[0].removeprefix("# ")
    assert f"Next: [{title}]({following}.ipynb)" in source(lesson, "markdown")


@pytest.mark.parametrize("page", workshop.PAGES)
def test_those_pages_link_only_to_lessons_and_to_each_other(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    links = {*re.findall(r"\]\((?!https:|#)([^)#]+)", text), *re.findall(r"(?m)^\[\w+\]: (\S+)", text)}
    assert links and links <= {"glossary.md", "next.md", *(f"../lessons/{lesson}.ipynb" for lesson in LESSONS)}


@pytest.mark.parametrize("lesson", LESSONS)
def test_no_line_break_turns_words_into_a_list(lesson):
    assert re.findall(r"^[^-\s\d].*\n(?:[-+*>]|\d+[.)]) .*", source(lesson, "markdown"), re.MULTILINE) == []


@pytest.mark.parametrize("ablation", ABLATIONS, ids=lambda ablation: ablation.label)
def test_every_ablation_has_its_gain_in_its_lesson(ablation):
    assert f'"{ablation.name}"' in source(ladder.RUNGS[ablation.version].lesson, "code")
