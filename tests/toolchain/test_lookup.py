"""Kernels are found by the names that C++ gives them."""

from pathlib import Path

import numpy as np
import pytest

from attn_numba import gpu, sim, toolchain
from attn_numba.device import CudaKernel
from attn_numba.toolchain.definitions import defined_at, definitions

SOURCE = Path(__file__).with_name("published.cu")

# The name; then what the kernel writes, and what it calls its array.
KERNELS = [
    ("plain", 1, "first"),
    ("internal", 2, "second"),
    ("in_c", 3, "third"),
    ("anonymous", 4, "fourth"),
    ("nested", 5, "fifth"),
    ("inner :: twin", 6, "sixth"),
    ("deep<7>", 7, "seventh"),
    ("::other::twin", 8, "eighth"),
    ("other::plain", 9, "ninth"),
    ("_Z10overloadedPi", 10, "tenth"),
    ("overloaded(unsigned* eleventh)", 11, "eleventh"),
    (" fill < int,3*4 > ", 12, "twelfth"),
    ("fill<unsigned int>", 13, "twelfth"),
    ("fill<int, 0>", 14, "special"),
    ("declared_first", 15, "late"),
    ("by_macro", 16, "argument 1"),
    ("in_header<false>", 17, "theirs"),
]


def compiles(test):
    return pytest.mark.nvcc(pytest.mark.slow(test))


def arguments(name, x):
    return (x, 2) if name == "internal" else (x,)


@compiles
def test_each_form_runs_on_the_simulator_and_keeps_its_parameters_names(each_compiler):
    for name, value, array in KERNELS:
        kernel, x = CudaKernel(SOURCE, name), np.zeros(4, np.int32)
        assert sim.launch(kernel, 1, 4, *arguments(name, x)).ok and x.tolist() == [value] * 4, name
        (finding,) = sim.launch(kernel, 1, 5, *arguments(name, x)).findings
        assert finding.kind == "out-of-bounds" and f"{array} holds 4" in finding.message, name


@compiles
@pytest.mark.gpu
def test_each_form_runs_on_the_gpu(each_compiler):
    device = gpu.Gpu()
    for name, value, _ in KERNELS:
        x = device.to_device(np.zeros(4, np.int32))
        device.launch(CudaKernel(SOURCE, name), 1, 4, *arguments(name, x))
        assert device.to_host(x).tolist() == [value] * 4, name


@compiles
def test_the_machine_code_has_the_symbol_that_is_given_with_it(each_compiler):
    cubin, symbol = toolchain.find_kernel(SOURCE, "anonymous").cubin()
    assert "9anonymous" in symbol and f".text.{symbol}\0".encode() in cubin


@compiles
def test_a_templates_shared_array_is_named_with_its_own_type_and_size():
    (finding,) = sim.launch(CudaKernel(SOURCE, "reverse<double, 3>"), 1, 4, np.ones(4)).findings
    assert "tile[3]" in finding.message


@compiles
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("plane", "no __global__ function named plane"),
        ("commented_out", "no __global__ function named commented_out"),
        ("", "no __global__ function"),
        ("fill<int", "no __global__ function named fill<int"),
        ("fil<int>", "no __global__ function named fil<int>"),
        ("fill<3, int>", "named fill<3, int>. Check the arguments"),
        ("fill<flaot>", 'The compiler says: identifier "flaot" is undefined'),
        ("fill", "fill as a template"),
        ("deep", "deep as a template"),
        ("twin", "several kernels named twin"),
        ("overloaded", '"overloaded(int* tenth)" or "overloaded(unsigned* eleventh)"'),
    ],
)
def test_a_name_that_picks_no_kernel_gets_the_list(name, words):
    with pytest.raises(ValueError) as raised:
        sim.launch(CudaKernel(SOURCE, name), 1, 1)
    assert words in str(raised.value)
    assert "It has anonymous, by_macro, declared_first, fill<typename T, int N = 13>, in_c," in str(raised.value)


@compiles
def test_a_fault_in_a_templates_body_is_a_compile_error_at_its_line():
    with pytest.raises(toolchain.CompileError, match=r"published\.cu\(55\).*a tile needs elements"):
        toolchain.find_kernel(SOURCE, "reverse<int, 0>")


@pytest.mark.parametrize(
    ("text", "name", "parameters"),
    [
        ("__global__ void k(void) {}", "k", []),
        ("void __global__ k(int, unsigned int, half *h) {}", "k", ["argument 1", "argument 2", "h"]),
        ("__global__ BOUNDS(128) void k(Pair<int, 2> p, float x[2][N + 1]) {}", "k", ["p", "x"]),
        ("__global__ void __cluster_dims__(2, (1)) k(int a /* b, c */,\n // d,\n int e) noexcept {}", "k", ["a", "e"]),
        ('auto s = "}{"; namespace a { namespace { inline namespace b { __global__ void k() {} } } }', "a::b::k", []),
        ("namespace a { struct S {}; } template <class T = Pair<int, 2>> __global__ void k(T&& t) {}", "k", ["t"]),
        ("#define OPEN \\\n namespace a {\n__global__ void k(int n = 1 << 4, int m = f(1, 2)) {}", "k", ["n", "m"]),
    ],
)
def test_a_definition_is_read_from_the_text(text, name, parameters):
    (found,) = definitions(text)
    assert (toolchain.kernel_names(text), found.parameter_names) == ([name], parameters)


def test_a_line_tells_apart_two_heads_that_share_a_body():
    text = "#if WIDE\n__global__ void k(long* wide) {\n#else\n__global__ void k(int* narrow) {\n#endif\n}\n"
    assert [defined_at(text, line).parameter_names for line in (2, 4)] == [["wide"], ["narrow"]]
