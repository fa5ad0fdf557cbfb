import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import cuda

from attn_numba import sim
from attn_numba.bench import Point
from attn_numba.kernels import v7_registers, v8_hopper
from attn_numba.kernels.options import FASTEST
from attn_numba.kernels.schedule import find_work_tile, plan, quickest


@cuda.jit
def list_work(schedule, rows, out):
    work = find_work_tile(schedule, cuda.blockIdx.x, rows, FASTEST)
    for field in range(5):
        out[cuda.blockIdx.x, field] = work[field]


def work_tiles(problem, rows, multiprocessors):
    schedule = plan(problem, rows, multiprocessors, FASTEST)
    out = np.zeros((schedule.work_tiles, 5), np.int64)
    assert sim.launch(list_work, int(schedule.work_tiles), 1, schedule, rows, out, checks=False).ok
    return out


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(*[st.integers(1, n) for n in (3, 7, 90, 90, 8)], st.booleans())
def test_every_row_is_in_exactly_one_work_tile(batch, heads, n_q, n_k, multiprocessors, causal):
    found = work_tiles(Point((batch, heads, n_q, 8), causal, n_k=n_k).problem, 16, multiprocessors)
    expected = [
        [b, h, end - 16, 0, max(1, end + n_k - n_q) if causal else n_k]
        for b, h in np.ndindex(batch, heads)
        for end in range(n_q, 0, -16)
    ]
    assert sorted(found.tolist()) == sorted(expected)


@pytest.mark.parametrize(
    ("heads", "length", "rows"), [(12, 4096, 192), (64, 4096, 128), (256, 1024, 192), (16, 16_384, 192)]
)
def test_causal_work_tiles_dealt_back_and_forth_load_the_blocks_evenly(heads, length, rows):
    keys = work_tiles(Point((1, heads, length, 128), True).problem, rows, 132)[:, 4]
    turn, place = np.divmod(np.arange(len(keys)), 132)
    load = np.bincount(np.where(turn % 2, 131 - place, place), keys)
    assert load.mean() > 0.9 * load.max()


@pytest.mark.parametrize(
    ("rung", "shape", "causal", "rows"),
    [
        (v8_hopper.tiling, (4, 16, 4096, 128), False, 192),
        (v8_hopper.tiling, (16, 16, 1024, 128), False, 128),  # 192 would waste an eighth of the rows
        (v8_hopper.tiling, (16, 16, 1024, 128), True, 192),
        (v8_hopper.tiling, (1, 8, 1024, 64), True, 64),  # too few work tiles to fill the GPU
        (v8_hopper.tiling, (1, 12, 512, 64), False, 64),
        (v8_hopper.tiling, (1, 12, 1024, 64), False, 128),
        (v8_hopper.tiling, (1, 12, 2048, 64), True, 128),  # the longest work tile of 192 rows would take too long
        (v7_registers, (4, 16, 4096, 64), False, 128),
        (v7_registers, (64, 32, 1, 64), False, 64),
    ],
)
def test_the_tiling_suits_the_problem(rung, shape, causal, rows):
    assert quickest(rung.TILINGS[shape[3]], Point(shape, causal).problem, 132).rows == rows
