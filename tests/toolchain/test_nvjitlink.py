"""Numba's kernels link in a process whose nvJitLink is older than NVVM."""

import subprocess
import sys

import numpy as np
import pytest
from numba import cuda

from attn_numba.device import UnavailableError
from attn_numba.kernels import numba_internals
from attn_numba.toolchain import nvjitlink, toolkits
from attn_numba.workshop import PACKAGE

pytestmark = [pytest.mark.numba_cuda, pytest.mark.slow]

TOO_OLD = "ERROR 4 in nvvmAddNVVMContainerToProgram, may need newer version of nvJitLink library"


def multiply(x):
    x[0] = x[1] * x[2]


def cubin(dtype=np.float32, **options):
    kernel = cuda.jit(**options)(multiply)
    return numba_internals.compile_cubin(kernel, numba_internals.argument_types(kernel, [np.zeros(3, dtype)]), (7, 5))


@pytest.fixture
def linker_says(monkeypatch):
    def install(words):
        def refuse(*objects, options):
            raise RuntimeError(words)

        monkeypatch.setattr("cuda.core.Linker", refuse)

    nvjitlink._library.cache_clear()
    return install


@pytest.fixture
def cuda_13():
    try:
        nvjitlink._library()
    except UnavailableError:
        pytest.skip("needs CUDA 13's nvJitLink")


@pytest.mark.parametrize("lto", [True, False])
def test_the_newer_linker_takes_over(linker_says, cuda_13, lto):
    linker_says(TOO_OLD)
    code, name = cubin(lto=lto)
    assert code.startswith(b"\x7fELF") and f".text.{name}".encode() in code


@pytest.mark.gpu
@pytest.mark.filterwarnings("ignore:Grid size")
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_plain_launch_runs_what_it_links(linker_says, cuda_13, dtype):
    linker_says(TOO_OLD)
    x = cuda.to_device(np.array([0, 2, 3], dtype))
    cuda.jit(multiply)[1, 1](x)
    assert x.copy_to_host()[0] == 6


def test_another_failure_is_left_as_it_is(linker_says):
    linker_says("undefined reference")
    with pytest.raises(RuntimeError, match="undefined reference"):
        cubin()


def test_with_no_newer_linker_the_fix_is_given(linker_says, monkeypatch):
    linker_says(TOO_OLD)
    monkeypatch.setattr(toolkits, "toolkit_roots", list)
    with pytest.raises(UnavailableError, match=r"PyTorch.*pip install --upgrade nvidia-nvjitlink"):
        cubin()


@pytest.mark.parametrize("imports", ["attn_numba, numba.cuda", "numba.cuda, attn_numba"])
def test_importing_the_package_is_enough_in_either_order(imports):
    code = f"import {imports}; print(numba.cuda.cudadrv.driver.Linker.__module__)"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=PACKAGE.parent, text=True)
    assert printed == "attn_numba._linker_compat\n"
