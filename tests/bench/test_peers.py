"""The peers compute what we do, whatever the lengths and heads."""

import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attn_numba.bench import Point, Row, Run
from attn_numba.bench.measure import peers
from tests.inputs import assert_right, random

problems = given(
    st.builds(
        lambda n_q, n_k, kv_heads, causal: Point((2, 4, n_q, 8), causal, "float32", n_k=n_k, kv_heads=kv_heads).problem,
        *(st.integers(1, 9), st.integers(1, 9), st.sampled_from([1, 2, 4]), st.booleans()),
    )
)
quick = settings(max_examples=60, derandomize=True, deadline=None)


def inputs(problem):
    return random(problem.n_q, problem.n_k, problem.dim, problem.batch, problem.heads, problem.kv_heads, "float32")


@quick
@problems
def test_numpy(problem):
    assert_right(peers.with_numpy(problem, *inputs(problem)), *inputs(problem), causal=problem.causal)


@pytest.mark.parametrize("name", ["torch-unfused", "sdpa-math"])
def test_pytorch(name):
    torch = pytest.importorskip("torch")

    @quick
    @problems
    def agrees(problem):
        out = peers.with_pytorch(name, problem, *map(torch.from_numpy, inputs(problem)))
        assert_right(out.numpy(), *inputs(problem), causal=problem.causal)

    agrees()


@quick
@problems
def test_work_and_traffic_are_counted_for_what_the_arrays_are(problem):
    q, k, v = inputs(problem)
    point = Point(problem.q_shape, problem.causal, "float32", n_k=problem.n_k, kv_heads=problem.kv_heads)
    assert Row("v7", point, "ok").bytes_moved == 2 * q.nbytes + k.nbytes + v.nbytes
    assert problem.flops == 4 * 8 * 2 * 4 * sum(len(problem.key_range(row)) for row in range(problem.n_q))
    assert Point.from_json(point._asdict()) == pickle.loads(pickle.dumps(point)) == point


@pytest.mark.parametrize(("n_q", "doubted"), [(512, True), (1, False), (4096, False)])
def test_cudnn_is_doubted_where_it_reads_its_mask(n_q, doubted):
    row = Row("sdpa-cudnn", Point((1, 8, n_q, 64), True, n_k=4096), "ok", ms=1.0)
    assert bool(Run("peers", {}, "", [row]).doubts(row)) == doubted
