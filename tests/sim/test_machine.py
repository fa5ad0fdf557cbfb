import numpy as np
from numba import cuda, int32

from attn_numba import sim

ALL = 0xFFFFFFFF


def kinds(report):
    return [finding.kind for finding in report.findings]


def test_a_loop_that_changes_nothing_is_found_at_once():
    @cuda.jit
    def kernel(out):
        step = cuda.threadIdx.x
        while step < 8:
            step *= 2
        out[cuda.threadIdx.x] = step

    (finding,) = sim.launch(kernel, 1, 32, np.zeros(32)).findings

    assert finding.kind == "step-limit"
    assert finding.message.startswith("Thread 0 goes round this loop for ever")


@cuda.jit
def wait_for_flag(flag, out, setter):
    if cuda.threadIdx.x == 0:
        while cuda.atomic.add(flag, 0, 0) == 0:
            pass
        out[1] = out[0]
    elif cuda.threadIdx.x == setter:
        out[0] = 7
        cuda.threadfence()
        cuda.atomic.exch(flag, 0, 1)


def test_a_thread_may_wait_for_another_that_comes_later_in_the_kernel():
    out = np.zeros(2)

    assert sim.launch(wait_for_flag, 1, 64, np.zeros(1, np.int32), out, 40).ok
    assert out.tolist() == [7, 7]


def test_a_wait_that_nobody_will_end_is_a_deadlock():
    assert kinds(sim.launch(wait_for_flag, 1, 64, np.zeros(1, np.int32), np.zeros(2), -1)) == ["deadlock"]


def test_a_lock_lets_every_block_in_once():
    @cuda.jit
    def kernel(lock, total):
        if cuda.threadIdx.x == 0:
            while cuda.atomic.cas(lock, 0, 0, 1) != 0:
                pass
            total[0] += cuda.blockIdx.x
            cuda.threadfence()
            cuda.atomic.exch(lock, 0, 0)

    total = np.zeros(1)

    assert sim.launch(kernel, 6, 32, np.zeros(1, np.int32), total).ok
    assert total[0] == 15


def test_lanes_that_part_in_a_loop_meet_again_after_it():
    @cuda.jit
    def kernel(out):
        n = int32(0)
        for j in range(cuda.laneid):
            if j % 3 == 0:
                continue
            n += int32(1)
        out[cuda.laneid] = cuda.shfl_xor_sync(ALL, n, 31)

    out = np.zeros(32, np.int32)
    report = sim.launch(kernel, 1, 32, out)

    assert report.ok
    assert out.tolist() == [sum(j % 3 != 0 for j in range(31 - lane)) for lane in range(32)]
    assert report.counters.shuffles == 1


def test_two_barriers_in_two_branches_are_not_one():
    @cuda.jit
    def kernel():
        if cuda.threadIdx.x < 32:
            cuda.syncthreads()
            return
        cuda.syncthreads()

    (finding,) = sim.launch(kernel, 1, 64).findings

    assert finding.kind == "divergent-barrier"
    assert finding.sites[1].line - finding.sites[0].line == 2


def test_blocks_may_differ_in_the_barriers_that_they_meet():
    @cuda.jit
    def kernel(out):
        tile = cuda.shared.array(64, int32)
        t, value = cuda.threadIdx.x, cuda.threadIdx.x
        for _ in range(cuda.blockIdx.x):
            tile[t] = value
            cuda.syncthreads()
            value = tile[(t + 1) % 64]
            cuda.syncthreads()
        out[cuda.blockIdx.x, t] = value

    out = np.zeros((4, 64))

    assert sim.launch(kernel, 4, 64, out).ok
    assert (out == (np.arange(64) + np.arange(4)[:, None]) % 64).all()
