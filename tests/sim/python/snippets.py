"""The type that the simulator gives `r` after a few lines of a kernel, and the type that numba-cuda gives it."""

import functools
import random
import re
import textwrap
import warnings
from unittest import mock

import numba
import numpy as np

from attn_numba.kernels import numba_internals
from attn_numba.sim.python import compile_kernel, library, terms
from attn_numba.sim.report import Fault
from tests.sim.python.cells import kernel_of, run_cell

PARTICLE = np.dtype([("mass", "f4"), ("id", "i2"), ("at", "f4", 3)], align=True)
ARGUMENTS = {
    "a": np.zeros(4, np.float32),
    "m": np.zeros((4, 4), np.float32),
    "h": np.zeros(4, np.float16),
    "ii": np.zeros(4, np.int32),
    "uu": np.zeros(4, np.uint32),
    "zz": np.zeros(4, np.complex64),
    "pp": np.zeros(4, PARTICLE),
}
START = "i, f, u, x, z = cuda.threadIdx.x, a[0], uu[0], h[0], zz[0]\n"
GLOBALS = """
    import cmath, enum, functools, random, types, typing
    from numba import complex64, complex128, literal_unroll
    from numba.cuda import atomic, grid, laneid, libdevice, shared, threadIdx

    Cfg = typing.NamedTuple("Cfg", [("rows", int), ("shape", tuple), ("on", bool)])
    CFG, T, NESTED, L = Cfg(4, (2, 3), False), (2, 3), ((2, 3), 4), [1, 2]
    N, NP, NP32, OFF, NONE, S = 4, np.int64(4), np.int32(4), False, None, "ab"
    TAB, DT, E, K = np.arange(4.0), np.dtype("f4"), enum.IntEnum("E", "A"), type("K", (), {"n": 4})
    module = types.ModuleType("module")
    module.N = 4
    Mode, MODE = (Mode := enum.Enum("Mode", "SUM MAX")), Mode.SUM
    PACKED = np.dtype([("n", "i4"), ("wide", "f8")])
    extern = cuda.declare_device("extern", "float32(float32)")
    device = cuda.jit(device=True)

    def plain(x): return x
    @numba.njit
    def nj(x): return x
    @numba.njit("float32(float32)")
    def eager(x): return x
    @numba.vectorize
    def vectorized(x): return x
    @device
    def apply(function, x): return function(x)
    @device
    def mk(n): return len(cuda.local.array(n, float32))
    @device
    def ident(a): return a
    @device
    def row(a): return a[0]
    @device
    def view_of(a): return a.view(uint32)
    @device
    def pair(a): return a[:2], a[2:]
    @cuda.jit(device=True, inline="always")
    def pasted(a): return a[0]
    @device
    def opt(a, b=None, c=2): return a if b is None else a + b
    @device
    def flag(a, on): return a * 2.0 if on else a
    @device
    def pick(t, n): return t[n]
    @device
    def star(*a): return a[0]
    @device
    def rec(n): return 1 if n < 1 else n * rec(n - 1)
"""

_namespace = functools.cache(lambda: run_cell(GLOBALS))


def _kernel(snippet, ending):
    body = START + snippet + (f"\n{ending}" if re.search(r"\br\b", snippet) else "")
    return kernel_of(", ".join(ARGUMENTS), body, _namespace())


def simulated_type(snippet):
    """A type's name, "ok" if there is no `r`, "refused" or "unsupported"."""
    seen = ["ok"]

    def record(call, term):
        seen.append(_spell_term(term))
        return terms.NONE

    try:
        with mock.patch.dict(library.FUNCTIONS, {"cuda.nanosleep": record}):
            compile_kernel(_kernel(snippet, "cuda.nanosleep(r)"), tuple(ARGUMENTS.values()))
    except Fault as fault:
        assert fault.line.line > 3
        return {"compile-error": "refused", "unsupported": "unsupported"}[fault.kind]
    return seen[-1]


def _spell_term(term):
    if isinstance(term, terms.Tuple):
        return f"({', '.join(map(_spell_term, term.items))})"
    if isinstance(term, terms.ArrayTerm):
        return f"{term.dtype}[{term.ndim}{term.layout}]"
    return str(term.value if isinstance(term, terms.Static) else term.dtype)


def numba_type(snippet):
    from numba.cuda.compiler import compile_cuda

    kernel = _kernel(snippet, "probe = r")
    types = numba_internals.argument_types(kernel, tuple(ARGUMENTS.values()))
    try:
        with warnings.catch_warnings(action="ignore"), numba_internals._pretend_device((8, 0)):
            compiled = compile_cuda(kernel.py_func, numba.void, types, cc=(8, 0))
    except Exception:  # Numba refuses a kernel with all sorts of exceptions
        return "refused"
    found = compiled.type_annotation.typemap.get("probe")
    return "ok" if found is None else _spell_type(found)


def _spell_type(found):
    if hasattr(found, "types"):
        return f"({', '.join(map(_spell_type, found.types))})"
    if hasattr(found, "layout"):
        return f"{found.dtype}[{found.ndim}{found.layout}]"
    return str(getattr(found, "literal_type", found))


def random_snippet(seed):
    """Narrow and unsigned variables that change type in loops, where the order of Numba's inference shows."""
    pick = random.Random(seed).choice

    def atom():
        return pick([*"pqw" * 3, "u", "u", "i", "1", "int16(i)", "uint8(u)", *"f" * (seed % 3 == 0)])

    def statement(depth):
        if depth and pick([True, False]):
            header = pick(["for j in range(i):", "while a[0] > 0:", "if a[1] > 0:"])
            return f"{header}\n{textwrap.indent(block(depth - 1), '  ')}"
        a, b = atom(), atom()
        value = pick([a, f"{a} + {b}", f"{a} * {b}", f"{pick(['int32', 'uint32', 'uint16'])}({a})", f"opt({a}, {b})"])
        return f"{pick('pqw')} {pick(['=', '=', '+='])} {value}"

    def block(depth):
        return "\n".join(statement(depth) for _ in range(pick([1, 2])))

    return f"p, q, w = u, uint8(u), {pick(['u', 'i', 'int16(i)'])}\n{block(2)}\n{block(2)}\nr = p, q, w, p * q, w + w"
