"""A real Jupyter kernel, to run cells in one at a time."""

import os
import re
import sys
import tempfile
from contextlib import contextmanager
from typing import NamedTuple

import pytest

from tests.course.workshops import CHECKOUT


class Shown(NamedTuple):
    """What a cell put on the page."""

    text: str
    html: str
    error: str  # as the reader sees it; empty if the cell ran to its end


@contextmanager
def started(notebook, folder):
    """A client whose kernel runs in `folder`."""
    nbclient = pytest.importorskip("nbclient")
    from traitlets.config import Config

    path = os.pathsep.join(filter(None, [str(CHECKOUT), os.environ.get("PYTHONPATH")]))
    with tempfile.TemporaryDirectory() as own:  # for sockets too: kernels that start together can pick one TCP port
        by_file = {} if sys.platform == "win32" else {"transport": "ipc", "ip": f"{own}/kernel"}
        client = nbclient.NotebookClient(notebook, timeout=300, config=Config({"KernelManager": by_file}))
        with client.setup_kernel(cwd=folder, env=os.environ | {"PYTHONPATH": path, "IPYTHONDIR": own}):
            yield client


def _as_text(output):
    """A stream may arrive in any number of pieces."""
    return f"{output.data['text/plain']}\n" if "data" in output else output.get("text", "")


@contextmanager
def cells(folder):
    """A function that runs one more cell, and returns what it showed."""
    nbformat = pytest.importorskip("nbformat")
    from nbclient.exceptions import CellExecutionError

    notebook = nbformat.v4.new_notebook()

    def run(source):
        notebook.cells.append(cell := nbformat.v4.new_code_cell(source))
        try:
            client.execute_cell(cell, len(notebook.cells) - 1)
        except CellExecutionError:
            error = "\n".join(line for output in cell.outputs for line in output.get("traceback", []))
        else:
            error = ""
        text = "".join(map(_as_text, cell.outputs))
        html = "".join(output.get("data", {}).get("text/html", "") for output in cell.outputs)
        return Shown(text, html, re.sub(r"\x1b\[[\d;]*m", "", error))

    with started(notebook, folder) as client:
        yield run
