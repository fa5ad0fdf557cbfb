"""Ordinary Numba host code on the simulator, for good or inside a `with` block."""

from attn_numba.sim.runtime.intercept import install, intercepted

__all__ = ["install", "intercepted"]
