"""`decode`, from its real source, on the simulator."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attn_numba import cards
from attn_numba.kernels import decode
from attn_numba.kernels.decode.tiling import TILINGS, tiling_for
from attn_numba.problem import Problem
from attn_numba.sim.device import Simulator
from attn_numba.sim.runtime.dry_run import dry_run
from tests.inputs import HARD, hard, random
from tests.kernels.checks import Checker, contiguous, in_a_cache

EVERY_TILING = [pytest.param(one, id=f"{one.dim}x{one.rows}") for choices in TILINGS.values() for one in choices]
ONE_OF_EACH_KIND = {  # the narrowest with each arrangement of warps
    (one.row_warps > 1, one.key_warps > 1, one.wgmma): case for case in EVERY_TILING[::-1] for one in case.values
}.values()


def checker(multiprocessors=2, checks=True, gpu="H100", **traits):
    device = Simulator(checks, gpu)
    device.multiprocessors = multiprocessors
    return Checker(device, "decode", **traits)


def problem_of(batch, group, n_q, n_k, dim, dtype="float16"):
    return Problem(batch, 2 * group, 2, n_q, n_k, dim, dtype, 0.1, True)


@pytest.mark.slow
@pytest.mark.parametrize("tiling", list(ONE_OF_EACH_KIND))
def test_every_kind_of_tiling_goes_round_its_stages(tiling):
    q, k, v = random(3, tiling.stages * tiling.keys + 19, tiling.dim, heads=tiling.rows // 3, kv_heads=1)
    assert tiling_for(Problem.of(q, k, v), (9, 0)).rows == tiling.rows
    checker(1).forward(q, k, v, causal=True)


@pytest.mark.slow
@settings(derandomize=True, max_examples=6, deadline=None, database=None)
@given(
    sizes=st.tuples(st.integers(1, 16), st.integers(1, 150), st.just(32), st.integers(1, 2)),
    kv_heads=st.integers(1, 2),
    group=st.sampled_from([1, 3, 4, 8]),
    multiprocessors=st.sampled_from([1, 5, 12]),
    causal=st.booleans(),
    layout=st.sampled_from([contiguous, in_a_cache]),
)
def test_random_problems(sizes, kv_heads, group, multiprocessors, causal, layout):
    q, k, v = random(*sizes, kv_heads * group, kv_heads)
    checker(multiprocessors, False, layout=layout).forward(q, k, v, causal=causal)


@pytest.mark.slow
@pytest.mark.parametrize("multiprocessors", [1, 3])
@pytest.mark.parametrize("n_k", [1, 5])
def test_rows_that_see_no_key_get_zeros(n_k, multiprocessors):
    out, lse = checker(multiprocessors).forward(*random(16, n_k, 32), causal=True)
    assert not out[:, :, :-n_k].any() and np.isneginf(lse[:, :, :-n_k]).all()


@pytest.mark.slow
def test_a_group_with_more_rows_than_a_block():
    checker(8).forward(*random(5, 40, 32, heads=32, kv_heads=1), causal=True)


@pytest.mark.slow
@pytest.mark.parametrize("n_k", [20, 700], ids=["most parts empty", "every part used"])
def test_many_parts(n_k):
    run = checker(23, dtype="bfloat16")
    run.forward(*random(2, n_k, 32, heads=3, kv_heads=1), causal=True, lse=False)
    assert len(run.device.reports) == 2


@pytest.mark.slow
def test_hard_cases():
    for name in HARD:
        print(name)
        checker(3, checks=False).forward(*hard(name, 4, 137, 32), causal=True)


@pytest.mark.slow
def test_k_and_v_are_read_once_for_a_whole_group():
    def sectors(n_k):
        run = checker()
        run.forward(*random(2, n_k, 32, heads=8, kv_heads=1))
        return run.device.reports[0].counters.global_load_sectors

    assert sectors(384) - sectors(128) == 2 * 256 * 32 * 2 // 32


@pytest.mark.parametrize(("batch", "kernels"), [(1, 2), (66 * 12, 1)])
def test_the_launches_do_not_depend_on_the_number_of_keys(batch, kernels):
    def launches(n_k):
        planned = dry_run(decode.launch, problem_of(batch, 4, 1, n_k, 64), cards.find("H100")).launches
        return [(*one[:3], one.shared_bytes) for one in planned]

    assert launches(1) == launches(100) == launches(1000)
    assert len(launches(1)) == kernels


@pytest.mark.parametrize("capability", [one for one in cards.ARCHITECTURES if one >= (8, 0)])
def test_every_card_has_room_for_every_tiling(capability):
    problems = (problem_of(1, group, 16, 1, dim) for group in (1, 2, 4, 8, 32) for dim in range(8, 257, 8))
    needed = max(tiling_for(problem, capability).shared_bytes for problem in problems)
    assert needed <= cards.ARCHITECTURES[capability].shared_bytes_per_block


@pytest.mark.slow
def test_with_the_fewer_stages_of_a_smaller_card():
    checker(1, gpu="RTX 4090").forward(*random(16, 100, 256, heads=2, kv_heads=1), causal=True)
