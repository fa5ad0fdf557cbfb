"""Shared arrays lie where ptxas puts them, each only as aligned as it is declared."""

import numpy as np
import pytest
from numba import cuda, float32, float64, uint8

from attn_numba import sim
from attn_numba.device import CudaKernel
from attn_numba.kernels import ptx


def kinds(report):
    return [(finding.kind, finding.advice) for finding in report.findings]


def copying(before, alignment=None, rounded=False):
    @cuda.jit
    def kernel(x):
        other = cuda.shared.array(before, float32)
        tile = cuda.shared.array(8, float32, alignment=alignment)
        other[0] = 1
        address = ptx.shared_address(tile)
        skipped = (16 - address % 16) % 16 if rounded else 0
        ptx.cp_async(address + skipped, ptx.global_address(x), 16)
        ptx.cp_async_commit()
        ptx.cp_async_wait_all()
        x[4] = tile[int(skipped) // 4 + 3] + other[0]

    return kernel


@pytest.mark.parametrize(
    ("before", "alignment", "found"),
    [
        (3, None, [("misaligned", False)]),
        (2, 8, [("misaligned", False)]),
        (4, None, [("misaligned", True)]),
        (3, 16, []),
    ],
)
def test_a_copy_needs_a_declared_alignment(before, alignment, found):
    report = sim.launch(copying(before, alignment), 2, 1, np.zeros(8, np.float32))

    assert kinds(report) == found
    assert all("alignment=16" in finding.message for finding in report.findings)


def test_a_kernel_may_round_an_address_up_itself():
    x = np.arange(8, dtype=np.float32)

    assert sim.launch(copying(3, rounded=True), 1, 1, x).ok
    assert x[4] == 4


@cuda.jit
def places(out):
    rest = cuda.shared.array(0, float32)
    a, b = cuda.shared.array(129, float32), cuda.shared.array(3, uint8)
    c, d = cuda.shared.array(7, float32, alignment=64), cuda.shared.array(3, float64)
    e = cuda.shared.array(1, uint8)
    out[0], out[1], out[2] = ptx.shared_address(a), ptx.shared_address(b), ptx.shared_address(c)
    out[3], out[4], out[5] = ptx.shared_address(d), ptx.shared_address(e), ptx.shared_address(rest)


PLACES = [0, 516, 576, 608, 632, 640]


def test_arrays_follow_one_another():
    out = np.zeros(6, np.uint32)

    assert sim.launch(places, 1, 1, out).ok
    assert (out % 1024).tolist() == PLACES


@pytest.mark.gpu
def test_the_gpu_lays_them_out_alike():
    out = cuda.device_array(6, np.uint32)
    places[1, 1, 0, 16](out)

    assert (out.copy_to_host() % 1024).tolist() == PLACES


@pytest.mark.slow
@pytest.mark.nvcc
@pytest.mark.parametrize(("declared", "ok"), [("", False), ("__align__(32)", True)])
def test_a_wmma_tile_in_cpp(declared, ok, tmp_path):
    source = tmp_path / "tile.cu"
    source.write_text(
        f"""
        #include <mma.h>
        using namespace nvcuda::wmma;
        extern "C" __global__ void fill(float* x) {{
            __shared__ volatile float small[4];
            __shared__ {declared} float tile[256];
            fragment<accumulator, 16, 16, 16, float> sums;
            fill_fragment(sums, 2.0f);
            store_matrix_sync(tile, sums, 16, mem_row_major);
            if (threadIdx.x < 4) small[threadIdx.x] = 1;
            __syncthreads();
            x[threadIdx.x] = tile[threadIdx.x] + small[threadIdx.x % 4];
        }}
        """
    )
    x = np.zeros(32, np.float32)

    report = sim.launch(CudaKernel(source, "fill"), 1, 32, x)

    assert (report.ok and (x == 3).all()) if ok else "__align__(32)" in report.findings[0].message
