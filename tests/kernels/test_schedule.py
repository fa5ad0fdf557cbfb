import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import cuda

from attn_numba import sim
from attn_numba.kernels import v7_registers, v8_hopper
from attn_numba.kernels.schedule import find_job, plan, quickest


def shaped(*shape):
    return np.broadcast_to(np.float16(0), shape)


@cuda.jit
def list_jobs(schedule, rows, out):
    job = find_job(schedule, cuda.blockIdx.x, rows)
    for field in range(4):
        out[cuda.blockIdx.x, field] = job[field]


def jobs(q, k, rows, causal, multiprocessors):
    schedule = plan(q, k, rows, causal, multiprocessors)
    out = np.zeros((schedule.jobs, 4), np.int64)
    assert sim.launch(list_jobs, int(schedule.jobs), 1, schedule, rows, out, checks=False).ok
    return out


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(*[st.integers(1, n) for n in (3, 7, 90, 90, 8)], st.booleans())
def test_every_row_is_in_exactly_one_job(batch, heads, n_q, n_k, multiprocessors, causal):
    found = jobs(shaped(batch, heads, n_q, 8), shaped(batch, heads, n_k, 8), 16, causal, multiprocessors)
    expected = [
        [b, h, end - 16, max(1, end + n_k - n_q) if causal else n_k]
        for b, h in np.ndindex(batch, heads)
        for end in range(n_q, 0, -16)
    ]
    assert sorted(found.tolist()) == sorted(expected)


@pytest.mark.parametrize(
    ("heads", "length", "rows"), [(12, 4096, 192), (64, 4096, 128), (256, 1024, 192), (16, 16_384, 192)]
)
def test_causal_jobs_dealt_back_and_forth_load_the_blocks_evenly(heads, length, rows):
    array = shaped(1, heads, length, 128)
    keys = jobs(array, array, rows, True, 132)[:, 3]
    turn, place = np.divmod(np.arange(len(keys)), 132)
    load = np.bincount(np.where(turn % 2, 131 - place, place), keys)
    assert load.mean() > 0.9 * load.max()


@pytest.mark.parametrize(
    ("rung", "shape", "causal", "rows"),
    [
        (v8_hopper, (4, 16, 4096, 128), False, 192),
        (v8_hopper, (16, 16, 1024, 128), False, 128),  # 192 would waste an eighth of the rows
        (v8_hopper, (16, 16, 1024, 128), True, 192),
        (v8_hopper, (1, 8, 1024, 64), True, 128),  # too few jobs to fill the GPU
        (v7_registers, (4, 16, 4096, 64), False, 128),
        (v7_registers, (64, 32, 1, 64), False, 64),
    ],
)
def test_the_tiling_suits_the_problem(rung, shape, causal, rows):
    assert quickest(rung.TILINGS[shape[3]], shaped(*shape), causal, 132).rows == rows
