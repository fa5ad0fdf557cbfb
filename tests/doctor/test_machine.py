"""The doctor's experiments, on this machine and on faults that are really there."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from attn_numba import toolchain
from attn_numba.doctor import diagnose
from attn_numba.doctor.machine import Compilers, Driver, Nvvm, ask, probe
from tests.course.workshops import attn
from tests.doctor.test_diagnosis import WITH_GPU

needs_gcc = pytest.mark.skipif(sys.platform != "linux" or not shutil.which("g++"), reason="needs g++ on Linux")

LIBCUDA = """
#include <string.h>
extern "C" {
int cuInit(unsigned) { return STATUS; }
int cuDriverGetVersion(int* version) { *version = 12040; return STATUS; }
int cuDeviceGet(int* device, int) { *device = 0; return 0; }
int cuDeviceGetName(char* name, int, int) { strcpy(name, "Made-up T4"); return 0; }
int cuDeviceGetAttribute(int* value, int which, int) { *value = which == 75 ? 7 : 5; return 0; }
}
"""


def first_failure(**facts):
    return next(check for check in diagnose(replace(WITH_GPU, **facts)) if check.status == "failed")


@pytest.fixture
def driver_that_returns(tmp_path, monkeypatch):
    def install(status):
        command = ["g++", "-shared", "-fPIC", f"-DSTATUS={status}", "-xc++", "-", "-o", tmp_path / "libcuda.so.1"]
        subprocess.run(command, input=LIBCUDA, text=True, check=True)
        monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
        return Driver(**probe("driver"))

    return install


def test_an_experiment_that_dies_or_hangs_is_an_answer():
    assert ask([sys.executable, "-c", "exit('last words')"]) == {"error": "The process died with status 1. last words"}
    assert ask([sys.executable, "-c", "while True: pass"], 0.1) == {"error": "No answer within 0.1 seconds."}


@needs_gcc
@pytest.mark.slow
def test_a_stub_library_is_named_by_its_path(driver_that_returns, tmp_path):
    check = first_failure(driver=driver_that_returns(34))
    assert check.message.startswith(f"{tmp_path.resolve()}/libcuda.so.1 is the toolkit's stub")


@needs_gcc
@pytest.mark.slow
def test_an_old_driver_is_read(driver_that_returns):
    driver = driver_that_returns(0)
    assert (driver.gpu, driver.capability, driver.version) == ("Made-up T4", [7, 5], [12, 4])
    assert "newer than the driver's 12.4" in first_failure(driver=driver).message


@needs_gcc
@pytest.mark.nvcc
@pytest.mark.slow
def test_a_gcc_that_nvcc_finds_too_new(tmp_path, monkeypatch):
    if not toolchain.can_build_library():
        pytest.skip("needs nvcc")
    gcc = tmp_path / "g++"
    gcc.write_text(f'#!/bin/sh\nexec {shutil.which("g++")} -U__GNUC__ -D__GNUC__=99 "$@"\n')
    gcc.chmod(0o755)
    monkeypatch.setenv("NVCC_CCBIN", str(gcc))
    (check,) = [one for one in diagnose(replace(WITH_GPU, compilers=Compilers(**probe("compilers")))) if one.fix]
    assert f"{gcc} is too new" in check.message and "Install g++-" in check.fix


@pytest.mark.numba_cuda
@pytest.mark.slow
def test_nvvm_that_cannot_be_loaded(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "def refuse(event, arguments):\n"
        "    if event == 'ctypes.dlopen' and 'nvvm' in str(arguments[0]).lower():\n"
        "        raise OSError(f'{arguments[0]}: cannot open shared object file')\n"
        "sys.addaudithook(refuse)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    assert first_failure(nvvm=Nvvm(**probe("nvvm"))).message.startswith("Numba cannot use NVVM")


@pytest.mark.nvcc
@pytest.mark.slow
@pytest.mark.parametrize("place", ["simulator", pytest.param("GPU", marks=pytest.mark.gpu)])
def test_the_command_launches_both_kernels(tmp_path, place):
    finished = attn(tmp_path, "doctor", "--json", **({} if place == "GPU" else {"CUDA_VISIBLE_DEVICES": ""}))
    report = json.loads(finished.stdout)
    assert (finished.returncode, report["format"], report["passed"]) == (0, 1, True), finished.stdout
    launches = [check["message"] for check in report["checks"] if check["name"].endswith("-kernel")]
    assert launches == [f"Ran on the {place} with the right result."] * 2, finished.stdout
