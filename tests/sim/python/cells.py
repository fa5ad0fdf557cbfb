"""Kernels from text, defined the way a notebook cell defines them."""

import itertools
import linecache
import textwrap

import numpy as np

from attn_numba import sim

IMPORTS = """\
import math, operator, numba
import numpy as np
from numba import cuda, boolean, float32, float64, int8, int16, int32, int64, uint8, uint16, uint32, uint64
float16 = numba.types.float16
"""

_numbers = itertools.count(1)


def run_cell(text, namespace=None):
    """Execute `text`, whose first line is line 1, and return what it defines."""
    name, text = f"<cell {next(_numbers)}>", textwrap.dedent(text).lstrip("\n")
    linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)
    if namespace is None:
        namespace = {"__name__": "__main__"}
        exec(IMPORTS, namespace)
    exec(compile(text, name, "exec"), namespace)
    return namespace


def kernel_of(parameters, body, namespace=None):
    """A kernel whose body starts on line 3."""
    indented = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    return run_cell(f"@cuda.jit\ndef kernel({parameters}):\n{indented}\n", namespace)["kernel"]


def launch(body, grid=1, block=4, *, shared_bytes=0, setup="", **arguments):
    kernel = kernel_of(", ".join(arguments), body, run_cell(setup))
    return sim.launch(kernel, grid, block, *arguments.values(), shared_bytes=shared_bytes)


def outputs(body, block=4, dtype=np.int64, **options):
    """What each thread `i` of one block stores in `out[i]`. The launch must be clean."""
    out = np.zeros(block, dtype)
    report = launch("i = cuda.threadIdx.x\n" + textwrap.dedent(body), 1, block, out=out, **options)
    assert report.ok, report.findings
    return out.tolist()


def only_finding(body, **options):
    (finding,) = launch(body, **options).findings
    return finding
