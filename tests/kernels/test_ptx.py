"""The wrappers' host side. What they do inside a kernel is tested with the simulator, and by the rungs."""

import numpy as np
import pytest

from attn_numba.kernels import ptx

ARRAY = np.zeros((1, 2, 5, 64), np.float16)


def test_calling_an_instruction_outside_a_kernel_says_so():
    with pytest.raises(TypeError, match=r"exp2\(\) is a GPU instruction"):
        ptx.exp2(1.0)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ptx.mma("float32"), "dtype is 'float32'"),
        (lambda: ptx.wgmma_shared(100, "float16"), "n is 100"),
        (lambda: ptx.TensorMap(ARRAY[0], 64, 64), "four axes"),
        (lambda: ptx.TensorMap(ARRAY.astype(np.float32), 64, 64), "16-bit"),
        (lambda: ptx.TensorMap(ARRAY, 257, 64), "257 x 64"),
        (lambda: ptx.TensorMap(ARRAY[..., ::2], 64, 32), "contiguous rows"),
        (lambda: ptx.TensorMap(ARRAY[:, :, ::-1], 64, 64), "strides"),
    ],
)
def test_what_the_hardware_cannot_do_is_refused_at_once(make, message):
    with pytest.raises(ValueError, match=message):
        make()
