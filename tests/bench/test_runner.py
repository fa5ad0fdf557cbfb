import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from attn_numba.bench import Point
from attn_numba.bench.measure import implementations, runner, workload
from attn_numba.bench.measure.implementations import Ours, Peer
from attn_numba.bench.suites import PEERS, Suite
from attn_numba.ladder import RUNGS
from tests.course.workshops import good_and_bad

pytestmark = pytest.mark.gpu


def rows(point, *entrants, budget=10):
    return runner.measure(Suite("test", (point,), ()), entrants, runner.Settings("pytest", budget)).rows


def test_a_kernel_that_writes_nothing_gets_no_time():
    idle, right = rows(
        Point((1, 2, 300, 64)), Ours(replace(RUNGS["v2"], name="idle", launch=lambda *args: None)), Ours(RUNGS["v2"])
    )
    assert (idle.status, idle.ms) == ("wrong", None)
    assert (right.status, right.shared_bytes) == ("ok", 16_384)
    assert right.ms > 0


def test_what_cannot_run_is_a_row():
    (slow,) = rows(Point((1, 12, 65_536, 64)), Ours(RUNGS["v0"]), budget=1)
    (wide,) = rows(Point((1, 1, 64, 256)), Ours(RUNGS["v2"]))
    (big,) = rows(Point((1, 1, 2**19, 8)), Ours(RUNGS["unfused"]), budget=1000)
    assert [row.status for row in (slow, wide, big)] == ["over-budget", "unsupported", "out-of-memory"]


def test_a_peer_that_declines_is_a_row():
    pytest.importorskip("torch")
    assert rows(Point((1, 1, 64, 512)), Peer("sdpa-flash"))[0].status == "unsupported"


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("n_q", "n_k", "kv_heads"), [(200, 700, 4), (700, 200, 4), (1, 900, 2), (130, 300, 1)])
def test_ours_and_the_peers_agree_off_the_square(n_q, n_k, kv_heads, causal):
    pytest.importorskip("torch")
    point = Point((2, 4, n_q, 64), causal, n_k=n_k, kv_heads=kv_heads)
    found = rows(point, Ours(RUNGS["v2"]), *map(Peer, PEERS), budget=1)
    assert [row.status for row in found[:3]] == ["ok"] * 3
    assert {row.status for row in found} <= {"ok", "unsupported"}, found


def test_without_pytorch(monkeypatch):
    for module in (workload, implementations):
        monkeypatch.setattr(module, "torch", lambda: None)
    (row,) = rows(Point((3, 12, 2048, 64), causal=True), Ours(RUNGS["v6"]))
    assert row.status == "ok"
    assert row.ms > 0


def test_the_command_prints_json_alone_and_draws(tmp_path):
    options = ["--shape", "1x2x256x64", "--version", "v2", "--json", "--plot", tmp_path / "chart.png"]
    command = [sys.executable, "-m", "attn_numba", "bench", *options]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, check=True)
    run = json.loads(done.stdout)
    assert (run["recorded"], run["rows"][0]["kernel"], run["rows"][0]["shape"]) == (False, "v2", [1, 2, 256, 64])
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")


def test_an_interrupted_run_keeps_its_finished_rows():
    def progress(doing, share):
        if "512" in doing:
            raise KeyboardInterrupt

    first, kept = Point((1, 1, 256, 64)), []
    suite = Suite("test", (first, Point((1, 1, 512, 64))), ())
    run = runner.measure(suite, [Ours(RUNGS["v2"])], runner.Settings("", 10, progress, kept.append))
    assert run.machine["digests"] == {"v2": RUNGS["v2"].digest}
    assert (run.stopped, run.points, len(kept)) == ("it was interrupted", [first], 1)
    assert run.rows[0].ms > 0


def test_each_file_is_timed_with_its_own_helper(tmp_path):
    command = [sys.executable, "-m", "attn_numba", "bench", "--shape", "1x1x64x64", "--version", "v2", "--json"]
    command += [f"--kernel={file}" for file in good_and_bad(tmp_path)]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert [row["status"] for row in json.loads(done.stdout)["rows"][:2]] == ["ok", "wrong"]


def test_files_of_ones_own_are_timed_and_their_faults_are_rows(tmp_path):
    example = Path(__file__).parents[1] / "course/kernels/online.py"
    (tmp_path / "chatty.py").write_text(example.read_text() + "\nprint('hello')\n")
    (tmp_path / "broken.py").write_text("def attention(*args):\n    1 / 0\n")
    files = [tmp_path / "chatty.py", tmp_path / "broken.py", RUNGS["v5"].source]
    options = ["--shape", "1x2x300x64", "--version", "v2", "--json", "--save", tmp_path / "run.csv"]
    command = [sys.executable, "-m", "attn_numba", "bench", *options, *(f"--kernel={file}" for file in files)]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert [row["status"] for row in json.loads(done.stdout)["rows"][:4]] == ["ok", "failed", "ok", "ok"]
    assert "ZeroDivisionError" in (tmp_path / "run.csv").read_text(encoding="utf-8-sig")
