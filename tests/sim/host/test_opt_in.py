from contextlib import nullcontext

import numpy as np
import pytest
from numba import cuda, float32

from attn_numba import api, cards, gpu, ladder, sim
from attn_numba.device import UnavailableError
from attn_numba.kernels import ptx
from attn_numba.problem import Problem
from attn_numba.sim.device import KernelFault
from attn_numba.sim.intercept import intercepted
from attn_numba.sim.runtime.dry_run import dry_run

pytestmark = pytest.mark.filterwarnings("ignore:Grid size", "ignore:Host array")

KIB = 1024
REFUSED = r"INVALID_VALUE|launch-limit: .*48 KiB.*ptx\.allow_shared_memory\(fill, \d+\)"


def new_kernel(signature=None):
    """It declares 1 KiB, and uses the last word of its dynamic shared memory."""

    @cuda.jit(signature)
    def fill(out, last):
        static, dynamic = cuda.shared.array(256, float32), cuda.shared.array(0, float32)
        if cuda.threadIdx.x == 0:
            static[last % 256] = 3
            dynamic[last] = 4
        cuda.syncthreads()
        if cuda.threadIdx.x == 1:
            out[0] = static[last % 256] + dynamic[last]

    return fill


def run(kernel, n_bytes, dtype=np.float32, forall=False):
    out = cuda.to_device(np.zeros(1, dtype))
    (kernel.forall(32, 32, sharedmem=n_bytes) if forall else kernel[1, 32, 0, n_bytes])(out, n_bytes // 4 - 1)
    return out[0]


@pytest.mark.parametrize("forall", [False, True])
def test_static_and_dynamic_together_end_at_48_kib_until_the_kernel_opts_in(either, forall):
    kernel = new_kernel()
    assert run(kernel, 47 * KIB, forall=forall) == 7
    with pytest.raises(Exception, match=REFUSED):
        run(kernel, 47 * KIB + 4, forall=forall)
    ptx.allow_shared_memory(kernel, 60 * KIB)
    assert run(kernel, 60 * KIB, forall=forall) == run(kernel, 60 * KIB, np.float64, forall) == 7
    with pytest.raises(Exception, match=REFUSED):
        run(kernel, 60 * KIB + 4, forall=forall)
    with pytest.raises(Exception, match=REFUSED):
        run(new_kernel(), 60 * KIB, forall=forall)


@pytest.mark.parametrize("signature", [None, "void(float32[::1], int64)"])
def test_it_can_come_before_the_first_launch_and_the_last_call_counts(either, signature):
    kernel = new_kernel(signature)
    ptx.allow_shared_memory(kernel, 60 * KIB)
    assert run(kernel, 60 * KIB) == run(kernel, 60 * KIB, forall=True) == 7
    ptx.allow_shared_memory(kernel, 8)
    assert run(kernel, 47 * KIB) == run(kernel, 47 * KIB, forall=True) == 7
    with pytest.raises(Exception, match=REFUSED):
        run(kernel, 60 * KIB)


@pytest.mark.parametrize("forall", [False, True])
def test_more_than_the_card_has_is_refused_and_can_be_put_right(either, forall):
    kernel = new_kernel()
    ptx.allow_shared_memory(kernel, 300_000)
    for _ in range(2):
        with pytest.raises((ValueError, KernelFault), match=r"300,000 bytes .* beside the 1,024 .* Ask for [\d,]+ at"):
            run(kernel, 8, forall=forall)
    ptx.allow_shared_memory(kernel, 60 * KIB)
    assert run(kernel, 60 * KIB, forall=forall) == 7


def test_the_finding_is_at_the_kernel_and_does_not_advise_what_the_card_cannot_do():
    kernel = new_kernel()
    with intercepted(gpu="T4"):
        with pytest.raises(KernelFault) as raised:
            run(kernel, 63 * KIB)
        with pytest.raises(KernelFault, match="the T4 has 65,536"):
            run(kernel, 63 * KIB + 4)
    (finding,) = raised.value.report.findings
    assert (finding.file, finding.line) == (__file__, kernel.py_func.__code__.co_firstlineno + 1)


def test_sim_launch_opts_in_by_itself_for_that_launch_alone(simulator):
    kernel = new_kernel()
    assert sim.launch(kernel, 1, 32, np.zeros(1), 20_000, shared_bytes=100_000).ok
    with pytest.raises(KernelFault, match=REFUSED):
        run(kernel, 100_000)


def test_wrong_arguments_are_named(simulator):
    kernel = new_kernel()
    for not_a_kernel in (kernel.py_func, kernel[1, 1]):
        with pytest.raises(TypeError, match=r"decorated with @cuda\.jit"):
            ptx.allow_shared_memory(not_a_kernel, 8)
    with pytest.raises(TypeError, match="n_bytes"):
        ptx.allow_shared_memory(kernel, 6e4)
    with pytest.raises(ValueError, match="n_bytes"):
        ptx.allow_shared_memory(kernel, -1)


OWN_FILE = """
from numba import cuda, float32
from attn_numba.kernels import ptx

@cuda.jit
def copy(source, target):
    tile, i = cuda.shared.array(0, float32), cuda.threadIdx.x
    tile[15_000 + i] = source[0, 0, 0, i]
    target[0, 0, 0, i] = tile[15_000 + i]

{call}

def attention(q, k, v, out, scale, causal):
    copy[1, 32, 0, 61_000](v, out)
    copy[1, 32, 0, 61_000](out, out)
"""


@pytest.mark.parametrize("call", ["", "ptx.allow_shared_memory(copy, 61_000)"])
def test_a_file_of_ones_own_as_the_benchmark_and_the_profiler_run_it(either, call, tmp_path):
    (path := tmp_path / "mine.py").write_text(OWN_FILE.format(call=call))
    rung, device = ladder.from_file(path), api.choose_device("gpu" if either == "gpu" else "cpu")
    q, k, v, out = map(device.to_device, np.arange(128, dtype=np.float16).reshape(4, 1, 1, 1, 32))
    with nullcontext() if call else pytest.raises(Exception, match=r"INVALID_VALUE|48 KiB"):
        rung.run(device, q, k, v, out, 1.0, False)
        assert device.to_host(out).ravel().tolist() == list(range(64, 96))
        planned = dry_run(rung.execute, Problem.of(q, k, v), cards.find("H100")).launches
        assert [launch.shared_bytes for launch in planned] == [61_000] * 2


@pytest.mark.gpu
def test_a_device_launch_opts_in_by_itself_on_the_gpu_too():
    device = gpu.Gpu()

    @cuda.jit
    def last_byte(out):
        tile = cuda.shared.array(0, float32)
        tile[tile.size - 1] = 7
        out[0] = tile[tile.size - 1]

    out = device.empty((1,), np.float32)
    device.launch(last_byte, 1, 1, out, shared_bytes=60_000)

    assert device.to_host(out)[0] == 7


@pytest.mark.gpu
def test_the_gpu_is_never_handed_simulated_arrays():
    with intercepted(), pytest.raises(UnavailableError, match="Restart Python"):
        api.attention(*np.ones((3, 16, 32), np.float16), device="gpu")
