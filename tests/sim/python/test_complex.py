"""Complex numbers, against Python's own, against Numba's PTX, and against a GPU."""

import cmath

import numpy as np
import pytest
from numba import cuda

from attn_numba import sim
from attn_numba.kernels.numba_internals import compile_ptx
from attn_numba.sim import ptx
from tests.sim.python.cells import kernel_of, launch, run_cell

TYPES = [np.complex64, np.complex128]
CIRCULAR = [f"{inverse}{name}{h}" for inverse in ("", "a") for name in ("sin", "cos", "tan") for h in ("", "h")]
FUNCTIONS = ["exp", "log", "log10", "sqrt", "phase", *CIRCULAR]
EXPRESSIONS = [
    *("a + b", "a - b", "a * b", "a / b", "a ** b", "a ** 2", "-a", "a * 2 + 1j", "1.5 / a", "abs(a)", "a.conjugate()"),
    *("complex(b.imag, a.real)", "a == b", "a != a", "a if a.real > 0 else b.imag", "cmath.log(a, b)"),
    *("cmath.rect(a.real, b.real)", "cmath.polar(a)[0]", "cmath.isfinite(a)"),
    *(f"cmath.{name}(a)" for name in FUNCTIONS),
]
N = 64


def every_expression(dtype):
    lines = [f"out[{number}, i] = {text}" for number, text in enumerate(EXPRESSIONS)]
    body = "\n".join(["i = cuda.grid(1)", "a, b = x[i], y[i]", *lines])
    x, y = np.random.default_rng(0).uniform(-2, 2, (2, N, 2)).view(complex)[..., 0].astype(dtype)
    return kernel_of("out, x, y", body, run_cell("import cmath")), np.zeros((len(EXPRESSIONS), N), complex), x, y


def assert_close(ours, theirs, dtype):
    for text, mine, other in zip(EXPRESSIONS, ours, theirs, strict=True):
        tolerance = 100 * np.finfo(dtype).eps
        np.testing.assert_allclose(mine, other, rtol=tolerance, atol=tolerance, err_msg=text)


@pytest.mark.parametrize("dtype", TYPES)
def test_arithmetic_is_pythons(dtype):
    kernel, out, x, y = every_expression(dtype)
    assert sim.launch(kernel, 2, N // 2, out, x, y).ok
    pairs = [{"a": complex(a), "b": complex(b), "cmath": cmath} for a, b in zip(x, y, strict=True)]
    assert_close(out, [[eval(text, pair) for pair in pairs] for text in EXPRESSIONS], dtype)


@pytest.mark.numba_cuda
@pytest.mark.slow
@pytest.mark.parametrize("dtype", TYPES)
def test_arithmetic_is_that_of_numbas_ptx(dtype):
    kernel, out, x, y = every_expression(dtype)
    theirs = out.copy()
    assert sim.launch(ptx.from_numba(compile_ptx(kernel, (out, x, y), (9, 0))), 2, N // 2, theirs, x, y).ok
    assert sim.launch(kernel, 2, N // 2, out, x, y).ok
    assert_close(out, theirs, dtype)


@pytest.mark.gpu
@pytest.mark.filterwarnings("ignore:.*Grid size")
@pytest.mark.parametrize("dtype", TYPES)
def test_arithmetic_is_the_gpus(dtype):
    kernel, out, x, y = every_expression(dtype)
    on_device = [cuda.to_device(array) for array in (out, x, y)]
    kernel[2, N // 2](*on_device)
    assert sim.launch(kernel, 2, N // 2, out, x, y).ok
    assert_close(out, on_device[0].copy_to_host(), dtype)


def test_the_mandelbrot_set():
    mandel = run_cell("""
        @cuda.jit(device=True)
        def mandel(x, y, limit):
            c, z = complex(x, y), 0.0j
            for turn in range(limit):
                z = z * z + c
                if z.real * z.real + z.imag * z.imag >= 4:
                    return turn
            return 255
    """)
    kernel = kernel_of("image", "x, y = cuda.grid(2)\nimage[y, x] = mandel(x / 8 - 2, y / 8 - 1, 20)", mandel)
    image = np.zeros((16, 24), np.uint8)
    assert sim.launch(kernel, (3, 2), (8, 8), image).findings == []
    assert image.tolist() == [
        [mandel["mandel"].py_func(x / 8 - 2, y / 8 - 1, 20) for x in range(24)] for y in range(16)
    ]


@pytest.mark.parametrize("dtype", TYPES)
def test_through_every_kind_of_memory(dtype):
    body = """
        i = cuda.threadIdx.x
        shared, local = cuda.shared.array(4, z.dtype), cuda.local.array(2, z.dtype)
        local[i % 2] = z[i] * scale
        shared[i] = local[i % 2] + TABLE[i]
        cuda.syncthreads()
        z[i] = shared[3 - i]
        cuda.atomic.add(total.imag, 0, z.real[i])
    """
    z, total = (np.arange(4) * (1 + 2j)).astype(dtype), np.zeros(1, dtype)
    expected = (z * 1j + 10)[::-1]
    assert launch(body, setup="TABLE = np.full(4, 10 + 0j)", z=z, total=total, scale=1j).ok
    assert (z.tolist(), total[0]) == (expected.tolist(), expected.real.sum() * 1j)


def test_an_element_is_loaded_as_its_two_parts():
    counters = launch("z = x[cuda.threadIdx.x]", block=32, x=np.zeros(32, np.complex64)).counters
    assert (counters.global_load_requests, counters.global_load_efficiency) == (2, 0.5)


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ("z[0] = cuda.threadIdx.x", "race", "z[0]"),
        ("z[4] = 1", "out-of-bounds", "z[4]"),
        ("s = cuda.shared.array(2, z.dtype)\ns.real[0] = 1\nw = s[0]", "uninitialised-read", "s[0]"),
        ("w = 1 / z[0]", "assertion", "complex zero"),
        ("w = z[0] * 1j", "float64", "complex64(1j)"),
        ("z.real[0] = z[1]", "compile-error", ".real"),
    ],
)
def test_findings(body, kind, words):
    finding = launch(body, block=1 + (kind == "race"), z=np.zeros(4, np.complex64)).findings[0]
    assert finding.kind == kind
    assert words in finding.message
