"""What Numba lets a kernel call: builtins, `math`, `cmath`, `cuda`, the methods of arrays, and PTX wrappers."""

from attn_numba.sim.python.library import arrays, complexes, cuda, maths, python, reductions  # each fills in the table
from attn_numba.sim.python.library.registry import FUNCTIONS, Call, bind, invoke

__all__ = ["FUNCTIONS", "Call", "bind", "invoke"]
