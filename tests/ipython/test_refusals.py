"""In a notebook, what the package refuses is shown at the learner's line, and a bug keeps its traceback."""

import pytest

from tests.ipython.test_findings import KERNELS
from tests.lessons.kernel import cells

pytestmark = pytest.mark.slow

COLAB = """
def advise(shell, kind, error, trace, tb_offset=None):
    print("advice on imports")
    shell.showtraceback()
get_ipython().set_custom_exc((ImportError,), advise)
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with cells(tmp_path_factory.mktemp("own")) as run:
        run(COLAB)
        run(KERNELS + "sim.install(force=True)\nfrom attn_numba import attention")
        run("from attn_numba.viz import cpp, diagrams, exercises, layouts, rungs")
        yield run


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("layouts.matrix_threads(1000, 5, 4)", "ValueError: rows is 1000"),
        ("sim.launch(careless, 1.5, 64, x)", "TypeError: grid must be an integer"),
        ("sim.launch(careless, 1, 64, x, gpu='Z9')", "choose from"),
        ("sim.launch(careless, 1, 64)", "TypeError"),
        ("careless[1](x)", "needs a grid and a block"),
        ("attention(x, x, x)", "ValueError: q has shape (64,)"),
        ("exercises.check('scaled_ad')", "There is no exercise called"),
        ("rungs.edited('v1', 'no such text', '')", "occurs 0 times"),
        ("rungs.edited('v1', 'total = partial[0]', 'total = (')", "of v1_tiled.py is not valid Python"),
        ("rungs.edited('v1', 'KEYS = 64', 'KEYS = many')", "name 'many' is not defined"),
        ("rungs.simulate('v1', length=2.5)", "length is 2.5"),
        ("diagrams.grid(13, 4, 10)", "13 blocks of 4 are 52 threads: there is room to draw 48"),
        ("racy[1, 64](x)", "KernelFault: the simulator stopped at what is shown above (race, at line 10)"),
        ("typo[1, 1](x)", "compile error, at line 18"),
    ],
)
def test_a_refusal_is_the_learners_line_and_the_reason(run, line, words):
    shown = run(f"before = 1\n{line}\nprint('went on')")
    assert f"▶   2  {line}" in shown.error and words in shown.error
    assert "File " not in shown.error and "Traceback" not in shown.error and "went on" not in shown.text


def test_each_of_the_learners_calls_is_shown(run):
    error = run("def draw(rows):\n    return layouts.matrix_threads(\n        rows, 5, 4)\n\ndraw(0)").error
    assert error.index("▶   5  draw(0)") < error.index("In draw()") < error.index("rows, 5, 4)")


@pytest.mark.nvcc
def test_a_cpp_typo_is_drawn_at_its_line(run):
    shown = run("cpp.simulate('extern \"C\" __global__ void f(float* x) {\\n    x[0] = y;\\n}', 1, 1, x)")
    assert "▶ 2" in shown.text and shown.text.count('"y" is undefined') == 1
    assert "CompileError" in shown.error and ".cu" not in shown.text + shown.error + shown.html


def test_the_whole_traceback_is_one_command_away(run):
    assert "%tb" in run("layouts.warps(0)").error
    assert "layouts.py" in run("%tb\nraise SystemError").error


@pytest.mark.parametrize("bug", ["None", "lambda *args: int('x')", "lambda *args: {}['x']"])
def test_a_bug_in_the_package_keeps_its_traceback(run, bug):
    cell = f"from unittest.mock import patch\nwith patch.object(layouts, 'counted', {bug}): layouts.warps(80)"
    error = run(cell).error
    assert "Traceback" in error and "layouts.py" in error


def test_other_errors_are_left_to_whoever_handled_them(run):
    assert "Traceback" in run("raise ValueError('my own')").error
    assert "advice on imports" in run("import no_such_module").text
