"""The catalogue of planted bugs, read from the two files that hold them."""

import inspect
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from attn_numba import sim
from attn_numba.device import CudaKernel
from attn_numba.sim.ir.regions import unwritten_array
from tests.sim import planted_kernels

GRID, BLOCK = 2, 64
CUDA_SOURCE = Path(__file__).with_name("planted_kernels.cu")


@dataclass(frozen=True)
class Bug:
    name: str
    language: str
    kernel: object
    kind: str  # "none" for a sound kernel
    description: str
    lines: set[int]

    def simulate(self):
        return sim.launch(self.kernel, GRID, BLOCK, *arguments())


def arguments():
    return np.arange(GRID * BLOCK, dtype=np.float32), unwritten_array(GRID * BLOCK, np.float32)


def _marked(lines, first):
    return {number for number, line in enumerate(lines, first) if line.rstrip().endswith(" here")}


def _python():
    for name, kernel in vars(planted_kernels).items():
        if name.startswith("py_"):
            kind, description = kernel.py_func.__doc__.split(": ", 1)
            yield Bug(name, "Python", kernel, kind, description, _marked(*inspect.getsourcelines(kernel.py_func)))


def _cuda():
    text = CUDA_SOURCE.read_text()
    for found in re.finditer(r"^// ([\w-]+): ([^\n]*)\nKERNEL (\w+).*?^}", text, re.MULTILINE | re.DOTALL):
        kind, description, name = found.groups()
        lines = _marked(found[0].splitlines(), text.count("\n", 0, found.start()) + 1)
        yield Bug(name, "C++", CudaKernel(CUDA_SOURCE, name), kind, description, lines)


BUGS = [*_python(), *_cuda()]
