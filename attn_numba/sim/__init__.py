"""A GPU on the CPU: runs a kernel, finds its bugs and counts its costs."""

from attn_numba.sim.intercept import install
from attn_numba.sim.launcher import launch
from attn_numba.sim.report import Access, Counters, Finding, Line, Report, Site

__all__ = ["Access", "Counters", "Finding", "Line", "Report", "Site", "install", "launch"]
