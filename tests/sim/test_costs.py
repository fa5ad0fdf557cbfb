import functools

import numpy as np
import pytest
from numba import cuda, float32

from attn_numba import ladder, sim
from attn_numba.sim.device import Simulator
from attn_numba.sim.ops import costs
from tests.sim.hardware.patterns import PATTERNS


@pytest.mark.nvcc
def test_access_patterns_cost_what_the_table_says():
    def cost(pattern):
        kernel, grid, block, args = pattern.launch()
        return getattr(sim.launch(kernel, grid, block, *args).counters, pattern.counter)

    assert [pattern._replace(cost=cost(pattern)) for pattern in PATTERNS] == PATTERNS


def test_one_requests_cost_can_be_asked_for_by_itself():
    offsets = {lane: 128 * lane for lane in range(5)}

    assert costs.warp_cost(offsets, 4, "global", "read") == (5, 20)
    assert costs.warp_cost(offsets, 4, "shared", "write") == (5, 4)


@cuda.jit
def gather(table, indices, out):
    tile = cuda.shared.array(256, float32)
    for j in range(cuda.threadIdx.x, 256, 64):
        tile[j] = j
    cuda.syncthreads()
    i = cuda.grid(1)
    index = indices[i]
    if index >= 0:
        a = table[index]
        b = tile[index]
        out[i] = a * b


def line_of(kernel, offset):
    code = kernel.py_func.__code__
    return sim.Line(code.co_filename, code.co_firstlineno + offset)


@pytest.mark.parametrize("seed", range(8))
def test_random_accesses_cost_each_warp_its_own_sectors_and_deepest_bank(seed):
    rng = np.random.default_rng(seed)
    indices = rng.integers(-20, rng.integers(8, 256), size=3 * 64)
    report = sim.launch(gather, 3, 64, np.ones(256, np.float32), indices, np.zeros(3 * 64, np.float32))

    warps = [np.unique(warp[warp >= 0]) for warp in indices.reshape(-1, 32)]
    from_table, from_tile = (report.counters_by_line[line_of(gather, offset)] for offset in (9, 10))
    assert from_table.global_load_sectors == sum(len(np.unique(warp // 8)) for warp in warps)
    assert from_table.global_load_bytes == 4 * sum(map(len, warps))
    assert from_tile.shared_load_wavefronts == sum(np.bincount(warp % 32).max() for warp in warps)
    assert from_tile.bank_conflicts == from_tile.shared_load_wavefronts - len(warps)
    assert from_tile.active_lane_share == np.mean(indices >= 0)
    assert report.counters.arithmetic == np.sum(indices >= 0)
    assert report.counters.barriers == len(warps)


@functools.cache
def counters(name, n_q):
    q, k = (np.ones((1, 1, n, 64), np.float16) for n in (n_q, 64))
    device = Simulator(checks=True)
    ladder.RUNGS[name].run(device, q, k, k.copy(), np.empty_like(q), 0.125, False)
    return device.reports[0].counters


def test_v1_cuts_the_global_loads_of_v0():
    assert counters("v1", 8).global_load_sectors < counters("v0", 8).global_load_sectors / 10


def test_v2_trades_the_barriers_of_v1_for_shuffles():
    assert counters("v2", 8).barriers < counters("v1", 8).barriers / 10
    assert counters("v2", 8).shuffles > counters("v1", 8).shuffles == 0


@pytest.mark.nvcc
@pytest.mark.slow
def test_the_wmma_rungs_tell_their_story():
    v3, v4, v5, v6 = (counters(name, 128) for name in ("v3", "v4", "v5", "v6"))
    q_sectors = 128 * 64 * 2 // 32

    assert v3.tensor_core_ops == 2 * 128 * 64 * 64 // 16**3
    assert v3.global_load_sectors - q_sectors == 4 * (v4.global_load_sectors - q_sectors)
    assert v4.global_load_sectors - q_sectors == 2 * (v5.global_load_sectors - q_sectors)
    assert v5.global_load_efficiency < 0.25
    assert v6.global_load_efficiency == 1
    assert v6.bank_conflicts == 0 < v5.bank_conflicts
