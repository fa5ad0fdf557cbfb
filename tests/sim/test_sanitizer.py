"""The race detector against the definition of a race, and the sound idioms that it must let through."""

import itertools

import numpy as np
import pytest
from numba import cuda, float32, int32

from attn_numba import sim

IDLE, READ, WRITE, ATOMIC = range(4)
NOTHING, SYNCWARP, SYNCTHREADS = range(3)
BLOCKS, THREADS, CELLS, STEPS = 2, 64, 3, 5


@cuda.jit(device=True)
def follow(memory, actions, cells, barriers):
    block, t = cuda.blockIdx.x, cuda.threadIdx.x
    seen = 0
    for step in range(len(barriers)):
        action, cell = actions[step, block, t], cells[step, block, t]
        if action == READ:
            seen += memory[cell]
        elif action == WRITE:
            memory[cell] = 1000 * (1 + step) + cuda.grid(1)
        elif action == ATOMIC:
            cuda.atomic.add(memory, cell, 1)
        if barriers[step] == SYNCWARP:
            cuda.syncwarp()
        elif barriers[step] == SYNCTHREADS:
            cuda.syncthreads()
    return seen


@cuda.jit
def in_global(memory, actions, cells, barriers):
    follow(memory, actions, cells, barriers)


@cuda.jit
def in_shared(memory, actions, cells, barriers):
    tile = cuda.shared.array(CELLS, int32)
    if cuda.threadIdx.x < CELLS:
        tile[cuda.threadIdx.x] = 0
    cuda.syncthreads()
    follow(tile, actions, cells, barriers)


def races(actions, cells, barriers, shared):
    """Every pair of threads that races, by trying every pair of accesses."""
    for a, b in itertools.combinations(zip(*np.nonzero(actions), strict=True), 2):
        (step_a, block_a, thread_a), (step_b, block_b, thread_b) = a, b
        if cells[a] != cells[b] or a[1:] == b[1:] or (actions[a] == actions[b] != WRITE):
            continue
        between = barriers[step_a:step_b]
        ordered = SYNCTHREADS in between or (SYNCWARP in between and thread_a // 32 == thread_b // 32)
        if not (ordered if block_a == block_b else shared):
            yield {(block_a, thread_a), (block_b, thread_b)}


@pytest.mark.parametrize("shared", [True, False])
def test_a_race_is_reported_exactly_when_there_is_one(shared):
    rng, outcomes = np.random.default_rng(1), []
    for _ in range(120):
        actions = np.zeros((STEPS, BLOCKS, THREADS), np.int32)
        for _ in range(rng.integers(3, 12)):
            place = rng.integers(STEPS), int(rng.random() < 0.15), rng.choice([0, 1, 2, 32, 33])
            actions[place] = rng.choice([READ, READ, READ, WRITE, ATOMIC])
        cells, barriers = rng.integers(CELLS, size=actions.shape), rng.integers(3, size=STEPS)
        memory = np.zeros(CELLS, np.int32)
        report = sim.launch(in_shared if shared else in_global, BLOCKS, THREADS, memory, actions, cells, barriers)

        pairs = list(races(actions, cells, barriers.tolist(), shared))
        assert [finding.kind for finding in report.findings] == ["race"] * bool(pairs)
        for finding in report.findings:
            assert {(site.block[0], site.thread[0]) for site in finding.sites} in pairs
        outcomes.append(bool(pairs))
    assert 20 < sum(outcomes) < 100


def test_many_threads_may_raise_one_flag():
    @cuda.jit
    def kernel(flag):
        flag[0] = 1

    assert sim.launch(kernel, 300, 128, np.zeros(1, np.int32)).ok


def test_the_last_block_may_finish_the_job_after_a_fence():
    @cuda.jit
    def kernel(parts, done, total, fence):
        if cuda.threadIdx.x == 0:
            parts[cuda.blockIdx.x] = cuda.blockIdx.x
            if fence:
                cuda.threadfence()
            if cuda.atomic.add(done, 0, 1) == cuda.gridDim.x - 1:
                for j in range(parts.size):
                    total[0] += parts[j]

    def run(fence):
        total = np.zeros(1)
        return sim.launch(kernel, 5, 32, np.zeros(5), np.zeros(1, np.int32), total, fence), total[0]

    report, total = run(fence=True)
    assert report.ok
    assert total == 10
    assert run(fence=False)[0].findings[0].kind == "race"


def test_blocks_race_though_they_run_in_different_batches():
    @cuda.jit
    def kernel(out):
        if cuda.threadIdx.x == 0 and cuda.blockIdx.x % 99 == 0:
            out[0] = cuda.blockIdx.x

    (finding,) = sim.launch(kernel, 100, 1024, np.zeros(1)).findings

    assert [site.block for site in finding.sites] == [(0, 0, 0), (99, 0, 0)]


def test_a_read_that_runs_ahead_of_its_write_is_a_race_and_not_an_uninitialised_read():
    @cuda.jit
    def kernel(out):
        slot = cuda.shared.array(1, float32)
        if cuda.threadIdx.x == 40:
            out[0] = slot[0]
        elif cuda.threadIdx.x == 0:
            slot[0] = 1

    (finding,) = sim.launch(kernel, 1, 64, np.zeros(1)).findings

    assert finding.kind == "race"
    assert [(site.action, site.element) for site in finding.sites] == [("read", "slot[0]"), ("write", "slot[0]")]


def test_syncwarp_orders_only_the_lanes_of_its_mask():
    @cuda.jit
    def kernel(out, partner):
        tile = cuda.shared.array(32, float32)
        lane = cuda.laneid
        tile[lane] = lane
        cuda.syncwarp(0xFFFF << (lane & 16))
        out[lane] = tile[lane ^ partner]

    assert sim.launch(kernel, 1, 32, np.zeros(32), 8).ok
    assert sim.launch(kernel, 1, 32, np.zeros(32), 16).findings[0].kind == "race"
