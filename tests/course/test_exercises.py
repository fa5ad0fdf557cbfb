"""Every starter fails, every solution passes, and each exercise's cases catch the mistakes it is about."""

import runpy

import numpy as np
import pytest

from attn_numba import toolchain
from attn_numba.course import EXERCISES
from attn_numba.course.starters import starter_text
from attn_numba.kernels import numba_internals
from tests.course.workshops import CHECKOUT, SECOND_BARRIER, marks_for, solution

every_exercise = pytest.mark.parametrize("name", [pytest.param(name, marks=marks_for(name)) for name in EXERCISES])

USE_STAGE = "        for j in range(min(TILE, length - t * TILE)):\n            total += abs(ring[stage, j] - point)\n"
HAND_BACK = "        ptx.mbarrier_arrive(barrier(empty, stage))"

MISTAKES = [
    ("scaled_add", "if i < out.size:", "if True:", "out-of-bounds"),
    ("scaled_add", "(out.size + THREADS - 1) // THREADS", "max(1, out.size // THREADS)", "wrong-result"),
    ("scaled_add", "cuda.blockIdx.x * cuda.blockDim.x + ", "", "wrong-result"),
    ("scaled_add", "out[i] = scale * x[i] + y[i]", "y[i] += scale * x[i]; out[i] = y[i]", "input-changed"),
    ("row_softmax", " - row_max", "", "wrong-result"),
    ("row_softmax", "row_max = scores[row, 0]", "row_max = max(float32(0), scores[row, 0])", "wrong-result"),
    ("row_softmax", "max(row_max, scores[row, j])", "row_max", "wrong-result"),
    ("log_sum_exp", "dot * scale", "dot", "wrong-result"),
    ("log_sum_exp", "float32(-math.inf)", "float32(0)", "wrong-result"),
    ("log_sum_exp", "range(k.shape[0])", "range(q.shape[0])", "out-of-bounds"),
    ("tile_sum", SECOND_BARRIER, "", "race"),
    ("tile_sum", "cuda.syncthreads()  # the tile is whole", "#", "race"),
    ("tile_sum", "for j in range(count)", "for j in range(TILE)", "uninitialised-read"),
    ("tile_sum", "        cuda.syncthreads()  # the tile", "            cuda.syncthreads()  #", "divergent-barrier"),
    ("tile_sum", "range(0, x.size, TILE)", "range(0, x.size - TILE + 1, TILE)", "wrong-result"),
    ("warp_dot", "(16, 8, 4, 2, 1)", "(8, 4, 2, 1)", "wrong-result"),
    ("warp_dot", "if row >= n_rows:", "if row >= n_rows or lane >= dim:", "inactive-lane"),
    ("score_tile", "scores.x[i] *= scale;", "", "wrong-result"),
    ("score_tile", "scores, n_k, wmma", "scores, dim, wmma", "out-of-bounds"),
    ("score_tile", "half, wmma::col_major", "half, wmma::row_major", "wrong-result"),
    ("shared_values", "__syncthreads();  // a quick", "//", "race"),
    ("shared_values", "v[start * DIM + i]", "v[i]", "wrong-result"),
    ("centre_keys", "total / rows", "total / ROWS", "wrong-result"),
    ("centre_keys", "(tile + ROWS * dim)", "(buffer + ROWS * dim)", "race"),
    ("centre_keys", "__syncthreads();  // a mean", "//", "race"),
    ("key_norms", "i < rows * CHUNKS", "i < ROWS * CHUNKS", "out-of-bounds"),
    ("key_norms", "__syncthreads();", "", "race"),
    ("best_score", "if key < k.shape[0]:", "if True:", "wrong-result"),
    ("best_score", "2 * (lane % 4) + i", "lane % 4 + 4 * i", "wrong-result"),
    ("best_score", "for distance in (1, 2)", "for distance in (1,)", "wrong-result"),
    ("best_score", "lane // 8 % 2 * 8", "lane // 8 % 2 * 4", "misaligned"),
    ("best_score", "scores[i] = 0", "pass", "uninitialised-read"),
    ("tile_ring", "ptx.mbarrier_wait(barrier(empty, stage), (lap + 1) % 2)", "", "deadlock"),
    ("tile_ring", "(lap + 1) % 2", "lap % 2", "deadlock"),
    ("tile_ring", "barrier(full, stage), lap % 2", "barrier(full, stage), 0", "deadlock"),
    ("tile_ring", USE_STAGE + HAND_BACK, f"{HAND_BACK}\n{USE_STAGE}", "race"),
    (
        "tile_ring",
        "        ptx.mbarrier_arrive(barrier(full",
        "            ptx.mbarrier_arrive(barrier(full",
        "deadlock",
    ),
]


@every_exercise
def test_the_solution_passes_without_even_advice(simulate, name):
    trial = simulate(EXERCISES[name], solution(name))
    assert (trial.findings, trial.advice) == ([], [])
    assert trial.cases_passed >= 4


@every_exercise
def test_the_starter_compiles_and_fails(simulate, name):
    trial = simulate(EXERCISES[name], starter_text(CHECKOUT, EXERCISES[name]))
    assert [finding.kind for finding in trial.findings] == ["wrong-result"]


@pytest.mark.slow
@pytest.mark.numba_cuda
@pytest.mark.parametrize("name", [name for name, exercise in EXERCISES.items() if exercise.suffix == ".py"])
def test_numba_compiles_the_solution_for_the_oldest_gpu_that_it_claims(name):
    exercise = EXERCISES[name]
    kernel = runpy.run_path(str(CHECKOUT / exercise.solution))[f"{name}_kernel"]
    case = next(iter(exercise.cases(np.random.default_rng(0))))
    capability = max(exercise.capability, (7, 5))
    ptx = numba_internals.compile_ptx(kernel, list(case.arguments.values()), capability)
    assert ".f64" not in ptx
    (use,) = toolchain.resources(ptx, capability).values()
    assert use.stack_bytes == 0


@pytest.mark.slow
@every_exercise
def test_the_solution_passes_on_other_seeds(simulate, name):
    for seed in (1, 2):
        assert simulate(EXERCISES[name], solution(name), seed=seed).findings == [], seed


@pytest.mark.slow
@pytest.mark.parametrize(("name", "old", "new", "kind"), [pytest.param(*m, marks=marks_for(m[0])) for m in MISTAKES])
def test_a_mistake_fails_for_its_own_reason(simulate, name, old, new, kind):
    trial = simulate(EXERCISES[name], solution(name, (old, new)))
    assert [finding.kind for finding in trial.findings][:1] == [kind], trial.findings
