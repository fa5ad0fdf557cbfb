import importlib.util

import numpy as np
import pytest

from attn_numba import sim
from tests.sim.python.cells import run_cell

TEXT = """\
from numba import cuda

def build():
    @cuda.jit
    def kernel(out):
        '''Café.
A line at the margin.'''
        out[cuda.threadIdx.x] = 7
    return kernel
"""


def kernel_in(file):
    spec = importlib.util.spec_from_file_location("learner", file)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.build()


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.replace("    ", "\t").encode(),
        TEXT.replace("\n\n", "  # \f\n\n").encode(),
        ("# coding: latin-1\n" + TEXT.replace("\n\n", "\n")).encode("latin-1"),
    ],
    ids=["plain", "BOM and CRLF", "tabs", "form feed", "latin-1"],
)
def test_a_file_as_people_save_it(saved, tmp_path):
    file = tmp_path / "mes noyaux é.py"
    file.write_bytes(saved)
    out = np.zeros(2)
    assert sim.launch(kernel_in(file), 1, 2, out).ok
    assert out.tolist() == [7, 7]
    (finding,) = sim.launch(kernel_in(file), 1, 3, out).findings
    assert (finding.file, finding.line) == (str(file), 8)


@pytest.mark.parametrize(("old", "new"), [("= 7", "= 88"), ("= 1", "= -1"), ("= True", "= False")])
def test_an_edited_file_is_never_run_in_place_of_the_kernel(old, new, tmp_path):
    file = tmp_path / "edited.py"
    file.write_text(TEXT.replace("= 7", old), "utf-8")
    kernel = kernel_in(file)
    file.write_text(TEXT.replace("= 7", new), "utf-8")
    (finding,) = sim.launch(kernel, 1, 1, np.zeros(1)).findings
    assert finding.kind == "unsupported"
    assert "has changed" in finding.message


def test_a_kernel_with_no_source():
    exec(TEXT, namespace := {})
    (finding,) = sim.launch(namespace["build"](), 1, 1, np.zeros(1)).findings
    assert "no source file" in finding.message


def test_globals_are_frozen_at_the_first_launch_as_in_numba():
    cell = run_cell("N = 1\n@cuda.jit\ndef kernel(out):\n    out[0] = N")
    out = np.zeros(1)
    sim.launch(cell["kernel"], 1, 1, out)
    cell["N"] = 2
    sim.launch(cell["kernel"], 1, 1, out)
    assert out[0] == 1


@pytest.mark.slow
def test_a_real_ipython_cell(tmp_path, monkeypatch):
    shells = pytest.importorskip("IPython.core.interactiveshell")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    shell = shells.InteractiveShell()
    try:
        shell.run_cell(
            "import math\nimport numpy as np\nfrom numba import cuda\nfrom attn_numba import sim"
        ).raise_error()
        cell = "%precision 3\nimport math\n@cuda.jit\ndef kernel(out):\n    out[1] = math.sqrt(4)\nout = np.zeros(2)"
        shell.run_cell(cell).raise_error()
        assert shell.run_cell("sim.launch(kernel, 1, 1, out).ok and out.tolist()").result == [0, 2]
        assert shell.run_cell("sim.launch(kernel, 1, 1, out[:1]).findings[0].line").result == 5
    finally:
        shell.restore_sys_module_state()
