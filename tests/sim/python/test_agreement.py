"""The Python front end against Numba's own compiler: its PTX on the simulator, and its machine code on a GPU."""

import numpy as np
import pytest
from numba import cuda

from attn_numba import ladder, sim
from attn_numba.kernels.numba_internals import compile_ptx
from attn_numba.sim import ptx
from attn_numba.sim.device import Simulator
from tests.sim.python.random_kernels import BLOCK, GRID, kernel_and_arguments, source

HOPPER = (9, 0)


def simulated(kernel, arguments):
    arguments = [array.copy() for array in arguments]
    report = sim.launch(kernel, GRID, BLOCK, *arguments)
    assert report.ok, report.findings
    return arguments[-2:]


def assert_same(seed, ours, theirs):
    for name, mine, other in zip(("ints", "reals"), ours, theirs, strict=True):
        wrong = sorted(map(tuple, np.argwhere(mine != other).tolist()), key=lambda index: index[1])
        listed = [f"{name}{list(index)}: {mine[index]!r} here, {other[index]!r} there" for index in wrong[:8]]
        assert not wrong, "\n".join([f"seed {seed}, {len(wrong)} differ:", *listed, source(seed)])


def test_random_kernels_run_clean_and_compute_something():
    for seed in range(3):
        ints, reals = simulated(*kernel_and_arguments(seed))
        assert len(np.unique(ints[:, -1])) > 20
        assert np.isfinite(reals).all()


@pytest.mark.numba_cuda
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 24))])
def test_random_kernels_agree_between_the_front_ends(seed):
    kernel, arguments = kernel_and_arguments(seed)
    compiled = ptx.from_numba(compile_ptx(kernel, arguments, HOPPER))
    assert_same(seed, simulated(kernel, arguments), simulated(compiled, arguments))


@pytest.mark.gpu
@pytest.mark.filterwarnings("ignore:.*Grid size")
@pytest.mark.parametrize("seed", range(64))
def test_random_kernels_agree_with_the_gpu(seed):
    kernel, arguments = kernel_and_arguments(seed)
    on_device = [cuda.to_device(array) for array in arguments]
    kernel[GRID, BLOCK](*on_device)
    assert_same(seed, simulated(kernel, arguments), [array.copy_to_host() for array in on_device[-2:]])


class ThroughPtx(Simulator):
    def launch(self, kernel, grid, block, *args, shared_bytes=0):
        compiled = ptx.from_numba(compile_ptx(kernel, args, HOPPER))
        super().launch(compiled, grid, block, *args, shared_bytes=shared_bytes)


@pytest.mark.numba_cuda
@pytest.mark.slow
@pytest.mark.parametrize("version", ["unfused", "v0", "v1", "v2", "v7", "v8"])
def test_the_numba_rungs_agree_between_the_front_ends(version):
    rng = np.random.default_rng(0)
    q, k, v = (rng.standard_normal((1, 2, length, 32)).astype(np.float16) for length in (9, 70, 70))
    results = []
    for device in (Simulator(checks=True), ThroughPtx(checks=True)):
        results.append(device.empty(q.shape, q.dtype))
        ladder.RUNGS[version].run(device, q, k, v, results[-1], 32**-0.5, True)
    np.testing.assert_allclose(*results, rtol=0, atol=1e-3, equal_nan=False)  # the compiler fuses multiply and add
