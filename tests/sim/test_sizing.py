import ast
import re
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import cuda

from attn_numba import attention, attention_backward, sim
from attn_numba.backward import PASSES
from attn_numba.ladder import VERSIONS
from attn_numba.problem import Problem
from attn_numba.sim.device import Simulator
from attn_numba.sim.runtime import machine, sizing, watchdog
from tests.inputs import assert_right, random

NAMES = [
    pytest.param(name, marks=[pytest.mark.nvcc] * (rung.source.suffix == ".cu")) for name, rung in VERSIONS.items()
]
TOO_BIG = {
    "batch": ((2**27, 1, 1, 64), (2**27, 1, 1, 64)),
    "heads": ((1, 2**26, 1, 32), (1, 1, 1, 32)),
    "queries": ((1, 1, 2**26, 32), (1, 1, 1, 32)),
    "queries, most of which a mask leaves no key": ((1, 1, 2**25, 32), (1, 1, 2, 32)),
    "keys": ((1, 1, 1, 32), (1, 1, 2**20, 32)),
    "keys of many heads": ((1, 4096, 1, 128), (1, 4096, 8192, 128)),
    "both lengths": ((1, 1, 2**14, 64), (1, 1, 2**14, 64)),
    "a dim to pad": ((1, 1, 2**27, 1), (1, 1, 1, 1)),
}


def ones(shape):
    return np.broadcast_to(np.float16(1), shape)


@pytest.mark.parametrize("name", NAMES)
def test_every_way_of_being_big_is_refused_before_anything_is_allocated(name):
    with pytest.raises(ValueError, match="too big"):
        attention(*[ones((2**27, 1, 32))] * 3, version=name, device="cpu")  # so that what it imports is not counted
    tracemalloc.start()
    for q, k in (shapes for shapes in TOO_BIG.values() if shapes[0][2] <= VERSIONS[name].most_rows):
        for causal in (False, True):
            with pytest.raises(ValueError, match="too big to simulate"):
                attention(ones(q), ones(k), ones(k), causal, version=name, device="cpu")
    _, most = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert most < 1 << 20


@pytest.mark.parametrize("name", PASSES)
def test_a_backward_pass_that_is_too_big_is_refused_too(name):
    for shapes in (TOO_BIG | {"keys": ((1, 1, 1, 32), (1, 1, 2**23, 32))}).values():
        q, k = map(ones, shapes)
        lse = np.broadcast_to(np.float32(1), q.shape[:3])
        for causal in (False, True):
            with pytest.raises(ValueError, match=f"too big to simulate: for {name}'s backward pass"):
                attention_backward(q, q, k, k, q, lse, causal, version=name, device="cpu")


def test_a_borrowed_lse_counts():
    q = ones((1, 1, 8000, 64))
    with pytest.raises(ValueError, match="too big to simulate: for the log-sum-exp kernel"):
        attention(q, q, q, version="unfused", device="cpu", return_lse=True)


def test_a_rung_run_by_hand_is_refused_too():
    q = ones((1, 8, 4096, 64))
    with pytest.raises(ValueError, match="too big to simulate: for v8"):
        VERSIONS["v8"].run(Simulator(), q, q, q, q, 1.0, False)


sizes = st.integers(0, 24).flatmap(lambda bits: st.integers(1, 2**bits))


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.sampled_from([*VERSIONS.values(), *PASSES.values()]), st.tuples(*[sizes] * 5), st.integers(1, 128), st.booleans()
)
def test_the_size_that_a_refusal_offers_is_a_problem_that_is_admitted(rung, given_sizes, dim, causal):
    batch, group, kv_heads, n_q, n_k = given_sizes
    try:
        rung.check_size(Problem(batch, group * kv_heads, kv_heads, n_q, n_k, dim, "float16", 1.0, causal))
    except ValueError as error:
        q, k = (ones(ast.literal_eval(one)) for one in re.search(r"With q (.*) and k (.*) it", str(error)).groups())
        rung.check_size(Problem.of(q, k, k, causal=causal))
    rung.check_size(Problem(1, 2, 2, 128, 128, 64, "float16", 1.0, causal))


def test_what_is_admitted_is_not_refused_later(monkeypatch):
    monkeypatch.setattr(machine, "STEP_LIMIT", 5000)
    q, k, v = random(1, 50, 32)
    with pytest.raises(RuntimeError, match="step-limit"):
        VERSIONS["v1"].run(Simulator(), q, k, v, np.empty_like(q), 1.0, False)
    assert_right(attention(q, k, v, version="v1", device="cpu"), q, k, v)


@pytest.fixture
def counted(monkeypatch):
    """The steps and the work of each launch."""
    found = []

    def watch(self, batch):
        many = watchdog.Watchdog(replace(batch.run, plan=replace(batch.run.plan, grid=(1 << 20, 1, 1))))
        found.append((batch.effort, many._work_per_block(batch) * batch.run.plan.blocks))

    monkeypatch.setattr(watchdog.Watchdog, "watch", watch)
    return found


@pytest.mark.slow
@pytest.mark.parametrize("name", PASSES)
def test_the_costs_of_a_backward_pass_are_what_the_launcher_counts(name, counted):
    """If this fails, bring `sizing.KEY_COSTS` up to date."""
    for dim in (32, 128):
        counted.clear()
        q, k, v = random(*((8, 8) if name == "v1" else (256, 128)), dim, heads=2, kv_heads=1)
        attention_backward(q, q, k, v, q, np.full(q.shape[:3], 9, np.float32), version=name, device="cpu")
        estimated = np.max([*sizing.estimates(PASSES[name].label, Problem.of(q, k, v), dim)], axis=0)[:2]
        assert all(0.5 < ratio < 1.4 for ratio in estimated / np.max(counted, axis=0))


@pytest.mark.slow
@pytest.mark.parametrize("name", [one for one in NAMES if "-" not in one.values[0]])
def test_the_costs_are_what_the_launcher_counts(name, counted):
    """If this fails after a change to a rung or to the simulator, bring `sizing.COSTS` up to date."""
    for dim in (32, 128):
        counted.clear()
        cost = sizing.COSTS[name](dim)
        q, k, v = random(cost.rows, max(4 * cost.least_keys, 128 if name == "unfused" else 32), dim, heads=2)
        attention(q, k, v, version=name, device="cpu")
        for estimated, most in zip(sizing.estimate(cost, Problem.of(q, k, v)), np.max(counted, axis=0), strict=True):
            assert 0.5 < estimated / most < 1.4


@pytest.mark.slow
@pytest.mark.parametrize(("heads", "n_q"), [(1, 1), (8, 16)])
def test_the_cost_of_decode_follows_its_packed_rows_and_its_parts(heads, n_q, counted):
    q, k, v = random(n_q, 2000, 64, heads=heads, kv_heads=1)
    attention(q, k, v, version="decode", device="cpu")
    ((*estimated, _),) = sizing.estimates("decode", Problem.of(q, k, v), 64)
    assert all(0.5 < ratio < 1.4 for ratio in estimated / np.max(counted, axis=0))


def test_a_long_grid_is_refused_before_the_checks_take_memory_for_its_arrays():
    @cuda.jit
    def increment(x):
        x[cuda.grid(1) % x.size] += 1

    x = np.zeros(1 << 22, np.uint8)
    sim.launch(increment, 1, 1, x[:1])
    tracemalloc.start()
    assert sim.launch(increment, 1 << 22, 256, x).refused
    _, most = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert most < 2 * x.nbytes  # the block that is tried has a blank array of its own
