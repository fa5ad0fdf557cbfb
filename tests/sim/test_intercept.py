from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba import cuda, float32

from attn_numba.sim.device import KernelFault
from attn_numba.sim.runtime import intercept
from attn_numba.sim.runtime.intercept import install, intercepted


@cuda.jit
def double(x, out):
    i = cuda.grid(1)
    if i < x.size:
        out[i] = 2 * x[i]


@pytest.fixture
def simulator():
    with intercepted() as simulator:
        yield simulator


@pytest.fixture
def uninstall():
    yield
    intercept._installed.close()


def test_ordinary_host_code(simulator):
    host = np.arange(5)
    stream = cuda.stream()
    x, out = cuda.to_device(host, stream=stream), cuda.device_array_like(host)
    host[:] = 0  # the device has its own copy
    double[2, 4, stream](x, out)
    double.forall(2)(out[3:], out[:2])
    cuda.synchronize()
    assert out.copy_to_host().tolist() == [12, 16, 4, 6, 8]
    assert len(simulator.reports) == 2


def test_host_arrays_are_copied_back_if_numba_could(simulator):
    out = np.zeros(4, int)
    double[1, 4](np.arange(4), out)
    assert out.tolist() == [0, 2, 4, 6]
    with pytest.raises(ValueError, match="contiguous"):
        double[1, 4](np.arange(8)[::2], out)


def test_a_finding_is_raised_with_its_line(simulator):
    with pytest.raises(KernelFault, match=r"test_intercept\.py:\d+: out-of-bounds"):
        double[1, 4](cuda.to_device(np.arange(4)), cuda.device_array(3))
    with pytest.raises(KernelFault, match="uninitialised-read"):
        double[1, 4](cuda.device_array(4), cuda.device_array(4))


def test_a_device_array_is_no_numpy_array(simulator):
    x = cuda.to_device(np.zeros((2, 3), np.float32))
    x[1] = 4
    assert (x.reshape(6)[3], x.T.shape, x.view(np.uint16).shape, len(x)) == (4, (3, 2), (2, 6), 2)
    with pytest.raises(AttributeError, match="copy_to_host"):
        x.sum()
    with pytest.raises(TypeError):
        x + 1
    with pytest.raises(TypeError, match="dtype"):
        x.copy_to_host(np.zeros((2, 3)))


def test_signatures_convert_and_refuse(simulator):
    @cuda.jit("int32(float32)", device=True)
    def whole(x):
        return x

    @cuda.jit((float32[:], float32))
    def kernel(out, x):
        out[0] = whole(x + x)

    out = np.zeros(1, np.float32)
    kernel[1, 1](out, 1.8)
    assert out[0] == 3
    assert simulator.reports[0].findings == []
    with pytest.raises(KernelFault, match="is declared to take"):
        kernel[1, 1](np.zeros(1), 1.8)


def test_simulated_time_is_never_offered_as_kernel_time(simulator):
    start, end = cuda.event(), cuda.event()
    with pytest.raises(RuntimeError, match="counts its costs"):
        cuda.event_elapsed_time(start, end)


def test_numba_is_put_back():
    before = cuda.to_device.__code__, cuda.jit.__code__, dict(vars(type(double)))
    with pytest.raises(ZeroDivisionError), intercepted(), intercepted():
        raise ZeroDivisionError
    assert (cuda.to_device.__code__, cuda.jit.__code__, dict(vars(type(double)))) == before


def test_install_leaves_a_gpu_alone_unless_forced(monkeypatch, uninstall, capsys):
    monkeypatch.setattr(cuda, "is_available", lambda: True)
    real = cuda.to_device.__code__
    install()
    assert cuda.to_device.__code__ is real

    install(force=True)
    x = cuda.to_device(np.ones(2, np.float32))
    double[1, 2](x, x)
    double[1, 2](x, x)
    assert x.copy_to_host().tolist() == [4, 4]
    assert capsys.readouterr().err.count("float64:") == 1


def test_outside_a_notebook_a_fault_quotes_the_kernels_line(uninstall):
    install(force=True)
    with pytest.raises(KernelFault, match=r"out-of-bounds: .*\n +\d+ \| out\[i\] = 2 \* x\[i\]$"):
        double[1, 4](np.arange(4), np.arange(3))


def test_install_does_not_take_launches_from_an_open_block(simulator, uninstall):
    install(force=True)
    double[1, 1](np.arange(1), np.arange(1))
    assert len(simulator.reports) == 1


def numbas_own():
    return cuda.to_device.__code__, cuda.jit.__code__, dict(vars(type(double)))


@pytest.mark.parametrize("first_to_leave", [0, 1])
def test_two_threads_each_get_their_own_launches_and_leave_numba_as_it_was(first_to_leave):
    before, x = numbas_own(), np.ones(4)
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        threads, blocks = (one, other), (intercepted(), intercepted())
        simulators = [thread.submit(block.__enter__).result() for thread, block in zip(threads, blocks, strict=True)]
        for number in (0, 0, 1, first_to_leave):
            threads[number].submit(lambda: double[1, 4](x, np.empty(4))).result()
        threads[first_to_leave].submit(blocks[first_to_leave].__exit__, None, None, None).result()
        last = 1 - first_to_leave
        threads[last].submit(lambda: double[1, 4](x, np.empty(4))).result()
        threads[last].submit(blocks[last].__exit__, None, None, None).result()
    assert [len(simulator.reports) for simulator in simulators] == [3, 2]
    assert numbas_own() == before


def test_a_thread_started_inside_a_block_launches_there(simulator):
    with ThreadPoolExecutor(1) as thread:
        thread.submit(lambda: double[1, 4](np.ones(4), np.empty(4))).result()
    assert len(simulator.reports) == 1


def test_many_threads_simulate_at_once():
    def work(number):
        x, out = np.full(300, number), np.zeros(300, int)
        with intercepted() as simulator:
            double[3, 128](x, out)
        return set(out), [report.counters.global_store_requests for report in simulator.reports]

    before = numbas_own()
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(64))) == [({2 * number}, [10]) for number in range(64)]
    assert numbas_own() == before
