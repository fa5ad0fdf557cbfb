"""A compiler that the machine lets down is not a fault in the source."""

import sys
import tempfile

import pytest

from attn_numba import toolchain
from attn_numba.device import UnavailableError
from attn_numba.toolchain import build, process
from attn_numba.toolchain.nvcc import Nvcc
from attn_numba.toolchain.toolkits import Executable

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the made-up compiler is a shell script")


@pytest.fixture
def compile_with(tmp_path, monkeypatch, empty_cache):
    program, source = tmp_path / "nvcc", tmp_path / "kernel.cu"
    source.touch()
    monkeypatch.setattr(build, "require_compiler", lambda: Nvcc(Executable(program, (13, 0, 88)), source))

    def compile_with(script):
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        return toolchain.compile_ptx(source)

    return compile_with


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("kill -9 $$", "killed by signal 9"),
        ("echo working; echo 'malloc assertion failure'; kill -6 $$", "(?s)signal 6.*It said: malloc assertion"),
        ("echo Killed; exit 137", "killed"),
        ("echo Segmentation fault; exit 139", "full disk"),
        ("echo \"nvcc error   : 'cicc' died due to signal 9 (Kill signal)\"; exit 9", "killed"),
        ("exit 1", "no message"),
        ("echo 'a.h(682): catastrophic error: out of memory'; exit 1", "out of memory"),
        ("echo '<built-in>: fatal error: when writing output to a.ii: No space left on device'; exit 1", "disk is"),
        ("echo 'ptxas fatal   : Internal error: writing file'; exit 255", "disk is full"),
        ("echo 'nvcc fatal   : Failed to preprocess host compiler properties.'; exit 1", "before it read the source"),
    ],
)
def test_the_cause_is_named_and_nothing_is_remembered(compile_with, script, cause):
    with pytest.raises(UnavailableError, match=cause):
        compile_with(f"echo half > result; {script}")
    assert compile_with("echo whole > result") == "whole\n"


def test_a_compiler_that_takes_too_long(compile_with, monkeypatch):
    monkeypatch.setattr(process, "TIME_LIMIT_SECONDS", 0.05)
    with pytest.raises(UnavailableError, match=r"timed out.*busy"):
        compile_with("exec sleep 30")


def test_a_temporary_folder_that_cannot_be_made(compile_with, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "kernel.cu"))
    with pytest.raises(UnavailableError, match="TMPDIR"):
        compile_with(": > result")


@pytest.mark.nvcc
@pytest.mark.slow
@pytest.mark.parametrize(
    "text", ["#error No space left on device", 'static_assert(false, "out of memory");', 'int x = "out of memory";']
)
def test_a_source_that_speaks_of_such_things_is_still_at_fault(tmp_path, text):
    (tmp_path / "kernel.cu").write_text(text)
    with pytest.raises(toolchain.CompileError):
        toolchain.compile_ptx(tmp_path / "kernel.cu")
