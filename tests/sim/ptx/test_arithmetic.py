import numpy as np
import pytest

from attn_numba import gpu, sim
from tests.sim.hardware import jobs
from tests.sim.ptx import expressions
from tests.sim.ptx.expressions import FLOATS, INTEGERS, UNSPECIFIED

pytestmark = pytest.mark.nvcc

CLOSE = {"rtol": 2e-6, "atol": 2e-6}


@pytest.fixture(scope="module", params=["T4", "H100"])
def results(request, tmp_path_factory):
    kernel, grid, block, args = expressions.launch(tmp_path_factory.mktemp("expressions"))
    report = sim.launch(kernel, grid, block, *args, gpu=request.param)
    assert not report.findings
    return dict(zip([*INTEGERS, *UNSPECIFIED, *FLOATS], [*args[0], *args[1]], strict=True))


def test_integer_expressions_are_exact(results):
    for text, oracle in INTEGERS.items():
        np.testing.assert_array_equal(results[text], expressions.expected(oracle), err_msg=text)


def test_float_expressions_are_as_close_as_float32_allows(results):
    for text, oracle in FLOATS.items():
        np.testing.assert_allclose(results[text], expressions.expected(oracle), err_msg=text, **CLOSE)


@pytest.mark.gpu
def test_expressions_agree_with_the_gpu(tmp_path):
    kernel, grid, block, args = expressions.launch(tmp_path)
    (result,), output = jobs.run([jobs.job(kernel, grid, block, args, gpu.Gpu().capability, fetch=True)])
    assert not result["status"], output
    assert sim.launch(kernel, grid, block, *args).ok

    differences = []
    for texts, ours, raw in zip(([*INTEGERS, *UNSPECIFIED], FLOATS), args, result["buffers"], strict=False):
        theirs = np.frombuffer(raw, ours.dtype).reshape(ours.shape)
        same = ours == theirs if ours.dtype.kind == "i" else np.isclose(ours, theirs, equal_nan=True, **CLOSE)
        for text, a, b, agree in zip(texts, ours, theirs, same, strict=True):
            if (threads := np.flatnonzero(~agree)[:6]).size:
                differences.append(f"{text}: threads {threads}: simulator {a[threads]}, GPU {b[threads]}")
    assert not differences, "\n".join(differences)
