"""Kernels compute what the same Python would, wherever Numba and Python agree."""

import textwrap
from typing import NamedTuple

import numpy as np
import pytest

from attn_numba import sim
from attn_numba.kernels.numba_internals import compile_ptx
from attn_numba.sim import ptx
from tests.sim.python.cells import kernel_of, launch, outputs, run_cell

THREADS = 12
SETUP = """
    from typing import NamedTuple
    class Pair(NamedTuple):
        low: int
        high: int
    TABLE, STEPS, LIMITS = np.arange(24).reshape(4, 6) ** 2, (3, 1, 4), Pair(2, 9)

    @device
    def sign(x):
        if x > 5:
            return 1
        elif x < 5:
            return -1
        return 0

    @device
    def first_multiple(x, of=3, start=1):
        for n in range(start, 50):
            if n * x % of == 0:
                return n, sign(x)
        return -1, 0

    def adding(amount):
        @device
        def add(x):
            x += amount
            return x
        return add
    add_two = adding(2)

    @device
    def twice(function, x):
        return function(function(x))

    @device
    def bump(cell):
        cell[0] += 1
        return cell[0]
"""

PROGRAMS = {
    "while": "n = i + 1\nr = 0\nwhile n != 1:\n  n = 3 * n + 1 if n & 1 else n // 2\n  r += 1",
    "break and continue": "r = 0\nfor j in range(9):\n  if j == i: continue\n  if j > i + 2: break\n  r += j",
    "loop else": "for j in range(5):\n  if j == i:\n    r = 10 * j\n    break\nelse:\n  r = -1",
    "while True": "r = i\nwhile True:\n  r += 3\n  if r % 4 == 0: break",
    "nested loops": "r = 0\nfor a in range(i):\n  for b in range(a, 0, -2):\n    if b == 3: break\n    r += a * b",
    "a step for each thread": "r = 0\nfor j in range(3, 2 * i - 9, (i & 1) * 4 - 2): r = 2 * r + j",
    "bounds are read once": "n = i\nr = 0\nfor j in range(n):\n  n -= 1\n  j += 5\n  r += j",
    "the counter outlives its loop": "r = -1\nfor r in range(i): pass",
    "swap": "a, b = i, 1\nfor j in range(i): a, b = b, a + b\nr = a",
    "nested unpacking": "(a, b), c = (i, 2), 3\nx = y = a * b\nr = x + y + c",
    "tuple index": "r = STEPS[i % 3] + STEPS[-1] + STEPS[i % 3 - 3] + len(STEPS[1:])",
    "tuple of tuples": "a, b = ((i + 1, 1), (2 * i, 3))[i & 1]\nr = a + b",
    "comparing": "r = ((i, 2) < (3, i)) + 2 * ((i, 1) == (4, 1)) + 4 * (i in STEPS) + 8 * (i in range(1, 9, 3))",
    "named tuples": "p = Pair(i + 1, 7) if i & 1 else Pair(high=i + 2, low=1)\nr = p.low * p.high + LIMITS.high",
    "enumerate and zip": "r = 0\nfor n, (a, b) in enumerate(zip(STEPS, TABLE[i % 4]), 1): r += n * a * b",
    "short circuits": "r = (i < 6 and TABLE[1, i] > 50) + 2 * (i >= 6 or TABLE[0, i] > 4) + (i % 3 or 9)",
    "chained comparison": "r = 2 <= i < 6 < TABLE[0, i] + 1",
    "floor division": "r = (i - 6) // 4 * 100 + (i - 6) % -4 + divmod(-i, 5)[1] + int((i - 6.5) // 2 + (i - 6.5) % 2)",
    "powers": "r = i ** 3 + 2 ** i + (-1) ** i + int(2.0 ** (i - 3) * 8)",
    "builtins": "r = max(i, 3, 5) + min((i, 4)) + abs(i - 6) + round(i / 2) + sum(STEPS)",
    "rounding": "r = int(round(i / 7, 1) * 10.01)",
    "math": "r = int(1000 * (math.exp(i / 9) + math.sqrt(i) + math.atan2(i, 3)))",
    "special functions": "r = int(1000 * (math.erf(i / 5) + math.gamma(i / 3 + 0.4)))",
    "calls": "a, b = first_multiple(i, start=2)\nr = 10 * a + b + first_multiple(i, 4)[0] + sign(i) * sign(9 - i)",
    "closures": "r = twice(add_two, i) + i",
    "inner functions": "k = i\ndef f(x, y=2): return x * y + k\nk += 1\nr = f(3) + (lambda z: z - k)(1)",
    "slices": "s = TABLE[i % 4, i - 8 : 7 - i // 2]\nr = len(s) * 1000 + s.sum()",
    "reversed slices": "r = 0\nfor x in TABLE[::-1, 2][i % 5 :: -2]: r = 3 * r + x",
    "views": "r = TABLE.T[i % 6, 1] + TABLE[..., 1][2] + TABLE[-1, -2] + max(TABLE[i % 4])",
    "an array on each path": "row = TABLE[0] if i & 1 else TABLE[2, 1:]\nr = row[3] + row.size",
    "order of evaluation": "c = local(1)\nc[0] = i\nr = c[0] * 100 + bump(c) * 10 + c[0]",
    "elements swap": "c = local(2)\nc[:] = i + 1, 3\nc[0], c[1] = c[1], c[0]\na, b = c\nr = 20 * a + b",
    "filling": "c = local((2, 3))\nc.fill(1)\nc[i & 1, 1:] = i\nr = c.sum() + c[0, 2]",
}


def in_python(name):
    host = run_cell("device = lambda f: f\nlocal = lambda shape: np.zeros(shape, int)\n" + textwrap.dedent(SETUP))
    results = []
    for i in range(THREADS):
        exec(PROGRAMS[name], variables := host | {"i": i})
        results.append(int(variables["r"]))
    return results


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize("front_end", ["python", pytest.param("ptx", marks=[pytest.mark.numba_cuda, pytest.mark.slow])])
def test_a_kernel_agrees_with_python(name, front_end):
    """Going through PTX shows that Numba compiles these programs, and means the same by them."""
    body = PROGRAMS[name].replace("local(", "cuda.local.array(dtype=int64, shape=")
    setup = run_cell("device = cuda.jit(device=True)\n" + textwrap.dedent(SETUP))
    kernel, out = kernel_of("out", f"i = cuda.threadIdx.x\n{body}\nout[i] = r", setup), np.zeros(THREADS, np.int64)
    if front_end == "ptx":
        kernel = ptx.from_numba(compile_ptx(kernel, [out], (9, 0)))
    report = sim.launch(kernel, 1, THREADS, out)
    assert report.ok, report.findings
    assert out.tolist() == in_python(name)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("int32(2**31 - 1) + i", [2**31 - 1, 2**31]),
        ("int32(2**31 - 1 + i)", [2**31 - 1, -(2**31)]),
        ("(uint32(i) - uint32(1)) >> 60", [15, 0]),
        ("-uint32(i)", [0, 2**32 - 1]),
        ("7 // i + 7 % i", [0, 7]),
        ("int(-1.5 - i)", [-1, -2]),
        ("float32(i).view(uint32)", [0, 0x3F800000]),
        ("float16(2048) + float16(i)", [2048, 2048]),
        ("cuda.popc(int32(-i)) + cuda.clz(uint32(i)) + 100 * cuda.ffs(8 * i)", [32, 463]),
        ("cuda.brev(uint32(i))", [0, 2**31]),
        ("cuda.selp(i > 0, 3, 4) + cuda.warpsize + cuda.lanemask_lt()", [36, 36]),
        ("max(float32(math.nan), float32(i))", [0, 1]),
        ("cuda.fma(float32(i), float32(3), float32(4)) + cuda.libdevice.exp2f(i)", [5, 9]),
    ],
)
def test_where_numba_differs_from_python(expression, expected):
    assert outputs(f"out[i] = {expression}", 2) == expected


def test_a_variable_takes_the_widest_type_of_its_paths():
    body = """
        x = float32(2**24)
        if i == 1:
            x = {}
        out[i] = x + float32(1)
    """
    assert outputs(body.format("float32(0)"), 2) == [2**24, 1]
    assert outputs(body.format("0.0"), 2) == [2**24 + 1, 1]


def test_reshape():
    assert outputs("out[i] = flat.reshape(2, -1)[1, i] + flat[2:].reshape((3, 2))[2, 1]", flat=np.arange(8)) == [
        11,
        12,
        13,
        14,
    ]


def test_a_three_dimensional_grid():
    out = np.zeros((4, 6, 2, 2), np.int64)
    body = """
        x, y, z = cuda.grid(3)
        out[x, y, z] = cuda.blockIdx.y * 10 + cuda.threadIdx.y, cuda.gridsize(3)[1] * cuda.gridDim.x * cuda.blockDim.z
    """
    assert launch(body, (2, 2, 1), (2, 3, 2), out=out).ok
    assert (out[..., 0] == np.array([0, 1, 2, 10, 11, 12])[:, None]).all()
    assert (out[..., 1] == 24).all()


def test_dynamic_shared_memory_is_one_buffer_under_every_type():
    body = """
        words, reals = cuda.shared.array(0, uint32), cuda.shared.array(0, float32)[2:]
        reals[i] = 1
        cuda.syncthreads()
        out[i] = words[3 - i] + len(words) + len(words.view(uint8))
    """
    assert outputs(body, 2, shared_bytes=16) == [0x3F800000 + 20] * 2


def test_a_device_function_has_one_shared_array_however_often_it_is_called():
    setup = """
        @cuda.jit(device=True)
        def exchange(value, write):
            cell = cuda.shared.array(1, int64)
            if write:
                cell[0] = value
            cuda.syncthreads()
            return cell[0]
    """
    assert outputs("exchange(i + 5, i == 1)\nout[i] = exchange(i + 0, i < 0)", 2, setup=setup) == [6, 6]


def test_warp_and_block_instructions():
    lanes = np.arange(32)
    assert outputs("out[i] = cuda.shfl_up_sync(-1, i, 2)", 32) == [0, 1, *range(30)]
    assert outputs("out[i] = cuda.ballot_sync(-1, i >= 31)", 32) == [-(2**31)] * 32
    assert outputs("out[i] = cuda.match_any_sync(-1, i // 4)", 32) == np.int32(15 << lanes // 4 * 4).tolist()
    assert outputs("if i < 3:\n  out[i] = cuda.activemask()") == [7, 7, 7, 0]
    assert outputs("out[i] = cuda.syncthreads_count(i & 2) + 100 * cuda.syncthreads_and(i)", 40) == [20] * 40


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("add(cells, (0, 1), i)", 11),
        ("sub(cells[0], 1, 1)", 1),
        ("max(cells, (0, 1), 3 * i)", 9),
        ("min(cells, (0, 1), i + 2)", 2),
        ("xor(cells, (0, 1), 1 << i)", 10),
        ("inc(cells, (0, 1), 6)", 2),
        ("cas(cells, (0, 1), 5, i + 20)", 20),
        ("compare_and_swap(cells[0, 1:], 5, 8)", 8),
    ],
)
def test_atomics(call, expected):
    cells = np.full((1, 2), 5, np.uint32)
    assert launch(f"i = cuda.threadIdx.x\ncuda.atomic.{call}", cells=cells).ok
    assert cells.tolist() == [[5, expected]]


def test_any_import_alias():
    kernel = run_cell("""
        import math as m, numba.cuda as gpu, numpy
        from math import sqrt as root
        from numba import float32 as real
        from numba.cuda import grid as where, syncthreads as wait
        @gpu.jit
        def kernel(out):
            tile = numba.cuda.shared.array(4, numpy.float32)
            me = gpu.threadIdx
            tile[me.x] = root(real(where(1) ** 2)) + m.floor(m.pi)
            wait()
            out[me.x] = tile[3 - me.x]
    """)["kernel"]
    out = np.zeros(4)
    assert sim.launch(kernel, 1, 4, out).ok
    assert out.tolist() == [6, 5, 4, 3]


def test_arguments_of_every_kind():
    class Options(NamedTuple):
        scale: int
        table: np.ndarray

    strided = np.arange(20).reshape(4, 5)[::-1, ::2]
    body = "out[i] = options.table[i, 1] * options.scale + pair[1] + single[()] + (absent is None) + flag"
    given = {"options": Options(2, strided), "pair": (0.5, np.int8(3)), "single": np.array(10), "absent": None}
    assert outputs(body, flag=True, **given) == (strided[:, 1] * 2 + 15).tolist()


def test_print(capsys):
    assert launch(
        "i = cuda.threadIdx.x\nif i < 2: print('x', i, i / 2, (i, i > 0))\nif i == 3: print(cuda.threadIdx)"
    ).ok
    assert capsys.readouterr().out == "x 0 0.000000 (0, False)\nx 1 0.500000 (1, True)\n(3, 0, 0)\n"


def test_a_variable_may_hold_any_member_of_an_enum():
    setup = """
        import enum
        Mode, Level = enum.Enum("Mode", {"SUM": 5, "MAX": 7}), enum.IntEnum("Level", "LOW HIGH")
        @cuda.jit(device=True)
        def mode_of(i): return Mode.SUM if i % 2 else Mode["MAX"]
    """
    body = (
        "level = Level.LOW if i < 2 else Level.HIGH\nout[i] = mode_of(i).value * level.value + (mode_of(i) is Mode.SUM)"
    )
    assert outputs(body, setup=setup) == [7, 6, 14, 11]


def test_an_atomic_truncates_its_indices():
    counts = np.zeros((2, 3), np.int32)
    assert launch("cuda.atomic.add(counts, (True, cuda.threadIdx.x * 0.7), 1)", counts=counts).ok
    assert counts.tolist() == [[0, 0, 0], [2, 1, 1]]


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "any", "all", "argmax", "argmin"])
@pytest.mark.parametrize("form", ["np.{}(x[i])", "x[i].{}()"])
def test_reductions_are_numpys(name, form):
    x = np.array([[0, 0, 0], [1, 3, 3], [2, 0, -4], [1, np.nan, np.nan]])
    found = outputs(f"out[i] = {form.format(name)}", dtype=float, x=x)
    np.testing.assert_allclose(found, getattr(np, name)(x, axis=1))


def test_a_list_after_in_is_a_tuple():
    assert outputs("for a, b in [(1, 2), (3, 4)]:\n  out[i] += a * b * (i in [0, a])") == [14, 2, 0, 12]


def test_cache_hints_are_plain_loads_and_stores():
    assert outputs("cuda.stcs(out, i, cuda.ldcg(x, (1, i)))", x=np.arange(8).reshape(2, 4)) == [4, 5, 6, 7]
