"""A value from an absent lane, or an unwritten part of a vector, is a fault only if a result depends on it."""

import operator

import numpy as np
import pytest
from numba import cuda

from attn_numba import sim
from attn_numba.device import CudaKernel

LANES = 8


def folding(combine):
    @cuda.jit
    def fold(x, first_step):
        lane = cuda.threadIdx.x
        if lane < LANES:
            value, step = x[lane], first_step
            while step:
                value = x.dtype.type(combine(value, cuda.shfl_down_sync(2**LANES - 1, value, step)))
                step //= 2
            if lane == 0:
                x[LANES] += value
                print("folded")

    return fold


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.int64, np.float64])
@pytest.mark.parametrize(("combine", "expected"), [(operator.add, 36), (max, 8), (min, 1)])
def test_only_an_undefined_value_that_reaches_a_result_is_a_fault(dtype, combine, expected, capsys):
    fold, x = folding(combine), np.array([*range(1, LANES + 1), 0], dtype)

    wide = sim.launch(fold, 1, 32, x, 16)
    assert [(finding.kind, finding.advice) for finding in wide.findings] == [("inactive-lane", False)]
    assert x[LANES] == 0

    narrow = sim.launch(fold, 1, 32, x, LANES // 2)
    assert [(finding.kind, finding.advice) for finding in narrow.findings] == [("inactive-lane", True)]
    assert x[LANES] == expected
    assert capsys.readouterr().out == "folded\n"


def test_an_undefined_index_is_a_fault():
    @cuda.jit
    def look_up(table):
        table[0] = table[cuda.shfl_down_sync(1, 0, 1)]

    assert not sim.launch(look_up, 1, 1, np.zeros(4)).ok


@pytest.mark.slow
@pytest.mark.nvcc
@pytest.mark.parametrize(
    ("result", "harmless"),
    [("got.x + got.z", True), ("got.x + got.w", False), ("got.x + 0 * got.w", False), ("fminf(got.x, got.w)", False)],
)
def test_a_vector_with_an_unwritten_field(result, harmless, tmp_path):
    source = tmp_path / "points.cu"
    source.write_text(
        f"""
        __global__ void reverse(float* out) {{
            __shared__ float4 points[32];
            points[threadIdx.x].x = threadIdx.x, points[threadIdx.x].y = 1, points[threadIdx.x].z = 2;
            __syncthreads();
            float4 got = points[31 - threadIdx.x];
            out[threadIdx.x] = {result}, out[32 + threadIdx.x] += got.y;
        }}
        """
    )
    out = np.zeros((2, 32), np.float32)

    report = sim.launch(CudaKernel(source, "reverse"), 1, 32, out)

    assert [(finding.kind, finding.advice) for finding in report.findings] == [("uninitialised-read", harmless)]
    assert (out[1] == 1).all()
