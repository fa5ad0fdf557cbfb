"""Whatever a course chooses, its lessons name no exercise and link to no file that the bundle lacks."""

import posixpath
import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from attn_numba.classroom import links, notebooks
from attn_numba.classroom.left_out import NOTE, LeftOut
from attn_numba.course import EXERCISES
from attn_numba.workshop import PAGES
from tests.course.workshops import CHECKOUT

nbformat = pytest.importorskip("nbformat")

LESSONS = {f"lessons/{file.name}": file for file in sorted(CHECKOUT.glob("lessons/*.ipynb"))}


def fitted(lessons, names):
    exercises = [one for one in EXERCISES.values() if one.name in names]
    others = {*PAGES, *(one.file.as_posix() for one in exercises)}
    files = notebooks.for_students({path: LESSONS[path] for path in lessons}, exercises, others, None)
    return {path: nbformat.reads(content.decode(), 4).cells for path, content in files.items()}, {*others, *files}


def text_of(cells):
    return "\n\n".join(cell.source for cell in cells)


@pytest.mark.slow
@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.sets(st.sampled_from(list(LESSONS)), min_size=1, max_size=6), st.sets(st.sampled_from(list(EXERCISES))))
@example(set(LESSONS), set())
@example(set(LESSONS), set(list(EXERCISES)[::2]))
@example(set(LESSONS), set(list(EXERCISES)[1::2]))
def test_any_selection_leaves_nothing_that_fails(lessons, names):
    lessons, paths = fitted(lessons, names)
    for path, following in zip(lessons, [*list(lessons)[1:], None], strict=True):
        text = text_of(lessons[path])
        named = re.findall(r"""\b(?:hint|check|carry|reset)(?:\(["']| )(\w+)|exercises/\w+/(\w+)""", text)
        assert {*map("".join, named)} & EXERCISES.keys() <= names
        targets = re.findall(r"\]\((\.\./[^)#]+|\w+\.ipynb)", text)
        assert {posixpath.normpath(f"lessons/{one}") for one in targets} <= paths
        leads_to = [posixpath.basename(following)] if following else ["../docs/next.md"] * (path == max(LESSONS))
        assert re.findall(r"Next: (?:\[.*\]\((.*)\))?", text) == leads_to

        own = [one.name for one in EXERCISES.values() if f"lessons/{one.lesson}.ipynb" == path]
        assert all(f'check("{name}")' in text and f"/{name}." in text for name in own if name in names)
        assert text.count(NOTE) == len(set(own) - names)
        assert ("`hint(" in text) == bool(names & set(own))


@pytest.mark.slow
def test_the_whole_course_loses_nothing():
    lessons, _ = fitted(LESSONS, EXERCISES)
    assert lessons == {path: nbformat.read(file, 4).cells for path, file in LESSONS.items()}


@pytest.mark.parametrize("names", [{"adam_step"}, {"adam_step", "my_backward"}])
def test_a_model_is_trained_with_the_learners_backward_pass_only_if_the_course_sets_one(names):
    (cells,) = fitted(["lessons/15_training.ipynb"], names)[0].values()
    code = text_of(cell for cell in cells if cell.cell_type == "code")
    assert ("with_your_own" in code) == ("(mine)" in code) == ("my_backward" in names)


@pytest.mark.parametrize("names", [{"greedy_token"}, {"greedy_token", "my_decode"}])
def test_a_model_writes_through_the_learners_kernel_only_if_the_course_sets_one(names):
    lessons, _ = fitted(["lessons/17_split_keys.ipynb", "lessons/18_language_model.ipynb"], names)
    splitting, writing = (text_of(cell for cell in cells if cell.cell_type == "code") for cells in lessons.values())
    assert 'chosen, whose = register("workshop")' in writing
    assert ("mine" in splitting) == ('register("mine"' in writing) == ("my_decode" in names)


@pytest.mark.parametrize(
    ("kind", "source", "left"),
    [
        ("markdown", 'Run `hint("gone")` in a new cell.', ['Run `hint("differences")` in a new cell.']),
        ("markdown", "See lesson 2. Try `attn hint gone`. It helps.", ["See lesson 2."]),
        ("markdown", "Run `check('gone')`. Then `attn check differences`.", ["Then `attn check differences`."]),
        ("markdown", "## Stuck\n`python start.py reset gone` starts afresh.", ["## Stuck"]),
        ("markdown", "1. Read.\n2. Run `attn carry --ours gone`.\n3. Rest.", ["1. Read.\n3. Rest."]),
        ("markdown", '| a |\n|--|\n| One. `hint("gone", 2)` |\n| b |', ["| a |\n|--|\n| b |"]),
        ("markdown", "```\nattn hint gone\nattn list\n```", ["```\nattn list\n```"]),
        ("markdown", "```\nattn hint gone 2\n```", [NOTE]),
        ("markdown", "Open [it](../exercises/13_extra/gone.cu).", []),
        ("markdown", "Run attn check and then `attn hint NAME`.", ["Run attn check and then `attn hint NAME`."]),
        ("code", 'x = 1\n# hint("gone")\ncheck("gone", device="cpu")\n!attn hint gone', ["x = 1"]),
        ("code", 'if check("gone").passed:\n    print("yes")', [NOTE]),
        ("code", 'rungs.check("v0")', ['rungs.check("v0")']),
        ("code", "climb()\n", []),
    ],
)
def test_an_instructors_own_words_are_fitted_too(kind, source, left):
    cell = getattr(nbformat.v4, f"new_{kind}_cell")(source)
    assert [one.source for one in LeftOut([EXERCISES["differences"]], "00_start").without([cell])] == left


def test_the_nearest_lessons_are_the_neighbours():
    titles = {"1.ipynb": "One", "4.ipynb": "Four", "9.ipynb": "Why nine?"}
    text = "Previous: [Three](3.ipynb).\nNext: [Five](5.ipynb)."
    assert links.to_neighbours(titles, text, "4.ipynb") == "Previous: [One](1.ipynb).\nNext: [Why nine?](9.ipynb)"


def test_a_link_by_reference_to_a_missing_lesson_becomes_text():
    text = "[1], [2], [two][2] and x[2]\n\n[1]: ../lessons/1.ipynb\n[2]: ../lessons/2.ipynb\n"
    assert links.only_to(["lessons/1.ipynb"], text, "docs") == "[1], 2, two and x[2]\n\n[1]: ../lessons/1.ipynb\n"
