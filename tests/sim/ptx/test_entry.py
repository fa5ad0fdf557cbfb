import numpy as np
import pytest

from attn_numba import sim, toolchain
from attn_numba.device import CudaKernel
from attn_numba.sim import ptx
from attn_numba.toolchain import build
from attn_numba.toolchain.nvrtc import find_nvrtc
from tests.sim.planted import BUGS
from tests.sim.ptx.cuda_kernels import kernel, marked

pytestmark = pytest.mark.nvcc


def test_numbers_arrays_and_structs_reach_the_kernel_and_variables_start_afresh():
    source, picks = np.arange(8, dtype=np.float32), tuple(np.array([3, 1, 7, 0], np.int16))
    for _ in range(2):
        out, job = np.zeros(5), (np.int8(-1), source, picks, np.float64(0.5))

        assert sim.launch(kernel("take_arguments"), 1, 4, out, job, True, 2, 2**40).ok
        assert out.tolist() == [*(-(pick * 0.5 + 1 + 2**40) for pick in (3, 1, 7, 0)), 11]


@pytest.mark.parametrize(
    ("name", "args", "error", "words"),
    [
        ("speak", (), TypeError, "1 parameters, and 0"),
        ("speak", (np.int64(1),), TypeError, "has 4 bytes; its argument, 8"),
        ("speak", (1.5,), TypeError, "cannot take 1.5"),
        ("speak", (2**32,), ValueError, "32 bits"),
        ("speak", ("one",), TypeError, "not 'one'"),
        ("spoke", (1,), ValueError, "no .* named spoke. It has .*speak"),
    ],
)
def test_arguments_that_do_not_fit_are_refused(name, args, error, words):
    with pytest.raises(error, match=words):
        sim.launch(kernel(name), 1, 1, *args)


def test_a_grid_stride_sum_with_dynamic_shared_memory():
    x, total = np.arange(1000, dtype=np.float32), np.zeros(1, np.float32)

    assert sim.launch(kernel("bounded_sum"), 3, 96, x, total, 1000, shared_bytes=12).ok
    assert total[0] == x.sum()
    (finding,) = sim.launch(kernel("bounded_sum"), 3, 96, x, total, 1000, shared_bytes=8).findings
    assert "writes partial[2]" in finding.message


def test_an_unset_variable_that_is_never_used_is_no_finding():
    out = np.ones(7, np.float32)

    assert sim.launch(kernel("differences"), 1, 1, np.arange(7, dtype=np.float32) ** 2, out, 7).ok
    assert out.tolist() == [0, 1, 3, 5, 7, 9, 11]


def test_half_precision_atomics():
    pair, single = np.zeros(2, np.float16), np.zeros(2, np.float16)

    assert sim.launch(kernel("add_halves"), 2, 5, pair, single).ok
    assert (pair.tolist(), single.tolist()) == ([10, 20], [0, 30])


def test_a_loop_with_two_ways_in_runs_and_its_lanes_meet_again():
    out = np.ones(33, np.int32)
    report = sim.launch(kernel("tangled"), 1, 32, out)

    assert report.ok
    assert out[:32].tolist() == [n // 2 * 11 + n % 2 if n else 10 for n in np.arange(32) ^ 1]
    assert report.counters.shuffles == 1


def test_printf_and_assert(capsys):
    (finding,) = sim.launch(kernel("speak"), 1, 2, 1).findings

    assert capsys.readouterr().out == "first  0: 0.25 1099511627776%\nnext  1: 0.25 1099511627776%\n"
    assert (finding.kind, finding.file, finding.line) == ("assertion", *marked("asserts"))
    assert finding.message == "Thread 1 fails assert(threadIdx.x < n)."


def test_what_is_not_modelled_is_a_finding_only_if_a_thread_gets_there():
    out = np.zeros(1, np.int64)
    (finding,) = sim.launch(kernel("read_clock"), 1, 1, out, True).findings

    assert (finding.kind, finding.file, finding.line) == ("unsupported", *marked("unsupported"))
    assert sim.launch(kernel("read_clock"), 1, 1, out, False).ok
    assert "calls itself" in sim.launch(kernel("recurse"), 1, 1, np.full(1, 5, np.int32)).findings[0].message


def test_launch_bounds_are_a_limit():
    assert sim.launch(kernel("small_blocks"), 1, 64).ok
    assert sim.launch(kernel("small_blocks"), 1, 65).findings[0].kind == "launch-limit"


def test_a_shared_element_is_named_as_its_declaration_shapes_it():
    (bug,) = (bug for bug in BUGS if bug.name == "cu_reads_padding")

    assert bug.simulate().findings[0].sites[0].element == "tile[0, 8]"


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["default", "nvrtc"])
def test_findings_and_advice_land_on_the_authors_lines_in_any_file(compiler, tmp_path, monkeypatch):
    if compiler == "nvrtc":
        nvrtc = find_nvrtc() or pytest.skip("NVRTC is not installed")
        monkeypatch.setattr(build, "require_compiler", lambda: nvrtc)
    folder = tmp_path / "José's work" / "include"
    folder.mkdir(parents=True)
    (folder / "helper.cuh").write_text("\n__device__ void bump(float* at) {\n atomicAdd(at, 1.0f);\n}\n")
    text = '#include "helper.cuh"\nextern "C" __global__ void k(float* x) {\n x[0] = x[1] * 0.1;\n bump(x + 2);\n}\n'
    source = folder / "my kernel.cu"
    source.write_text(text, encoding="utf-16", newline="\r\n")
    report = sim.launch(CudaKernel(source, "k"), 1, 1, np.ones(2, np.float32))

    assert [(finding.kind, finding.file, finding.line) for finding in report.findings] == [
        ("out-of-bounds", str(folder / "helper.cuh"), 3),
        ("float64", str(source), 3),
    ]
    assert "x[2]" in report.findings[0].message


def test_a_file_that_does_not_compile_raises_with_the_compilers_words(tmp_path):
    source = tmp_path / "broken.cu"
    source.write_text('extern "C" __global__ void k() { nonsense; }')

    with pytest.raises(toolchain.CompileError, match="nonsense"):
        sim.launch(CudaKernel(source, "k"), 1, 1)


@pytest.mark.numba_cuda
@pytest.mark.slow
@pytest.mark.parametrize("name", ["py_no_barrier_before_reload", "py_barrier_in_ragged_loop", "py_histogram"])
def test_numbas_own_ptx_gives_the_same_findings(name):
    from attn_numba.kernels import numba_internals
    from tests.sim import planted

    (bug,) = (bug for bug in BUGS if bug.name == name)
    entry = ptx.from_numba(numba_internals.compile_ptx(bug.kernel, planted.arguments(), (9, 0)))
    report = sim.launch(entry, planted.GRID, planted.BLOCK, *planted.arguments())

    assert [(f.kind, f.file, f.line) for f in report.findings] == [
        (f.kind, f.file, f.line) for f in bug.simulate().findings
    ]


def test_printf_takes_a_width_from_its_arguments(tmp_path, capsys):
    source = tmp_path / "say.cu"
    source.write_text('#include <cstdio>\n__global__ void say() { printf("%*d %.*f", 3, 7, 1, 0.5); }')

    assert sim.launch(CudaKernel(source, "say"), 1, 1).ok
    assert capsys.readouterr().out == "  7 0.5"


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("__global__ void __cluster_dims__(2, 1, 1) f(long long* x) { *x = 1; }", "clusters"),
        ("__global__ void f(long long* x) { *x = clock64(); }", "clock64()"),
    ],
)
def test_what_has_no_model_is_named_as_cpp_names_it(text, named, tmp_path):
    source = tmp_path / "f.cu"
    source.write_text(text)

    (finding,) = sim.launch(CudaKernel(source, "f"), 1, 1, np.zeros(1, np.int64)).findings

    assert finding.kind == "unsupported"
    assert named in finding.message
