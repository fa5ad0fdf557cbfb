"""A GPU on the CPU: runs a kernel, finds its bugs and counts its costs."""

from attn_numba.sim import device
from attn_numba.sim.intercept import install
from attn_numba.sim.report import Access, Counters, Finding, Line, Report, Site
from attn_numba.sim.runtime.launcher import launch

__all__ = ["Access", "Counters", "Finding", "Line", "Report", "Site", "install", "launch"]
