import json
import re
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attn_numba.classroom import course_file, notebooks, same_code, submission
from attn_numba.classroom.intake import collect, collect_one
from attn_numba.classroom.intake.in_notebooks import cells
from attn_numba.classroom.intake.in_notebooks.answers import _functions_of
from attn_numba.cli.submit import submit
from attn_numba.course.checker import Checker
from attn_numba.course.workspace import selection
from attn_numba.course.workspace.catalogue import EXERCISES
from attn_numba.course.workspace.starters import without_marks
from attn_numba.workshop import materials

EVERYTHING = course_file.default()
RELEASED = Path(__file__).parents[2] / "released" / "ab7c353" / "workshop.zip"

IMPORTS = "import numpy as np\nfrom numba import cuda\nfrom attn_numba import sim, viz\nsim.install()"
KERNEL = """\
@cuda.jit
def add(x, y, out, scale):
    i = cuda.grid(1)  # mine
    if i < x.size:
        out[i] = scale * x[i] + y[i]
"""
HOST = "def scaled_add(x, y, out, scale):\n    add[-(-x.size // WIDTH), WIDTH](x, y, out, scale)\n"
ANSWER = f"WIDTH = 64\n\n{KERNEL}\n{HOST}"
WHOLE = f"from numba import cuda\n{ANSWER}"
OTHER = WHOLE.replace("+ y[i]", "- y[i]")


def course_of(*names):
    return replace(EVERYTHING, items={name: EVERYTHING.items[name] for name in names})


COURSE = course_of("scaled_add", "tile_sum")


def starter(name):
    return EVERYTHING.items[name].starter_text


def solution(name):
    return without_marks((materials() / EXERCISES[name].solution).read_text(encoding="utf-8"))


def notebook(*sources, lesson=None):
    path = materials() / "lessons" / f"{lesson}.ipynb"
    content = json.loads(path.read_bytes()) if lesson else {"cells": [], "metadata": {}, "nbformat": 4}
    code = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    content["cells"] += [one if isinstance(one, dict) else code | {"source": one.splitlines(True)} for one in sources]
    return json.dumps(content)


def lay_out(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


@pytest.fixture(scope="module")
def hand_in(tmp_path_factory):
    def hand_in(files, course=COURSE):
        folder = tmp_path_factory.mktemp("work")
        intake = collect_one(lay_out(folder / "in", files), course, folder / "scratch")
        return intake.students[0], {(one.path, one.reason) for one in intake.unplaced}

    return hand_in


def is_whole(student, name="scaled_add", wanted=WHOLE):
    return same_code.same(student.files[name].read_text(encoding="utf-8"), wanted, EXERCISES[name].suffix)


def test_only_what_the_answer_needs_is_taken(hand_in):
    sources = IMPORTS, "WIDTH = 64\nviz.plot(x)", "!nvidia-smi\n%matplotlib inline\n" + KERNEL, "x = (", HOST
    student, left = hand_in({"Copy of mine.ipynb": notebook(*sources)})
    origin = 'cells 1, 2, 3, 5 of the notebook "Copy of mine.ipynb"'
    text = f"# Taken from {origin}.\nfrom numba import cuda\n\n\nWIDTH = 64\n\n\n{KERNEL}\n\n{HOST}"
    assert student.files["scaled_add"].read_text() == text
    assert student.notes == {"scaled_add": f"This answer is taken from {origin}."}
    assert (student.held, student.arrivals.keys(), left) == ((), {"scaled_add"}, set())


@pytest.mark.slow
def test_a_function_under_another_name_passes_as_the_exercises(hand_in):
    sources = ANSWER.replace("scaled_add", "mine"), '%time check("scaled_add", answer=mine)'
    student, _ = hand_in({"00_start.ipynb": notebook(*sources, lesson="00_start")})
    root = student.files["scaled_add"].parent
    lay_out(root, {EXERCISES["scaled_add"].solution: student.files["scaled_add"].read_bytes()})
    assert Checker("cpu", root).check_solution(EXERCISES["scaled_add"]).passed


@pytest.mark.parametrize(
    "sources",
    [
        [f"%%time\n{WHOLE}"],
        [f"%%writefile ../exercises/00_start/scaled_add.py\n{WHOLE}"],
        [f'%%file "C:\\My work\\scaled_add.py"\n{WHOLE}'],
        [WHOLE.replace("\n", "\r\n")],
        [WHOLE, WHOLE.replace("# mine", "# again")],
        [starter("scaled_add"), WHOLE, 'check("scaled_add", scaled_add)'],
        [WHOLE, starter("scaled_add")],
        [WHOLE, "WIDTH = 32\ndef another(x):\n    return x * WIDTH"],
        ["WIDTH = 1", WHOLE, "print(WIDTH)"],
    ],
)
def test_what_is_unambiguous_is_graded(hand_in, sources):
    assert is_whole(hand_in({"a.ipynb": notebook(*sources)})[0])


@pytest.mark.parametrize(
    ("sources", "reason"),
    [
        ([WHOLE, OTHER], "several answers"),
        ([WHOLE, OTHER.replace("scaled_add", "mine"), 'check("scaled_add", mine)'], "several answers"),
        ([WHOLE, f"%%writefile scaled_add.py\n{OTHER}"], "several answers"),
        ([OTHER, KERNEL], "`add` is defined in more than one way"),
        ([WHOLE, "WIDTH = 32"], "`WIDTH` is defined in more than one way"),
        ([ANSWER], "needs `cuda`"),
        (["from numba import *", ANSWER], "needs `cuda`"),
        (["from mine import cuda", ANSWER], "imports mine"),
        ([f"%%writefile scaled_add.py\nimport mine\n{WHOLE}"], "imports mine"),
        ([f"%%writefile -a scaled_add.py\n{HOST}"], "adds to a file"),
        ([IMPORTS, "for WIDTH in (32, 64):\n    pass", KERNEL, HOST], "inside a loop"),
        ([IMPORTS, "WIDTH = [32]", "WIDTH[0] = 64", KERNEL, HOST], "may be changed"),
        ([WHOLE + "print("], "not valid Python"),
        ([IMPORTS, KERNEL.replace("add", "scaled_add_kernel")], "has a kernel, but no function"),
        ([starter("scaled_add"), KERNEL.replace("add", "scaled_add_kernel")], "has a kernel, but no function"),
        (['check("scaled_add", make(64))'], "not plainly one function"),
        ([f"%%writefile mine.py\n{WHOLE}"], "a magic"),
        ([{"cell_type": "markdown", "source": f"```python\n{WHOLE}```"}], "in prose"),
    ],
)
def test_what_is_in_doubt_is_held_with_its_reason(hand_in, sources, reason):
    student, left = hand_in({"a.ipynb": notebook(*sources), "scaled_add.py": starter("scaled_add")})
    assert (student.files, student.held) == ({}, ("scaled_add",))
    assert any(path == "a.ipynb" and reason in why for path, why in left), left


@pytest.mark.parametrize(
    "source",
    [
        starter("scaled_add"),
        starter("scaled_add").replace("scaled_add", "mine") + '\ncheck("scaled_add", mine)  # to do',
        f"%%writefile scaled_add.py\n{starter('scaled_add')}# later",
        "tile_sum = x.sum()\ncheck('tile_sum')\n# def scaled_add(x):",
    ],
)
def test_a_pasted_starter_or_a_variable_is_no_answer(hand_in, source):
    student, _ = hand_in({"a.ipynb": notebook(source)})
    assert (student.files, student.held) == ({}, ())


def lessons():
    today = {path.name: path.read_text(encoding="utf-8") for path in (materials() / "lessons").glob("*.ipynb")}
    with zipfile.ZipFile(RELEASED) as archive:
        released = {name: archive.read(name).decode() for name in archive.namelist() if name.endswith(".ipynb")}
    return today | released


def as_script(content):
    from nbconvert.filters import comment_lines, ipython2python

    def part(cell):
        source = "".join(cell["source"])
        return f"# In[ ]:\n\n\n{ipython2python(source)}" if cell["cell_type"] == "code" else comment_lines(source)

    return "\n\n".join(map(part, json.loads(content)["cells"]))


@pytest.mark.slow
def test_no_lesson_answers_anything_by_itself(hand_in):
    files = lessons() | {"first.ipynb": notebook(notebooks.first_cell("lab"))}
    files |= {name.replace(".ipynb", ".py"): as_script(content) for name, content in files.items()}
    student, _ = hand_in(files, EVERYTHING)
    assert len(files) > 60 and (student.files, student.held, student.notes) == ({}, (), {})


@pytest.mark.slow
@pytest.mark.parametrize("lesson", EVERYTHING.lessons)
def test_in_its_lesson_each_solution_is_found_and_no_starter(hand_in, lesson):
    def cells_of(text):
        for name in names:
            if EXERCISES[name].suffix == ".cu":
                yield f"%%writefile {name}.cu\n{text(name)}"
            elif EXERCISES[name].is_attention and text is solution:
                yield from (text(name), f'check("{name}", attention)')
            else:
                yield text(name)

    names = [name for name, one in EXERCISES.items() if one.lesson == lesson]
    student, _ = hand_in({"a.ipynb": notebook(*cells_of(starter), lesson=lesson)}, EVERYTHING)
    assert (student.files, student.held) == ({}, ())
    student, left = hand_in({"a.ipynb": notebook(*cells_of(solution), lesson=lesson)}, EVERYTHING)
    assert (list(student.files), left) == (names, set())


@pytest.mark.slow
def test_every_function_that_a_check_calls_is_looked_for():
    for name, one in EXERCISES.items():
        if not one.is_attention:  # whose cases take long to make
            called = {case.function or one.function for case in one.cases(np.random.default_rng(0))}
            assert called == set(_functions_of(one)), name


def test_attention_answers_the_one_milestone_that_a_notebook_is_about(hand_in):
    course, kernel = course_of("plain_attention", "online_attention", "tiled_attention"), solution("plain_attention")
    kernel = kernel.split('"""', 2)[2]

    def outcome(*sources, lesson=None, name="a.ipynb"):
        student, _ = hand_in({name: notebook(*sources, lesson=lesson)}, course)
        return list(student.files), list(student.held)

    assert outcome(kernel, lesson="02_v0_naive") == (["plain_attention"], [])
    assert outcome(kernel, name="Tiled_Attention (1).ipynb") == (["tiled_attention"], [])
    assert outcome(kernel, lesson="03_v1_tiled") == ([], ["online_attention", "tiled_attention"])
    assert outcome(kernel, 'check("tiled_attention", attention)', lesson="03_v1_tiled") == (["tiled_attention"], [])
    assert outcome(kernel, lesson="04_v2_warp") == ([], [])  # whose milestone the course leaves out
    assert outcome(kernel.replace("def attention", "def mine"), "check(mine)") == ([], list(course.items))
    assert outcome("def attention(q, k, v):\n    return q @ k.T @ v") == ([], [])


def test_cuda_cpp_in_a_string_or_with_a_header(hand_in):
    course, text = course_of("row_means"), solution("row_means")
    assert is_whole(hand_in({"a.ipynb": notebook(f"MINE = {text!r}")}, course)[0], "row_means", text)
    for source in (f'%%writefile k.cu\n#include "mine.cuh"\n{text}', f"%%cuda\n{text}"):
        assert hand_in({"a.ipynb": notebook(source)}, course)[0].held == ("row_means",)


COLAB = (
    '# -*- coding: utf-8 -*-\n"""a.ipynb\n\nAutomatically generated by Colab.\n"""\n\n!pip install x\n\n"""Prose"""\n\n'
)
COMMENTED = re.sub(r"(?m)^", "# ", f"%%writefile scaled_add.py\n{WHOLE}")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.ipynb.txt", lambda: notebook(WHOLE)),
        ("Untitled0", lambda: notebook(WHOLE)),
        ("a\nos.IPYNB", lambda: notebook(WHOLE).encode("utf-8-sig")),
        ("scaled_add.ipynb", lambda: notebook({"cell_type": "code", "source": WHOLE, "metadata": {"id": "x"}})),
        ("a.py", lambda: COLAB + WHOLE),
        ("a.py", lambda: f"{COLAB}# Commented out IPython magic to ensure Python compatibility.\n{COMMENTED}\n\nx = 1"),
        ("scaled_add.py", lambda: f"# In[1]:\nget_ipython().system('ls')\nplot()\n# In[2]:\n{WHOLE}"),
        ("a.py", lambda: f"# %%\nplot()\n# %%\n{WHOLE}"),
    ],
)
def test_a_notebook_under_any_name_or_as_a_script(hand_in, name, content):
    student, left = hand_in({name: content()})
    assert is_whole(student) and not left and not student.held


def test_a_helper_with_cell_marks_still_goes_with_its_answer(hand_in):
    student, left = hand_in({"scaled_add.py": "from mine import scaled_add", "mine.py": f"# %%\n{WHOLE}"})
    assert student.files["scaled_add"].with_name("mine.py").exists() and not left and not student.held


def test_through_an_lms_the_latest_version_counts_and_other_notebooks_must_agree(tmp_path):
    files = {
        "ada_1_10_00_start.ipynb": notebook(OTHER),
        "ada_LATE_1_11_00_start-1.ipynb": notebook(WHOLE),
        "Bo B_2_assignsubmission_file/a.ipynb": notebook(WHOLE),
        "Bo B_2_assignsubmission_file/b.ipynb": notebook(OTHER),
        "cy_3_12_a.ipynb": notebook(WHOLE),
        "cy_3_13_a.zip": "damaged",
    }
    ada, bo, cy = collect(lay_out(tmp_path / "class", files), COURSE, tmp_path / "scratch").students
    assert is_whole(ada) and ada.arrivals["scaled_add"].late
    assert (bo.files, bo.held, cy.files, cy.held) == ({}, ("scaled_add",), {}, ("scaled_add", "tile_sum"))


@pytest.mark.parametrize(
    ("file", "counts"),
    [
        (OTHER, "file"),
        (starter("scaled_add") + "# I did it in the notebook\nimport os", "notebook"),
        (starter("scaled_add").replace("blocks = 1", "blocks = 2"), "neither"),
        ("", "neither"),
        (OTHER + "print(", "neither"),
    ],
)
def test_a_file_beside_a_notebook_in_a_whole_workshop(hand_in, file, counts):
    lesson = "w/lessons/00_start.ipynb"
    files = {"w/exercises/00_start/scaled_add.py": file, lesson: notebook(WHOLE), "w/tests/a.ipynb": "damaged"}
    student, left = hand_in(files)
    assert student.held == ("scaled_add",) * (counts == "neither")
    assert counts == "neither" or is_whole(student, wanted=OTHER if counts == "file" else WHOLE)
    assert (lesson in dict(left)) == (counts != "notebook")
    assert ("w/", "the workshop's own files, 1 in all") in left


def test_a_file_that_the_notebook_wrote_counts_however_unfinished(hand_in):
    draft = starter("scaled_add").replace("blocks = 1", "blocks = 2")
    student, _ = hand_in({"scaled_add.py": draft, "a.ipynb": notebook(f"%%writefile scaled_add.py\n{draft}")})
    assert student.files["scaled_add"].read_text() == draft


def test_a_file_that_was_only_carried_does_not_hide_a_notebook(hand_in):
    files = {"online_attention.py": solution("plain_attention"), "a.ipynb": notebook(solution("online_attention"))}
    assert hand_in(files, course_of("online_attention"))[0].held == ("online_attention",)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (lambda: notebook(WHOLE)[:-9], "damaged"),
        (lambda: '{"worksheets": [], "nbformat": 3}', "format 4"),
        (lambda: "[" * 100_000, "damaged"),
        (lambda: notebook({"cell_type": "code", "source": [1]}), "damaged"),
        (lambda: notebook("#" * 2**20, "#"), "limit of 1 MiB"),
        (lambda: notebook("0\n" * 5001), "limit of 5,000 statements"),
        (lambda: notebook(WHOLE) + " " * cells.MAX_NOTEBOOK_BYTES, "limit of 50 MiB"),
    ],
)
def test_an_unreadable_notebook_holds_all_that_has_no_file(hand_in, content, reason):
    student, left = hand_in({"a.ipynb": content(), "tile_sum.py": "mine", "scaled_add.py": starter("scaled_add")})
    assert (list(student.files), student.held) == (["tile_sum"], ("scaled_add",))
    assert reason in dict(left)["a.ipynb"]


NOISE = [
    "%ls",
    "!ls",
    "x = (",
    "viz.plot(x)",
    "def square(x):\n    return x",
    "\0",
    "\ud800",
    "(" * 300,
    "x?",
    "%%bash\nls",
]


@pytest.mark.slow
@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(st.data())
def test_neither_the_order_of_cells_nor_those_between_them_matter(hand_in, data):
    noise = data.draw(st.lists(st.sampled_from(NOISE) | st.text(max_size=20), max_size=5))
    student, _ = hand_in(
        {"a.ipynb": notebook(*data.draw(st.permutations([IMPORTS, "WIDTH = 64", KERNEL, HOST, *noise])))}
    )
    text = student.files["scaled_add"].read_text()
    assert sorted(filter(None, text.splitlines()[1:])) == sorted(filter(None, WHOLE.splitlines()))
    assert text.index("import cuda") < text.index("@cuda")


def test_submit_packs_a_notebook_that_has_an_answer_and_says_so(tmp_path, monkeypatch, capsys):
    outputs = [{"output_type": "stream", "name": "stdout", "text": "x" * 2**21}]
    starters = {name: item.starter_text for name, item in COURSE.items.items()}
    files = {str(EXERCISES[name].file): text for name, text in starters.items()} | {
        "bundle.json": selection.Selection(starters, {}).to_json(),
        "mine/a.ipynb": notebook({"cell_type": "code", "source": WHOLE, "outputs": outputs}),
        "lessons/.ipynb_checkpoints/a.ipynb": notebook(OTHER),
        "lessons/00_start.ipynb": notebook(lesson="00_start"),
    }
    monkeypatch.chdir(root := lay_out(tmp_path / "bundle", files))
    submit("Ada")
    said = capsys.readouterr().out
    assert "scaled_add: in a notebook" in said and "tile_sum: not started" in said and "attn check scaled_add" in said
    with zipfile.ZipFile(root / "Ada.zip") as archive:
        assert [(one.filename, one.file_size < 2000) for one in archive.infolist()][2:] == [
            ("lessons/mine/a.ipynb", True)
        ]
    (student,) = collect(root / "Ada.zip", COURSE, tmp_path / "scratch").students
    assert is_whole(student)

    (root / "b.ipynb").write_text("{")
    found = submission.look_in_notebooks(root)
    assert Path("b.ipynb") in found.unreadable.keys() & found.packed.keys()


@pytest.mark.parametrize(
    ("file", "total"), [(f"{OTHER}# right", "2"), (OTHER, "ungraded"), (WHOLE, "0")], ids=["passes", "differs", "is it"]
)
def test_a_file_that_fails_is_held_if_the_notebook_has_another_answer(term, file, total):
    term.write("all/bo/scaled_add.py", file)
    term.write("all/bo/work.ipynb", notebook(IMPORTS, ANSWER))
    assert term.grade("all") == term.grade() == {"bo": total}
