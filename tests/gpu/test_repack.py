"""The copies that fit an array to a rung, on a real GPU."""

import numpy as np
import pytest
from hypothesis import given, settings

from attn_numba import gpu
from attn_numba.gpu.view import View
from attn_numba.kernels.repack import repack
from tests.kernels.checks import placed
from tests.kernels.layouts import copies, expected_after

pytestmark = pytest.mark.gpu


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(copies())
def test_any_layout_is_copied_and_nothing_else_is_written(case):
    device = gpu.Gpu()
    target, source = (placed(device, view) for view in case)
    repack(device, target, source)
    np.testing.assert_array_equal(device.to_host(target.owner), expected_after(*case))


@pytest.mark.parametrize("transposed", [False, True])
def test_offsets_past_32_bits(transposed):
    torch = pytest.importorskip("torch")
    if torch.cuda.mem_get_info()[0] < 40 << 30:
        pytest.skip("this needs 40 GiB")
    source = torch.randn((1030, 128, 128, 128), dtype=torch.float16, device="cuda")
    source = source.mT if transposed else source
    target = torch.zeros(source.shape, dtype=source.dtype, device="cuda")
    half = np.dtype(np.float16)
    views = [
        View(x.data_ptr(), tuple(x.shape), tuple(2 * step for step in x.stride()), half, x) for x in (target, source)
    ]
    repack(gpu.Gpu(), *views)
    assert torch.equal(target, source)
