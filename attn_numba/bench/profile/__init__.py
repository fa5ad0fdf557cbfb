"""Kernels side by side under Nsight Compute, and what limits each. With no GPU, there are the recorded profiles."""

from attn_numba.bench.profile.figures import FIGURES
from attn_numba.bench.profile.report import render, table
from attn_numba.bench.profile.results import Profile, recorded
from attn_numba.bench.profile.verdicts import limits

__all__ = ["FIGURES", "Profile", "limits", "recorded", "render", "table"]
