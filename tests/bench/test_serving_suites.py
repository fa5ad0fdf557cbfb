"""The suites decode, cliffs, load and real. With no GPU, PyTorch on the CPU and the simulator stand in for one."""

import io
import json
import pickle
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from rich.console import Console

from attn_numba import gpu, reference
from attn_numba.bench import SUITES, Point, Row, Run, capture, files, headlines, studies, tables
from attn_numba.bench.measure import implementations, peers, runner, timer, workload
from attn_numba.bench.measure.pace import Unbroken
from attn_numba.bench.results import FEW_QUERIES
from attn_numba.bench.studies import ahead, ceilings
from attn_numba.cards import CARDS
from attn_numba.device import UnavailableError
from attn_numba.ladder import VERSIONS
from attn_numba.sim.device import Simulator
from tests.bench.test_backward_suite import as_arrays, numpy, torch  # noqa: F401
from tests.course.workshops import CHECKOUT

MACHINE = {"gpu": "Imaginary GPU", "date": "", "driver": "", "driver_cuda": "", "versions": {}, "command": ""}
SMALL = Point((1, 32, 1, 128), n_k=4096, kv_heads=8)
LARGE = Point((16, 32, 4, 128), True, n_k=8192, kv_heads=8)
PADDED = Point((2, 2, 40, 32), True, n_k=150, kv_start=35, kv_end=110)


def made_up(suite, times, **more):
    rows = [Row(kernel, point, "ok", ms=ms) for point, some in times.items() for kernel, ms in some.items()]
    return Run(suite, MACHINE | {"peak_gbps": 4800}, "made up", rows, **more)


def printed(run):
    Console(file=(text := io.StringIO()), width=80).print(tables.render(run))
    return " ".join(text.getvalue().split())


def test_the_decoding_points_cover_what_they_claim():
    problems = [point.problem for point in SUITES["decode"].points]
    assert len(set(problems)) >= 20 and all(one.causal == (one.n_q > 1) for one in problems)
    for values, ends in (
        ({one.batch for one in problems}, (1, 128)),
        ({one.n_k for one in problems}, (1024, 131_072)),
        ({one.dim for one in problems}, (64, 128)),
        ({one.n_q for one in problems}, (1, FEW_QUERIES)),
        ({one.n_q * one.heads // one.kv_heads for one in problems}, (1, 8 * FEW_QUERIES)),
    ):
        assert (min(values), max(values)) == ends
    assert VERSIONS["decode"].most_rows == FEW_QUERIES


def test_decoding_is_set_against_the_fastest_call_of_either_peer_and_against_a_copy():
    copy_ms = Row("decode", LARGE, "ok").bytes_moved / 4000e6
    times = {
        SMALL: {"decode": 0.01, "sdpa-flash": 0.02, "sdpa-cudnn": 0.012, "sdpa-cudnn folded": 0.008},
        LARGE: {"decode": copy_ms / 1.04, "sdpa-flash": copy_ms / 1.04 * 5, "sdpa-cudnn": 1.0},
    }
    run = made_up("decode", times, ceilings={"memory": 4000})
    assert headlines.lead(run, "decode") == (pytest.approx(2), pytest.approx(0.8), SMALL, 2)
    assert headlines.share_of_copy(run, "decode") == (pytest.approx(1.04), pytest.approx(1.04), LARGE, 1)
    assert not run.doubts(run.at(LARGE)[0]), "a read may beat a copy"
    assert all(words in printed(run) for words in (" 8.00f ", " 1,000m ", " 537 ", "worst point 104.0%", "as an array"))


def test_only_visible_keys_count_and_a_padded_point_is_saved_whole():
    twin = Point((2, 2, 40, 32), True, n_k=75)
    run = made_up("cliffs", {PADDED: {"v7": 1.1}, twin: {"v7": 1.0}})
    assert PADDED.unpadded == twin and PADDED.problem.ranged and PADDED.cut_to(150) == PADDED
    assert len({(row.flops, row.bytes_moved) for row in run.rows}) == 1
    assert headlines.padding_cost(run, "v7").worst == 1.1 and "+10.0%" in printed(run)
    assert Run.from_json(run.to_json()) == run and pickle.loads(pickle.dumps(PADDED)) == PADDED
    assert ",35,110," in files.to_csv(run)


def test_a_result_that_ignores_the_key_ranges_is_wrong(numpy, monkeypatch):  # noqa: F811
    monkeypatch.setattr(workload.cuda, "to_device", np.copy)
    work = workload.Workload(PADDED)
    for left_out in (None, "kv_starts", "kv_ends"):
        ranges = {name: array for name, array in work.ranges.items() if name != left_out}
        out = reference.exact(work.q, work.k, work.v, causal=True, **ranges).astype(np.float16)
        assert work.judge(out).ok == (left_out is None)


@pytest.mark.parametrize("fold", [False, True])
@pytest.mark.parametrize(("n_q", "causal"), [(1, True), (3, True), (3, False)])
def test_every_call_of_a_peer_is_right(torch, monkeypatch, n_q, causal, fold):  # noqa: F811
    monkeypatch.setitem(peers._SDPA_BACK_ENDS, "sdpa-cudnn", "MATH")
    work = workload.Workload(Point((2, 6, n_q, 8), causal, n_k=20, kv_heads=2))
    out, _ = implementations.Peer("sdpa-cudnn", fold).test_run(work)
    assert reference.judge(*(array.numpy() for array in (out, work.q, work.k, work.v)), causal=causal).ok


def test_under_load_both_orders_are_run_and_only_the_settled_half_counts():
    calls = []

    def burst(stretch, count, pause_ms):
        stretch()
        return [20.0] * (count // 2) + [60.0 + pause_ms] * (count // 2)

    assert [place for _, place in Unbroken().turns(3)] == [0, 1, 2, 2, 1, 0]
    assert set(Unbroken().turn(SimpleNamespace(burst=burst), lambda: calls.append(1), 2.0)) == {3.0}
    assert len(calls) == 20


def test_the_copy_counts_what_is_read_and_written_and_the_flush_stays_in_its_array(monkeypatch):
    device, calls = Simulator(), []
    device.stream, device.attribute = 0, lambda name: 5000
    monkeypatch.setattr(gpu.driver, "call", lambda name, *args: calls.append((name, *args)) or (2**13, 0))
    monkeypatch.setattr(device, "empty", np.zeros)
    monkeypatch.setattr(ceilings, "cuda", SimpleNamespace(defer_cleanup=nullcontext))
    monkeypatch.setattr(ceilings, "_COPIED_HEAD", (4, 128))
    clean = timer.Timer(device, clean=True)
    monkeypatch.setattr(clean, "burst", lambda call, count: [1e-6])
    assert ceilings.copy_rates(device, clean) == pytest.approx({"driver": 2 * 2048, "kernel": 2 * 2048})
    assert (calls[-1][0], calls[-1][3]) == ("cuMemcpyDtoDAsync", 2048)


def test_each_kernel_is_compiled_ahead_once(monkeypatch):
    compiled = []
    monkeypatch.setattr(ahead, "usable_cores", lambda: 16)
    monkeypatch.setattr(ahead, "on_all_cores", lambda *job: list(map(*pickle.loads(pickle.dumps(job)))))
    monkeypatch.setattr(ahead.cubins, "get", lambda kernel, types, card: compiled.append((kernel, types)))
    points = [Point((batch, 2, 40, 32)) for batch in (1, 2)] + [PADDED]
    ahead.compile_versions(SUITES["cliffs"]._replace(points=points), CARDS["A100"])
    assert len(compiled) == len(set(compiled))
    assert {"array(int32" in str(types) for _, types in compiled} == {False, True}, "with key ranges and without"


@pytest.fixture
def conducted(monkeypatch, torch):  # noqa: F811
    """The real studies and runner, on an A100. A call is made once, and said to take 20 ms."""
    simulator = Simulator(gpu="A100")
    device = SimpleNamespace(card=CARDS["A100"], attribute=lambda name: 0, record=as_arrays, launches=[])
    parts = "name", "capability", "multiprocessors", "empty", "view", "compile", "launch"
    vars(device).update({part: getattr(simulator, part) for part in parts})
    pretend = SimpleNamespace(device=device, once=lambda call: (call(), 20.0)[1], burst=lambda *args: [20.0])
    monkeypatch.setattr(gpu.foreign, "working_on", lambda *args: nullcontext(device))
    monkeypatch.setattr(workload.Workload, "with_peak_bytes", lambda work, call: (call(), 0))
    monkeypatch.setattr(runner, "cuda", SimpleNamespace(defer_cleanup=nullcontext))
    monkeypatch.setattr(runner.machine, "describe", lambda *args: dict(MACHINE))
    monkeypatch.setattr(ceilings, "copy_rates", lambda *args: {"driver": 4000, "kernel": 4100})
    monkeypatch.setattr(ahead, "usable_cores", lambda: 1)
    monkeypatch.setattr(torch.Tensor, "cuda", lambda tensor: tensor)
    monkeypatch.setitem(peers._SDPA_BACK_ENDS, "sdpa-cudnn", "MATH")
    for module in (runner, studies):
        monkeypatch.setattr(module, "Gpu", lambda: device)
        monkeypatch.setattr(module, "Timer", lambda device, **options: pretend)
    for module in (implementations, studies):
        monkeypatch.setattr(module, "torch", lambda: torch)

    def conduct(name, **changes):
        run = studies.conduct(SUITES[name]._replace(**changes), runner.Settings("pytest"))
        assert all(row.ms for row in run.rows), run.rows
        assert Run.from_json(run.to_json()) == run and printed(run)
        return run

    return conduct


def kernels_at(run):
    return [[row.kernel for row in run.at(point)] for point in run.points]


@pytest.mark.slow
def test_decoding_gives_each_peer_every_call_that_it_can_make(conducted):
    run = conducted("decode", points=[Point((1, 2, 1, 32), n_k=20, kv_heads=1), Point((1, 1, 2, 32), True, n_k=20)])
    plain = ["decode", "sdpa-flash", "sdpa-cudnn"]
    assert kernels_at(run) == [[*plain, "sdpa-flash folded", "sdpa-cudnn folded"], plain]
    assert run.ceilings == {"memory": 4100} and list(run.machine["digests"]) == ["decode"]
    assert [SUITES["decode"].takes_part(f"{peer} folded", LARGE) for peer in plain[1:]] == [False, True]


@pytest.mark.slow
def test_padded_batches_are_checked_and_timed_beside_their_twins(conducted):
    few = Point((1, 2, 1, 32), n_k=40, kv_heads=1, kv_start=3, kv_end=30)
    run = conducted("cliffs", points=[Point((1, 1, 20, 40)), PADDED, few, few.unpadded], versions=("v7", "decode"))
    assert kernels_at(run) == [["v7", "sdpa-flash", "sdpa-cudnn"], ["v7"], ["decode"], ["decode"]]


@pytest.mark.slow
def test_under_load_a_rung_brings_its_own_rival(conducted):
    run = conducted("load", points=[Point((1, 1, 20, 32))], versions=("v7",))
    assert run.kernels == ["v7", "sdpa-flash"] and "opposite order" in run.method


@pytest.mark.slow
def test_a_models_inputs_are_timed_and_the_record_names_them(conducted, monkeypatch, tmp_path):
    q, k, v = np.random.default_rng(0).standard_normal((3, 1, 2, 20, 32)).astype(np.float16)
    np.savez(tmp_path / "mine.npz", **capture.Capture("my-model", [5], [0.3], q, k[:, :1], v[:, :1])._asdict())
    monkeypatch.setattr(capture, "_ROWS_TO_FILL_A_CARD", 80)
    gained = Point((1, 1, 20, 32), gain=2)
    run = conducted("real", points=[SUITES["real"].points[0], gained], versions=("v7",), model=f"{tmp_path}/mine.npz")
    assert run.points == [Point((2, 2, 20, 32), True, kv_heads=1, scale=0.3, layer=5), gained]
    assert "my-model, at layers 5" in run.method and "Its error is at most" in printed(run)


@pytest.mark.parametrize("content", [None, b"", b"not an archive", b"PK\x03\x04 cut short"])
def test_a_file_that_is_no_capture_is_refused(tmp_path, content):
    if content is not None:
        (tmp_path / "a.npz").write_bytes(content)
    with pytest.raises(UnavailableError, match=r"a\.npz"):
        capture.obtain(str(tmp_path / "a.npz"))


@pytest.mark.slow
@pytest.mark.parametrize("suite", ["decode", "cliffs"])
def test_the_chart_gives_each_peer_its_faster_call(suite):
    from attn_numba.viz.charts import chart

    run = made_up(suite, {SMALL: {"decode": 0.01, "sdpa-cudnn": 0.04, "sdpa-cudnn folded": 0.02}})
    run.rows.append(replace(run.rows[0], kernel="mine.py", status="wrong", ms=None, note="not finite"))
    ours, theirs = (bar.get_width() for bar in chart(run).axes[0].patches)
    assert ours == pytest.approx(2 * theirs)


@pytest.mark.gpu
def test_decoding_on_a_gpu():
    options = ["--suite", "decode", "--shape", "2x8x4x128", "--keys", "1000", "--kv-heads", "2", "--causal", "--json"]
    command = [sys.executable, "-m", "attn_numba", "bench", *options]
    run = json.loads(subprocess.run(command, cwd=CHECKOUT, capture_output=True, check=True).stdout)
    assert {row["status"] for row in run["rows"]} <= {"ok", "unsupported"}
    assert 0.3 < run["ceilings"]["memory"] / run["machine"]["peak_gbps"] < 1
