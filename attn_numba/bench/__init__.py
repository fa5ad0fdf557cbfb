"""Check kernels, then time them beside PyTorch's. With no GPU, there are the recorded runs."""

from attn_numba.bench.results import Point, Row, Run, recorded
from attn_numba.bench.suites import SUITES

__all__ = ["SUITES", "Point", "Row", "Run", "recorded"]
