"""Running a lesson, and what it has to show."""

import os
import re
from importlib.util import find_spec

import pytest

from attn_numba import gpu, ladder, toolchain
from tests.course.workshops import CHECKOUT
from tests.lessons.kernel import started

RUNG_OF = {rung.lesson: rung for rung in ladder.RUNGS.values()}
IN_CPP = [lesson for lesson, rung in RUNG_OF.items() if rung.source.suffix == ".cu"]

# The bugs that the lessons plant on purpose. No other may show up.
PLANTED = {
    "00_start": ["out of bounds"],
    "03_v1_tiled": ["race"],
    "04_v2_warp": ["race"],
    "06_v4_multi_warp": ["race"],
    "09_v7_registers": ["race"],
    "10_v8_hopper": ["deadlock"],
}

# Before and after a lesson. PyTorch's idle threads spin, which on a busy machine costs more than the model does.
# The last lesson is run with the starter, and then the cell that chooses the attention is run again with the answer.
AROUND = {
    "18_language_model": (
        "import os; os.environ['OMP_NUM_THREADS'] = '1'",
        f"""
if model:
    import shutil
    shutil.copy({str(CHECKOUT / "solutions/17_split_keys/my_decode.py")!r}, "../exercises/17_split_keys")
    exec(next(cell for cell in In if "is_finished" in cell))
    print(f"Again, with {{whose}}:", texts(write(chosen, prompts, 3)) == alone)
""",
    )
}


def run(root, lesson, first="", last=""):
    """Run a lesson of the workshop in `root`, between the code `first` and `last`, and return what it shows."""
    nbformat = pytest.importorskip("nbformat")
    notebook = nbformat.read(root / "lessons" / f"{lesson}.ipynb", as_version=4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(first))
    notebook.cells.append(nbformat.v4.new_code_cell(last))
    with started(notebook, root / "lessons") as client:
        for index, cell in enumerate(notebook.cells):
            client.execute_cell(cell, index)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    for data in (output.data for output in outputs if "data" in output):
        assert "image/png" in data or not data["text/plain"].startswith("<"), f"not drawn: {data['text/plain']}"
    shown = "\n".join(output.get("text") or output.data["text/plain"] for output in outputs)
    print(shown)
    return shown


def assert_runs(root, lesson):
    if lesson in IN_CPP and not toolchain.can_compile():
        pytest.skip("no CUDA C++ compiler was found")
    shown = run(root, lesson, *AROUND.get(lesson, ()))
    assert re.findall(r"^(?:Found|Advice): (.*)", shown, re.MULTILINE) == PLANTED.get(lesson, [])
    assert "No access was recorded" not in shown and "simulator: False" not in shown
    assert shown.count("✗ wrong") == (3 if lesson == "12_honest_benchmarks" else 0)
    assert "NumPy's: False" not in shown and "has no claim" not in shown
    if lesson == "15_training":
        assert "Recorded on" in shown and ("PyTorch is not installed" in shown) == (not find_spec("torch"))
        assert not find_spec("torch") or (shown.count("bit for bit: True") == 3 and "py is not finished" in shown)
    if lesson == "16_decoding":
        assert_decodes(shown)
    if lesson == "18_language_model":
        assert_writes(shown)
    if rung := RUNG_OF.get(lesson):
        assert shown.count("✓ right") == 3
        on_gpu = gpu.is_available() and rung.runs_on(gpu.Gpu().capability)
        assert (f"{rung.name} on the GPU" in shown) == ("Measured on this machine" in shown) == on_gpu
        assert re.search(rf"\b{rung.name} \([\d.,]+ ms\)", shown), "the rung has no time"
    return shown


def assert_decodes(shown):
    """What lesson 16's prose says of its cells."""
    assert "without the cache: True" in shown and "The same result: True" in shown
    assert re.findall(r"that is ([\d.]+) times its size", shown) == ["4.0", "1.0"]
    assert shown.count("0.000 with kv_starts") == 3 and shown.count("0.000 without") == 1
    reading, arithmetic = map(float, re.findall(r"takes at least ([\d.]+) µs", shown))
    one, sixteen = map(int, re.findall(r"predicted to take (\d+) µs", shown))
    assert reading > 20 * arithmetic and 1.4 < sixteen / one < 2.6 and "with 8 blocks" in shown


def assert_writes(shown):
    """Likewise for lesson 18, which also has to read through where there is no model."""
    if not (find_spec("torch") and find_spec("transformers")):
        assert "%pip install" in shown and not os.environ.get("ATTN_REQUIRE_MODELS")
        return
    if "could not be loaded" in shown and not os.environ.get("ATTN_REQUIRE_MODELS"):
        pytest.skip("the model could not be downloaded")
    assert "my_decode.py is not finished" in shown and "With the workshop's kernels, not yours: ['A GPU is a" in shown
    assert "The same 13 tokens" in shown and "The same: True" in shown and "with holes" in shown
    assert float(re.search(r"in any logit is (\d+\.\d+)", shown)[1]) < 0.2
    assert re.search(r"attention +30\nin all +1,\d{3}", shown)
    assert "Again, with your my_decode.py: True" in shown
