"""What the options and signatures of `@cuda.jit` mean, and when globals are frozen."""

import numpy as np
import pytest

from attn_numba import sim
from attn_numba.sim.device import KernelFault
from attn_numba.sim.intercept import intercepted
from tests.sim.python.cells import kernel_of, run_cell

GLOBALS = "import types\nGAIN, TABLE, config = 2, np.ones(1), types.ModuleType('config')\nconfig.bias = 3\n"
CHANGES = "GAIN, TABLE[0], config.bias = 20, 10, 30"
READ = "GAIN + TABLE[0] + config.bias"


@pytest.fixture(autouse=True)
def simulated():
    with intercepted():
        yield


def result(kernel, dtype=np.float64):
    out = np.zeros(1, dtype)
    report = sim.launch(kernel, 1, 1, out)
    assert report.ok, report.findings
    return out[0]


@pytest.mark.parametrize(
    ("of_function", "of_kernel", "expected"),
    [
        ("device=True", "", 60),
        ("device=True", "'void(float64[:])'", 6),
        ("device=True", "['void(int32[:])', 'void(float64[:])']", 6),
        ("'float64()', device=True", "", 6),
    ],
)
def test_a_signature_freezes_globals_at_the_decorator(of_function, of_kernel, expected):
    function = f"@cuda.jit({of_function})\ndef read(): return {READ}\n"
    cell = run_cell(f"{GLOBALS}{function}@cuda.jit({of_kernel})\ndef kernel(out): out[0] = read()\n{CHANGES}")
    assert result(cell["kernel"]) == expected


@pytest.mark.parametrize(("options", "expected"), [("", 6), ("inline='always'", 60)])
def test_a_device_function_keeps_what_it_saw_for_the_next_kernel(options, expected):
    cell = run_cell(f"{GLOBALS}@cuda.jit(device=True, {options})\ndef read(): return {READ}")
    assert result(kernel_of("out", "out[0] = read()", cell)) == 6
    run_cell(CHANGES, cell)
    assert result(kernel_of("out", "out[0] = read()", cell)) == expected


def test_other_argument_types_see_the_globals_afresh():
    cell = run_cell(GLOBALS)
    kernel = kernel_of("out", f"out[0] = {READ}", cell)
    assert result(kernel) == 6
    run_cell(CHANGES, cell)
    assert (result(kernel), result(kernel, np.int64)) == (6, 60)


def test_a_kernel_that_did_not_compile_has_frozen_nothing():
    cell = run_cell("INDEX = 0.0")
    kernel = kernel_of("out", "out[INDEX] = 1", cell)
    assert not sim.launch(kernel, 1, 1, np.zeros(1)).ok
    cell["INDEX"] = 0
    assert result(kernel) == 1


def test_of_a_device_array_only_the_address_is_frozen():
    cell = run_cell("counts = cuda.to_device(np.arange(4))[1:]")
    kernel = kernel_of("out", "counts[0] += 1\nout[0] = counts[0]", cell)
    assert result(kernel) == 2
    cell["counts"][0] = 10
    assert (result(kernel), cell["counts"].copy_to_host().tolist()) == (11, [11, 2, 3])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("@cuda.jit('void(float32[:])')\ndef f(x): x[0] = later(x[0])", "`later` is not defined"),
        ("@cuda.jit('float32(float32)', device=True)\ndef f(x): return x[0]", "cannot be indexed"),
        ("@cuda.jit('float32(complex64)', device=True)\ndef f(x): return x", "declared to return float32"),
        ("@cuda.jit('float32(float32)', device=True)\ndef f(x): pass", "declared to return float32"),
    ],
)
def test_with_a_signature_a_refusal_comes_at_the_decorator(text, words):
    with pytest.raises(KernelFault, match=f"compile-error: .*{words}"):
        run_cell(text)


def test_what_cannot_be_simulated_waits_for_the_launch():
    cell = run_cell("""
        @cuda.jit("i8(i8)", device=True)
        def fib(n):
            if n < 2: return n
            return fib(n - 1) + fib(n - 2)
    """)
    (finding,) = sim.launch(kernel_of("", "fib(5)", cell), 1, 1).findings
    assert (finding.kind, finding.line) == ("unsupported", 4)


def test_one_signature_takes_integers_of_the_other_sign():
    kernel = run_cell("@cuda.jit('void(int32[:])')\ndef kernel(out): out[0] -= 1")["kernel"]
    assert result(kernel, np.uint32) == 2**32 - 1
    assert sim.launch(kernel, 1, 1, np.zeros(1, np.float32)).findings[0].kind == "compile-error"


def test_a_device_function_cannot_be_launched():
    (finding,) = sim.launch(run_cell("@cuda.jit(device=True)\ndef f(): pass")["f"], 1, 1).findings
    assert (finding.kind, finding.line) == ("compile-error", 1)


@pytest.mark.parametrize(
    "text", ["x[0] / x[1]", "n / n", "n // n", "n % n", "x[0] % x[1]", "divmod(n, n)[0]", "n ** -1"]
)
@pytest.mark.parametrize("debug", [True, False])
def test_only_debug_makes_a_division_by_zero_raise(text, debug):
    kernel = run_cell(f"@cuda.jit(debug={debug}, opt=False)\ndef kernel(x, n): x[0] = {text}")["kernel"]
    assert [finding.kind for finding in sim.launch(kernel, 1, 1, np.zeros(2), 0).findings] == ["assertion"] * debug
    assert sim.launch(kernel, 1, 1, np.ones(2), 1).findings == []


def test_debug_does_not_reach_into_a_device_function():
    cell = run_cell("""
        @cuda.jit(device=True)
        def inverse(x): return 1 / x
        @cuda.jit(debug=True, opt=False)
        def kernel(out): out[0] = inverse(out[0])
    """)
    assert result(cell["kernel"]) == np.inf
