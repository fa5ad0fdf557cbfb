import importlib.util
import inspect
import io
from html.parser import HTMLParser

import numpy as np
import pytest
from matplotlib.colors import to_hex
from numba import cuda, float32
from PIL import Image

from attn_numba import sim, viz
from attn_numba.viz import cpp
from attn_numba.viz._render import style


@cuda.jit
def strided(x, out, stride):
    tile = cuda.shared.array(1024, float32)
    me = cuda.threadIdx.x
    tile[me * stride] = x[me * stride]
    out[me] = tile[me * stride]


def launch(stride, threads=32, **options):
    lines, first = inspect.getsourcelines(strided.py_func)
    x, out = np.ones(1024, np.float32), np.zeros(threads, np.float32)
    return sim.launch(strided, 1, threads, x, out, stride, **{"record": first + len(lines) - 2, **options})


def row_with(display, code):
    (row,) = (row for row in repr(display).split("\n") if code in row)
    return row.split()


def cells(figure, colour):
    return sum(to_hex(patch.get_facecolor()) == colour.lower() for patch in figure.axes[0].patches)


class Page(HTMLParser):
    def __init__(self, display):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(display._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_costs_stand_beside_their_lines():
    shown = viz.costs(launch(8), show=["sectors loaded", "bytes used", "bank conflicts"])
    assert row_with(shown, "= x[me * stride]")[:3] == ["32", "12%", "7"]
    assert row_with(shown, "out[me] =")[0] == "7"
    assert "In all: sectors loaded 32; bytes used 12%; bank conflicts 14." in repr(shown)


def test_a_brief_listing_has_only_the_lines_that_cost():
    assert "def strided" in repr(viz.costs(launch(1)))
    assert "def strided" not in repr(viz.costs(launch(1), brief=True))


def test_a_share_is_shown_wherever_it_applies():
    assert row_with(viz.costs(launch(1), show="bytes used"), "= x[me * stride]")[0] == "100%"
    assert row_with(viz.costs(launch(1, threads=16), show="lanes active"), "out[me] =")[0] == "50%"


def test_columns_with_nothing_to_say_are_left_out():
    assert "bank conflicts" in repr(viz.costs(launch(2)))
    assert "bank conflicts" not in repr(viz.costs(launch(1)))


@pytest.mark.nvcc
def test_costs_of_cuda_cpp():
    text = (
        '// Doubles.\nextern "C" __global__ void twice(float* x) {\n    x[8 * threadIdx.x] *= 2;\n}\nint unrelated;\n'
    )
    shown = viz.costs(cpp.simulate(text, 1, 32, np.ones(256, np.float32)), show="sectors loaded")
    assert row_with(shown, "*= 2")[:2] == ["32", "3"]
    assert repr(shown).startswith("A notebook cell")
    assert "Doubles" in repr(shown) and "unrelated" not in repr(shown)


@pytest.mark.parametrize(("stride", "sectors", "used", "wavefronts"), [(1, 4, 100, 1), (2, 8, 50, 2), (32, 32, 12, 32)])
def test_an_access_is_drawn_with_its_cost(stride, sectors, used, wavefronts):
    report = launch(stride)
    load, store = viz.access(report, "x"), viz.access(report, "tile")
    assert f"{sectors} sectors, {used}% of their bytes used" in load.get_suptitle()
    assert (cells(load, style.PALE_ORANGE), cells(load, style.BLUE)) == (sectors, 32)
    assert f": {wavefronts} wavefront" in store.get_suptitle()
    assert cells(store, style.RED) == (32 if wavefronts > 1 else 0)


def test_each_lane_is_drawn_at_its_own_bytes():
    texts = viz.access(launch(2, threads=64), "x", warp=1).axes[0].texts
    places = {int(text.get_text()): text.get_position() for text in texts}
    assert places == {lane: (8 * lane % 128 + 2, lane // 16 + 0.5) for lane in range(32)}


def test_lanes_on_one_word_share_a_cell():
    figure = viz.access(launch(0), "x")
    assert [text.get_text() for text in figure.axes[0].texts] == ["×32"]
    png, size = figure._repr_png_()
    assert Image.open(io.BytesIO(png)).width == 2 * size["width"]


@pytest.mark.parametrize(
    ("draw", "error", "words"),
    [
        (lambda: viz.costs(strided), TypeError, "sim.launch"),
        (lambda: viz.findings(None), TypeError, "sim.launch"),
        (lambda: viz.costs(launch(1), show=["sectors"]), ValueError, "'sectors loaded'"),
        (lambda: viz.access(launch(1), "y"), ValueError, "'x', 'tile'"),
        (lambda: viz.access(launch(1), number=2), ValueError, "0 to 1"),
        (lambda: viz.access(launch(1), warp=1), ValueError, "are 0"),
    ],
)
def test_a_wrong_argument_is_told_what_would_work(draw, error, words):
    with pytest.raises(error, match=words):
        draw()


def test_with_nothing_to_draw_a_picture_says_why():
    assert "record=LINE" in repr(viz.access(launch(1, record=None)))
    assert "checks=True" in repr(viz.costs(launch(1, checks=False)))
    assert "out of bounds" in repr(viz.access(launch(64)))
    assert "out of bounds" in repr(viz.costs(launch(64)))
    assert "nothing wrong" in repr(viz.findings(launch(1)))


RACY = """\
from numba import cuda, float32


@cuda.jit
def racy(out):
    tile = cuda.shared.array(64, float32)  # </pre><script>alert("é")</script> $x$
    tile[cuda.threadIdx.x] = 1
    out[cuda.threadIdx.x] = tile[63 - cuda.threadIdx.x]
"""


@pytest.mark.parametrize(
    "saved",
    [
        RACY.encode(),
        RACY.replace("\n", "\r\n").replace("    ", "\t").encode("utf-8-sig"),
        f"# coding: latin-1\n{RACY}".encode("latin-1"),
    ],
    ids=["plain", "windows", "latin-1"],
)
def test_a_race_shows_both_sides_and_the_users_text_stays_text(tmp_path, saved):
    file = tmp_path / "é &lt; $a$.py"
    file.write_bytes(saved)
    spec = importlib.util.spec_from_file_location("racy", file)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    report = sim.launch(module.racy, 1, 64, np.zeros(64, np.float32))

    marked = [row for row in repr(viz.findings(report)).split("\n") if "▶" in row]
    assert sorted("= 1" in row for row in marked) == [False, True]
    for display in (viz.findings(report), viz.costs(report)):
        page = Page(display)
        assert page.tags == {"div", "pre", "span"}
        assert '</pre><script>alert("é")</script>' in page.text and file.name in page.text


def test_a_file_that_has_gone_leaves_its_counts():
    report = sim.Report(
        counters_by_line={sim.Line(file, 7): sim.Counters(barriers=3) for file in ("gone.py", "gone.cu")}
    )
    assert repr(viz.costs(report)).split().count("3") == 2
