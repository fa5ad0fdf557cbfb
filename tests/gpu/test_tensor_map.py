import numpy as np
import pytest
from numba import cuda, uint16, uint64

from attn_numba import gpu, sim
from attn_numba.kernels import ptx

pytestmark = pytest.mark.gpu


@cuda.jit
def fetch_tile(source, out):
    tile = cuda.shared.array(8 * 64, uint16, alignment=1024)
    barrier = ptx.shared_address(cuda.shared.array(1, uint64))
    ptx.mbarrier_init(barrier, 1)
    ptx.fence_async_proxy()
    ptx.tma_acquire(source)
    ptx.mbarrier_arrive_expecting(barrier, 2 * 8 * 64)
    ptx.tma_load(ptx.shared_address(tile), source, 0, 1, 0, 0, barrier)
    ptx.mbarrier_wait(barrier, 0)
    for i in range(len(tile)):
        out[i] = tile[i]


@pytest.mark.filterwarnings("ignore:.*Grid size")
def test_a_tensor_map_reaches_a_plainly_launched_kernel_as_it_does_on_the_simulator():
    if gpu.Gpu().capability < (9, 0):
        pytest.skip("this GPU has no TMA")
    array = np.arange(2 * 5 * 64, dtype=np.uint16).reshape(1, 2, 5, 64)
    expected, out = np.zeros(8 * 64, np.uint16), cuda.device_array(8 * 64, np.uint16)
    assert sim.launch(fetch_tile, 1, 1, ptx.TensorMap(array, 8, 64), expected).ok
    tensor_map = ptx.TensorMap(cuda.to_device(array), 8, 64)
    fetch_tile[1, 1](tensor_map, out)
    np.testing.assert_array_equal(out.copy_to_host(), expected)
