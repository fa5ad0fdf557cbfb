"""On a real GPU, the fast kernels read any dim that is a multiple of 8 where it lies. NaN lies beyond each row."""

import pytest

from tests.gpu.devices import gpu_for
from tests.inputs import random
from tests.kernels.checks import Checker, in_a_cache

pytestmark = pytest.mark.gpu

DIMS = [8, 24, 40, 72, 80, 96, 136, 200]


@pytest.mark.parametrize(
    ("version", "dim"), [(name, dim) for name in ("v7", "v8", "decode") for dim in DIMS if name != "v7" or dim <= 128]
)
def test_forward(version, dim):
    for n_q in (1, 8) if version == "decode" else (60, 380):
        for causal, multiprocessors in ((False, None), (True, 2)):
            checker = Checker(gpu_for(version, multiprocessors), version, layout=in_a_cache, may_copy=False)
            checker.forward(*random(n_q, 450, dim, 2, 2, 1), causal=causal)


@pytest.mark.parametrize("version", ["v7", "v8"])
@pytest.mark.parametrize("dim", DIMS)
def test_backward(version, dim):
    checker = Checker(gpu_for(version), version, layout=in_a_cache, may_copy=False)
    for causal in (False, True):
        checker.backward(*random(150, 290, dim, 2, 2, 1), causal=causal)
