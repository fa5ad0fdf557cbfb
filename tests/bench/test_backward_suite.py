"""Measuring backward passes. With no GPU, PyTorch on the CPU and the simulator stand in for one."""

import json
import pickle
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from attn_numba import gpu, reference_gradients
from attn_numba.backward import PASSES
from attn_numba.bench import SUITES, Point, Row, passes, studies
from attn_numba.bench.measure import gradient_samples, peers, runner, workload
from attn_numba.bench.measure.backward_implementations import OurBackward
from attn_numba.bench.measure.workload import BackwardWorkload
from attn_numba.bench.studies import ahead
from attn_numba.cards import CARDS
from attn_numba.sim.device import Simulator
from tests.course.workshops import CHECKOUT

ANSWER = CHECKOUT / "solutions/13_backward/my_backward.py"
POINTS = [
    Point((1, 2, 100, 32), True),
    Point((2, 4, 70, 32), True, n_k=150, kv_heads=2),
    Point((1, 2, 150, 32), True, n_k=70, kv_heads=1),
    Point((1, 1, 1, 32), n_k=90),
    Point((1, 1, 5, 32), n_k=1),
]


def normal(shape, seed, gain=1):
    return np.random.default_rng(seed).normal(0, gain, shape)


@pytest.fixture
def numpy(monkeypatch):
    monkeypatch.setattr(workload, "torch", lambda: None)
    monkeypatch.setattr(workload.Workload, "_random", lambda work, *args: normal(*args).astype(work.point.dtype))


@pytest.fixture
def torch(monkeypatch):
    torch = pytest.importorskip("torch")

    def tensor(work, *args):
        return torch.from_numpy(normal(*args)).to(getattr(torch, work.point.dtype))

    monkeypatch.setattr(workload, "torch", lambda: torch)
    monkeypatch.setattr(workload.Workload, "_random", tensor)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # at these sizes, more only wait for each other
    yield torch
    torch.set_num_threads(threads)


def exact(work):
    return reference_gradients.exact(
        *map(workload.to_host, (work.grad, work.q, work.k, work.v)), None, work.point.causal
    )


@pytest.mark.parametrize("library", ["numpy", "torch"])
@pytest.mark.parametrize("point", POINTS, ids=str)
def test_the_samples_are_the_oracles(request, monkeypatch, library, point):
    request.getfixturevalue(library)
    monkeypatch.setattr(gradient_samples, "_SCORES_AT_ONCE", 3000)
    work = BackwardWorkload(point)
    gradients = exact(work)
    assert {sample.gradient for sample in work._samples} == {0, 1, 2}
    for sample in work._samples:
        np.testing.assert_allclose(sample.exact, gradients[sample.gradient][sample.where], atol=1e-12)
    assert work.judge([gradient.astype(np.float16) for gradient in gradients]).ok


@pytest.mark.parametrize("gradient", range(3))
@pytest.mark.parametrize(("where", "factor"), [(slice(None), 1.02), (slice(-1, None), 0), (slice(70, 71), np.nan)])
def test_a_small_mistake_in_any_gradient_is_wrong(numpy, gradient, where, factor):
    work = BackwardWorkload(Point((1, 1, 300, 32), True))
    gradients = [one.astype(np.float16) for one in exact(work)]
    gradients[gradient][:, :, where] *= factor
    assert not work.judge(gradients).ok


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("point", POINTS, ids=str)
def test_pytorchs_gradients_pass_on_every_call(torch, point, dtype):
    work = BackwardWorkload(point._replace(dtype=dtype))
    backward = peers.backward_with_pytorch("sdpa-flash", work.problem, work.grad, work.q, work.k, work.v)
    assert work.judge(backward()).ok and work.judge(backward()).ok
    assert not work.q.requires_grad


def test_a_peer_is_charged_for_its_backward_kernel_alone(torch):
    work = BackwardWorkload(POINTS[0])
    backward = peers.backward_with_pytorch("sdpa-flash", work.problem, work.grad, work.q, work.k, work.v)
    with torch.profiler.profile() as profile:
        backward()
    operations = [event for event in profile.events() if event.name.startswith("aten::")]
    outermost = [event.name for event in operations if event.cpu_parent not in operations]
    assert outermost == ["aten::_scaled_dot_product_flash_attention_for_cpu_backward"]


def test_bfloat16_without_pytorch_is_refused(numpy):
    with pytest.raises(workload.CannotRun, match="need PyTorch"):
        BackwardWorkload(Point((1, 1, 8, 32), dtype="bfloat16"))


def as_arrays(view, **tensors):
    return gpu.tensors_of(**{name: gpu.foreign.PYTORCH.as_numpy(one) for name, one in tensors.items()})


@pytest.fixture
def pretend(monkeypatch, torch):
    """The real runner, on a card of that name. A call is made once, and said to take 20 ms."""

    def card(name):
        simulator = Simulator(gpu=name)
        device = SimpleNamespace(card=CARDS[name], attribute=lambda name: 0, record=as_arrays, launches=[])
        vars(device).update({part: getattr(simulator, part) for part in ("name", "capability", "empty", "launch")})
        timer = SimpleNamespace(device=device, once=lambda call: call() or 20.0, burst=lambda *args: [20.0])
        monkeypatch.setattr(gpu.foreign, "working_on", lambda *args: nullcontext(device))
        monkeypatch.setattr(studies, "torch", lambda: torch)
        for module in (runner, studies):
            monkeypatch.setattr(module, "Gpu", lambda: device)
        monkeypatch.setattr(BackwardWorkload, "with_peak_bytes", lambda work, call: (call(), 0))
        monkeypatch.setattr(runner, "Timer", lambda device: timer)
        monkeypatch.setattr(runner, "cuda", SimpleNamespace(defer_cleanup=nullcontext))
        monkeypatch.setattr(runner.machine, "describe", lambda *args: {"gpu": name})

    return card


def conducted(point, *versions, own=()):
    suite = SUITES["backward"]._replace(points=[point], versions=versions)
    return studies.conduct(suite, runner.Settings("pytest"), own)


@pytest.mark.slow
def test_on_a_t4_what_can_run_is_checked_and_timed(pretend):
    pretend("T4")
    idle = replace(PASSES["v1"], name="idle", launch=lambda *args: None)
    run = conducted(Point((1, 2, 9, 32), True, n_k=12, kv_heads=1), "v1", "v7", own=[idle])
    assert {row.kernel: row.status for row in run.rows} == {
        "idle": "wrong",
        **dict.fromkeys(["v1", "sdpa-flash"], "ok"),
        **dict.fromkeys(["v7", "v7 deterministic", "sdpa-cudnn", "sdpa-efficient"], "unsupported"),
    }
    assert all(row.backward and bool(row.ms) == (row.status == "ok") for row in run.rows)
    assert run.machine["digests"] == {name: PASSES[name].digest for name in ("v1", "v7")}


@pytest.mark.parametrize(("name", "asked"), [("v8", False), ("v8 deterministic", True)])
def test_the_deterministic_rows_ask_for_it(monkeypatch, torch, name, asked):
    made, work = [], BackwardWorkload(POINTS[0])
    work.forward = None, None
    monkeypatch.setattr("attn_numba.calls.backward_pass", lambda *args: made.append(args[3:]))
    OurBackward(passes.BY_NAME[name]).call(work)
    assert made == [("v8", "auto", asked)]
    passes._made_deterministic(replace(PASSES["v8"], launch=lambda *args: made.append(args[3]))).launch(0, 0, 0, False)
    assert made[1] is True


def test_all_that_a_card_can_run_is_compiled_ahead(monkeypatch):
    compiled = set()
    monkeypatch.setattr(ahead, "usable_cores", lambda: 16)
    monkeypatch.setattr(
        ahead, "on_all_cores", lambda function, jobs: list(map(function, pickle.loads(pickle.dumps(jobs))))
    )
    monkeypatch.setattr(ahead.numba_internals, "argument_types", lambda *args: ())
    monkeypatch.setattr(ahead.cubins, "get", lambda kernel, *args: compiled.add(kernel.py_func.__module__))
    ahead.compile_passes(SUITES["backward"], CARDS["T4"])
    assert not compiled
    ahead.compile_passes(SUITES["backward"]._replace(versions=("v1",)), CARDS["A100"])
    assert compiled == {"attn_numba.kernels.backward.v1_plain", "attn_numba.kernels.v7_registers"}


def test_a_backward_pass_counts_as_two_and_a_half_forward_ones():
    forward = Row("v8", Point((1, 10, 1000, 25)), "ok", ms=1.0)
    backward = replace(forward, backward=True)
    assert (forward.tflops, backward.tflops, backward.bytes_moved) == (1, 2.5, 2 * forward.bytes_moved)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_ours_and_the_peers_pass_on_the_gpu(dtype):
    pytest.importorskip("torch")
    for point in (Point((2, 4, 1000, 64), True, dtype, kv_heads=2), Point((1, 2, 700, 64), True, dtype, n_k=200)):
        rows = conducted(point, *PASSES).rows
        assert all(row.ms or row.status == "unsupported" for row in rows), rows
        assert any(row.ms for row in rows) or dtype == "bfloat16"


@pytest.mark.gpu
def test_on_the_gpu_without_pytorch(monkeypatch):
    for module in (workload, studies):
        monkeypatch.setattr(module, "torch", lambda: None)
    (row,) = conducted(Point((2, 2, 300, 64), True, kv_heads=1), "v1").rows
    assert row.status == "ok" and row.ms > 0


@pytest.mark.gpu
def test_the_command_times_a_learners_file_on_the_gpu():
    options = ["--suite", "backward", "--shape", "1x2x300x64", "--version", "v1", "--kernel", ANSWER, "--json"]
    done = subprocess.run([sys.executable, "-m", "attn_numba", "bench", *options], cwd=CHECKOUT, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert all(row["ms"] > 0 and row["backward"] for row in json.loads(done.stdout)["rows"][:2])
