"""With real compilers."""

import ctypes
import subprocess
import sys

import pytest

from attn_numba import toolchain
from attn_numba.toolchain import CompileError, choice, nvcc, process, toolkits
from attn_numba.workshop import PACKAGE

pytestmark = [pytest.mark.nvcc, pytest.mark.slow]

KERNEL = '#include "value.cuh"\nextern "C" __global__ void store(int* out) { *out = VALUE; }\n'
HOST = 'extern "C" int value() { return VALUE; }\n'


@pytest.fixture
def source(tmp_path):
    """In a folder whose name a shell would act on, saved as Windows' Notepad can."""
    folder = tmp_path.resolve() / "Zoë's $HOME `id` work"
    folder.mkdir()
    (folder / "value.cuh").write_text("constexpr int VALUE = 1234;\n")
    (folder / "my kernel.cu").write_bytes(KERNEL.replace("\n", "\r\n").encode("utf-16"))
    return folder / "my kernel.cu"


@pytest.fixture
def needs_nvcc():
    if not toolchain.can_build_library() or sys.platform != "linux":
        pytest.skip("needs nvcc on Linux")


def test_ptx_names_the_original_file_and_follows_an_edited_header(source, each_compiler):
    ptx = toolchain.compile_ptx(source)
    assert f'"{source.as_posix()}"' in ptx and "1234" in ptx and ".target sm_75" in ptx
    source.with_name("value.cuh").write_text("constexpr int VALUE = 4321;\n")
    assert "4321" in toolchain.compile_ptx(source)
    assert ".target sm_80" in toolchain.compile_ptx(source, (8, 0))
    assert toolchain.compile_cubin(source, (8, 0)).startswith(b"\x7fELF")


def test_every_error_is_shown_with_the_users_own_path(source, each_compiler):
    source.write_text("".join(f"__global__ void k{line}() {{ missing_{line}(); }}\n" for line in range(1, 41)))
    with pytest.raises(CompileError) as raised:
        toolchain.compile_ptx(source)
    for line in range(1, 41):
        assert f'{source}({line}): error: identifier "missing_{line}" is undefined' in str(raised.value)
    assert "attn_source" not in str(raised.value)


def test_flags_are_part_of_the_key(source, needs_nvcc, monkeypatch):
    source.write_text("#ifndef VALUE\n#define VALUE 1234\n#endif\n" + KERNEL.partition("\n")[2])
    assert "1234" in toolchain.compile_ptx(source)
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "-DVALUE=4321")
    assert "4321" in toolchain.compile_ptx(source)
    monkeypatch.delenv("NVCC_APPEND_FLAGS")
    monkeypatch.setattr(nvcc, "FLAGS", (*nvcc.FLAGS, "-DVALUE=5678"))
    assert "5678" in toolchain.compile_ptx(source)


def test_each_installed_nvcc_builds_a_library_of_its_own(source, needs_nvcc, monkeypatch, choose_afresh):
    """pip's and the system's, where there are both."""
    source.write_text(KERNEL + HOST)
    programs = {program.path.parent.parent: program for program in list(toolkits.installed("nvcc"))[:2]}
    libraries = []
    for program in programs.values():
        monkeypatch.setattr(toolkits, "installed", lambda name, program=program: iter([program]))
        choose_afresh()
        if toolchain.can_build_library():
            libraries.append(toolchain.build_library([source], (8, 0)))
    assert [ctypes.CDLL(str(library)).value() for library in libraries] == [1234] * len(set(libraries))


def test_processes_that_start_together_share_one_library(source, needs_nvcc, empty_cache):
    source.write_text(KERNEL + HOST)
    code = (
        "import ctypes, sys; from attn_numba.toolchain import build_library;"
        "print(ctypes.CDLL(str(build_library([sys.argv[1]], (9, 0)))).value())"
    )
    command = [sys.executable, "-c", code, source]
    builders = [subprocess.Popen(command, cwd=PACKAGE.parent, stdout=subprocess.PIPE, text=True) for _ in range(4)]
    assert [builder.communicate(timeout=300)[0] for builder in builders] == ["1234\n"] * 4
    assert len(list(empty_cache.rglob("*.so"))) == 1 and not list(empty_cache.rglob("*.part"))


def test_resources_are_read_for_each_kernel(source):
    source.write_text(
        'extern "C" __global__ void tiled(float* x) {\n'
        "    __shared__ float tile[256]; tile[threadIdx.x] = *x; __syncthreads(); *x = tile[7]; }\n"
        'extern "C" __global__ void tiled_not(float* x, int i) {\n'
        "    volatile float mine[64]; mine[i] = *x; *x = mine[7]; }\n"
    )
    found = toolchain.resources(toolchain.compile_ptx(source), (7, 5))
    assert {name: (use.shared_bytes, use.stack_bytes, use.spill_bytes) for name, use in found.items()} == {
        "tiled": (1024, 0, 0),
        "tiled_not": (0, 256, 0),
    }
    assert all(0 < use.registers < 32 for use in found.values())
    with pytest.raises(CompileError, match="could not assemble"):
        toolchain.assemble("nonsense", (7, 5))


@pytest.mark.parametrize("ending", ["", "\n"])
def test_ptxas_is_given_a_whole_last_line(ending, empty_cache, monkeypatch):
    """Without a final newline ptxas aborts only now and then, so we look at what it is given."""
    text = ".version 7.0\n.target sm_75\n.address_size 64\n.entry kernel() { ret; }"
    run, given = process.run, []

    def run_and_look(command, folder):
        given.append((folder / "kernel.ptx").read_text())
        return run(command, folder)

    monkeypatch.setattr(process, "run", run_and_look)

    assert list(toolchain.resources(text + ending, (7, 5))) == ["kernel"]
    assert given == [text + "\n"]


def test_nvcc_works_with_a_glibc_that_declares_rsqrt(source, needs_nvcc, tmp_path, monkeypatch, choose_afresh):
    header = tmp_path / "glibc/bits/mathcalls.h"
    header.parent.mkdir(parents=True)
    header.write_text("#include_next <bits/mathcalls.h>\n__MATHCALL (rsqrt,, (_Mdouble_ __x));\n")
    monkeypatch.setenv("CPLUS_INCLUDE_PATH", str(tmp_path / "glibc"))
    choose_afresh()
    source.write_text("#include <iostream>\n__global__ void k(float* x) { *x = rsqrtf(*x); }\n")
    assert toolchain.can_build_library() and "rsqrt.approx" in toolchain.compile_ptx(source)


def test_nvrtc_says_what_to_do_about_host_code(source, each_compiler):
    source.write_text("#include <iostream>\n__global__ void k() { nonsense; }\n")
    with pytest.raises(CompileError) as raised:
        toolchain.compile_ptx(source)
    assert ("device code only" in raised.value.output) != toolchain.can_build_library()


@pytest.mark.parametrize("capability", [(9, 0), (10, 0), (12, 0)])
def test_a_gpus_own_instructions_can_be_used(source, each_compiler, capability):
    if capability > (9, 0) and choice.find_compiler().version < (12, 8):
        pytest.skip("the compiler is older than this GPU")
    source.write_text('__global__ void __maxnreg__(64) k() { asm volatile("setmaxnreg.dec.sync.aligned.u32 24;"); }')
    assert toolchain.compile_cubin(source, capability).startswith(b"\x7fELF")
    assert list(toolchain.resources(toolchain.compile_ptx(source, capability), capability)) == ["_Z1kv"]
