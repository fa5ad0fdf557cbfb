"""Scratch workshops, and edited answers to put in them. No test touches the checkout's exercises/ or .attn/."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from attn_numba.cli import app
from attn_numba.course import EXERCISES
from attn_numba.course.workspace.starters import starter_text
from attn_numba.toolchain import read_source

CHECKOUT = Path(__file__).parents[2]
KERNELS = Path(__file__).parent / "kernels"
SECOND_BARRIER = "cuda.syncthreads()  # everyone is done before the next load overwrites it"  # in tile_sum


def seen(test_run):
    """The one finding of a test run, by the name of its mistake or else by its kind."""
    (finding,) = test_run.findings
    return finding.mistake or finding.kind


def make_workshop(root):
    (root / "lessons").mkdir(parents=True)
    shutil.copytree(CHECKOUT / "solutions", root / "solutions")
    for name, exercise in EXERCISES.items():
        write(root, name, starter_text(CHECKOUT, exercise))
    return root.resolve()


def write(root, name, text):
    file = root / EXERCISES[name].file
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return file


def solution(name, *edits):
    return edited(read_source(CHECKOUT / EXERCISES[name].solution), *edits)


def edited(text, *edits):
    for old, new in edits:
        assert old in text, f"{old!r} is no longer in the source"
        text = text.replace(old, new)
    return text


def before_launch(*lines):
    """scaled_add's solution, with more lines for the host to run."""
    launch = "    scaled_add_kernel[blocks"
    return solution("scaled_add", (launch, "".join(f"    {line}\n" for line in lines) + launch))


def good_and_bad(folder):
    """Two attention files, each of which imports an impl.py of its own."""
    online = read_source(KERNELS / "online.py")
    for name, text in (
        ("good/one.py", online),
        ("bad/two.py", edited(online, ("out, scale, causal)\n", "out, 1.0, causal)\n"))),
    ):
        (folder / name).parent.mkdir()
        (folder / name).write_text("from impl import attention\n")
        (folder / name).with_name("impl.py").write_text(text)
    return folder / "good/one.py", folder / "bad/two.py"


def line_of(text, fragment):
    return text[: text.index(fragment)].count("\n") + 1


def marks_for(name):
    return [pytest.mark.nvcc, pytest.mark.slow] if EXERCISES[name].suffix == ".cu" else []


def attn_command(*arguments, **environment):
    command = [sys.executable, "-m", "attn_numba", *map(str, arguments)]
    return {"args": command, "env": os.environ | {"PYTHONPATH": str(CHECKOUT), "PYTHONUTF8": "1"} | environment}


def attn(folder, *arguments, **environment):
    command = attn_command(*arguments, **environment)
    return subprocess.run(**command, cwd=folder, capture_output=True, encoding="utf-8", timeout=300)


def attn_here(*arguments):
    """What the command prints when it is run in this process, which is quicker. Its errors are raised."""
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output
