"""v3 to v6 are launched by nvcc's library where it can be built, and by the driver where it cannot."""

import shutil

import pytest

from attn_numba import attention, gpu, ladder, toolchain
from attn_numba.gpu import launches, library
from attn_numba.kernels import wmma
from attn_numba.sim.device import Simulator
from attn_numba.toolchain import choice
from tests.inputs import assert_right, random

pytestmark = [pytest.mark.nvcc, pytest.mark.slow]


@pytest.fixture(params=["nvcc", "no host compiler", "no linker"])
def route(request, monkeypatch):
    def forget():
        for function in (choice.find_compiler, library._can_build, launches.geometry, launches._compile_once):
            function.cache_clear()

    def fail(*args):
        raise toolchain.CompileError("could not link the library:", "cannot find -lstdc++")

    if request.param == "no host compiler":
        monkeypatch.setenv("NVCC_CCBIN", "no-such-compiler")
    if request.param == "no linker":
        monkeypatch.setattr(library, "_entry", fail)
    forget()
    if not (toolchain.can_compile() if request.param == "no host compiler" else toolchain.can_build_library()):
        forget()
        pytest.skip("the compiler is not installed")
    yield request.param
    forget()


@pytest.mark.parametrize("route", ["no host compiler", "no linker"], indirect=True)
def test_without_the_library_the_geometry_is_the_sources_own(route):
    kernel, simulator = wmma.kernel_for(wmma.SOURCES["v6"], "v6", 128), Simulator()
    assert launches.geometry(kernel, simulator.capability) == simulator.geometry(kernel)


@pytest.mark.gpu
@pytest.mark.parametrize("version", wmma.SOURCES)
def test_each_rung_is_right_by_each_route(route, version):
    for dim in wmma.DIMS:
        q, k, v = random(270, 333, dim, heads=2)
        assert_right(attention(q, k, v, True, version=version), q, k, v, causal=True)
    kernel = wmma.kernel_for(wmma.SOURCES[version], version, 64)
    assert library.can_launch(kernel, gpu.Gpu().capability) == (route == "nvcc")


@pytest.mark.gpu
def test_a_learners_own_rung_runs_by_each_route(route, tmp_path):
    rung, device = ladder.from_cuda_file(tmp_path / shutil.copy(wmma.SOURCES["v3"], tmp_path)), gpu.Gpu()
    q, k, v = random(70, 90, 64)
    out = device.empty(q.shape, q.dtype)
    rung.run(device, *map(device.to_device, (q, k, v)), out, 0.125, False)
    assert_right(device.to_host(out), q, k, v)
