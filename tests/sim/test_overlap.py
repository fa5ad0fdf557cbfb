"""The counts that tell a pipeline from the same work done in turns."""

import numpy as np
import pytest
from numba import cuda, float32, uint64

from attn_numba import sim
from attn_numba.kernels import ptx

TILES = 7


@cuda.jit
def add_rows(x, out, ahead):
    tiles = cuda.shared.array((2, 32), float32, alignment=16)
    lane, total = cuda.threadIdx.x, float32(0)
    for t in range(-ahead, TILES):
        if t + ahead < TILES:
            target = ptx.shared_address(tiles) + 4 * ((t + ahead) % 2 * 32 + lane)
            if lane % 4 == 0:
                ptx.cp_async(target, ptx.global_address(x) + 4 * ((t + ahead) * 32 + lane), 16)
            ptx.cp_async_commit()
        if not ahead:
            ptx.cp_async_wait_all()
            cuda.syncthreads()
        if t >= 0:
            total += tiles[t % 2, lane]
        ptx.cp_async_wait_all()
        cuda.syncthreads()
    out[cuda.blockIdx.x, lane] = total


@pytest.mark.parametrize(("ahead", "covered"), [(0, 0), (1, TILES - 1)])
def test_work_counts_as_overlapped_only_before_the_wait(ahead, covered):
    report = sim.launch(add_rows, 3, 32, np.ones((TILES, 32), np.float32), np.zeros((3, 32), np.float32), ahead)

    assert report.ok
    assert report.counters.async_copy_bytes == 3 * TILES * 128
    assert report.counters.arithmetic == 3 * 32 * TILES
    assert report.counters.overlapped_arithmetic == 3 * 32 * covered


@cuda.jit(device=True)
def produce(ring, barriers, stages, lead):
    for t in range(TILES):
        if t >= lead:
            ptx.mbarrier_wait(barriers + 32 + (t - lead) % stages * 8, (t - lead) // stages % 2)
        ring[t % stages, cuda.laneid] = t
        ptx.mbarrier_arrive(barriers + t % stages * 8)


@cuda.jit(device=True)
def consume(ring, barriers, stages, out):
    for t in range(TILES):
        ptx.mbarrier_wait(barriers + t % stages * 8, t // stages % 2)
        out[cuda.blockIdx.x, t, cuda.laneid] = ring[t % stages, cuda.laneid]
        ptx.mbarrier_arrive(barriers + 32 + t % stages * 8)


@cuda.jit
def pipeline(out, stages, lead, producer_first):
    ring = cuda.shared.array((4, 32), float32)
    barriers = ptx.shared_address(cuda.shared.array(8, uint64, alignment=8))
    if cuda.threadIdx.x < 8:
        ptx.mbarrier_init(barriers + 8 * cuda.threadIdx.x, 32)
    cuda.syncthreads()
    if cuda.threadIdx.x >= 32:
        if producer_first:
            produce(ring, barriers, stages, lead)
    else:
        consume(ring, barriers, stages, out)
    if cuda.threadIdx.x >= 32 and not producer_first:
        produce(ring, barriers, stages, lead)


@pytest.mark.parametrize("producer_first", [True, False])
@pytest.mark.parametrize(("stages", "lead", "overlapped"), [(1, 1, 0), (3, 1, 0), (2, 2, TILES - 1), (4, 4, TILES - 1)])
def test_a_producer_overlaps_only_if_it_may_run_ahead(stages, lead, overlapped, producer_first):
    report = sim.launch(pipeline, 2, 64, np.zeros((2, TILES, 32), np.float32), stages, lead, producer_first)

    assert report.ok, report.findings
    assert report.counters.handed_over_bytes == 2 * TILES * 128
    assert report.counters.mbarrier_waits == 2 * (2 * TILES - lead)
    assert report.counters.overlapped_shared_stores == 2 * overlapped
