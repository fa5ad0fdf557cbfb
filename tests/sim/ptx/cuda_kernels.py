"""The kernels of kernels.cu, and the lines that its comments mark."""

from pathlib import Path

from attn_numba import sim
from attn_numba.device import CudaKernel

SOURCE = Path(__file__).with_name("kernels.cu")


def kernel(name):
    return CudaKernel(SOURCE, name)


def marked(comment):
    lines = SOURCE.read_text().splitlines()
    return sim.Line(str(SOURCE.resolve()), next(n for n, line in enumerate(lines, 1) if line.endswith(f"// {comment}")))
