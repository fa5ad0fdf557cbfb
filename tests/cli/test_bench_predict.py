"""`attn bench --predict` on hand-made predictions."""

import csv
import json
from collections import deque

import pytest

from attn_numba.bench import SUITES, Run, files, tables
from attn_numba.bench.predict import rungs
from attn_numba.device import UnavailableError
from attn_numba.sim import Finding
from attn_numba.viz.charts import chart
from tests.course.workshops import KERNELS

TINY = ("--shape", "1x2x16x32")
FEW_ROWS = ("--shape", "1x2x1x32", "--keys", "64")
ONLINE = (KERNELS / "online.py").read_text(encoding="utf-8")
ONE_OF_EACH_LOOK = {(one.report, one.chart): one.name for one in reversed(SUITES.values()) if not one.why_not_predicted}


@pytest.fixture(autouse=True)
def _own_cache_and_one_process(model, monkeypatch, tmp_path):
    """No real run may find a hand-made time in the cache, and another process would use the real model."""
    monkeypatch.setenv("ATTN_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(rungs, "usable_cores", lambda: 1)


def flat(text):
    return " ".join(text.split())


def rows_of(attn_bench, *args, status=0):
    code, out, err = attn_bench(*args, "--json")
    assert code == status, err
    return {row["kernel"]: row for row in json.loads(out)["rows"]}


def test_each_row_has_a_time_a_label_and_a_limit(attn_bench):
    rows = rows_of(attn_bench, "--predict", "--version", "unfused,v2", *TINY)
    assert list(rows) == ["unfused", "v2"]
    assert rows["unfused"]["ms"] == pytest.approx((2 + 32 + 4) / 1000), "its three launches"
    for row in rows.values():
        assert (row["predicted"], row["limit"], row["spread"]) == (True, "Long Scoreboard", None)
        assert row["label"].startswith("predicted for the H100 (typical error")


def test_every_form_says_that_it_is_predicted(attn_bench, model, tmp_path):
    model.changes = lambda name: {"notes": ("The time depends on the data.",)}
    saves = [word for name in ("run.md", "run.csv", "run.json") for word in ("--save", name)]
    status, out, _ = attn_bench("--predict", "--gpu", "a100", "--version", "v2,v8", *TINY, "--plot", "run.svg", *saves)
    assert status == 0
    for text in (out, *((tmp_path / f"run.{kind}").read_text(encoding="utf-8") for kind in ("md", "csv", "svg"))):
        assert "predicted for the A100 (not validated on this card" in flat(text) and "Measured on" not in text
    for words in (
        "Long Scoreboard",
        "v2: The time depends on the data.",
        "v8 needs a GPU of compute capability 9.0, and this one has 8.0",
        "Left out: torch-unfused",
    ):
        assert words in flat(out)
    with (tmp_path / "run.csv").open(encoding="utf-8-sig") as file:
        assert {row["predicted"] for row in csv.DictReader(file)} == {"True"}
    loaded = files.load(tmp_path / "run.json")
    assert loaded.predicted and "predicted for the A100" in str(tables.render(loaded).renderables[0])


@pytest.mark.slow
@pytest.mark.parametrize("suite", ONE_OF_EACH_LOOK.values())
def test_no_suite_draws_a_prediction_like_a_measurement(attn_bench, model, tmp_path, monkeypatch, suite):
    model.launches = deque(maxlen=0)  # which would keep every array alive
    monkeypatch.setattr("attn_numba.cli.bench_runs.answer_file", lambda name: not name.startswith("wmma"))
    fewer = ("--version", "v7", *TINY) if suite == "climb" else ()  # the whole of it would take most of a minute
    fewer = {"decode": FEW_ROWS, "cliffs": TINY}.get(suite, fewer)
    status, out, _ = attn_bench("--predict", "--suite", suite, *fewer, "--save", "run.json")
    assert status == 0 and "Scoreboard" in out
    figure = chart(files.load(tmp_path / "run.json"))
    bars = [bar.get_hatch() for axes in figure.axes for bar in axes.patches]
    lines = [line for axes in figure.axes for line in axes.lines if line.get_marker() != "None"]
    hollow = [line.get_markerfacecolor() == "white" for line in lines]
    assert (bars or hollow) and all(bars + hollow)
    assert "predicted for the H100" in figure.get_supxlabel()


def test_a_problem_of_few_query_rows_brings_decode_and_is_shown_in_bytes(attn_bench, monkeypatch):
    monkeypatch.setitem(SUITES, "ladder", SUITES["ladder"]._replace(versions=("v2",)))
    assert list(rows_of(attn_bench, "--predict", *FEW_ROWS)) == ["v2", "decode"]
    assert "GB/s" in attn_bench("--predict", *FEW_ROWS)[1]


def test_kernels_with_and_without_a_compiler_keep_their_own_labels(attn_bench, model):
    model.changes = lambda name: {"from_machine_code": name != "naive_attention"}
    out = flat(attn_bench("--predict", "--version", "v0,v2", *TINY)[1])
    assert "v0 predicted for the H100 without a compiler (" in out and "; v2 predicted for the H100 (" in out


def test_a_rung_is_predicted_once_for_each_card(attn_bench, model):
    first, again = (rows_of(attn_bench, "--predict", "--version", "v2", *TINY) for _ in range(2))
    assert first == again and len(model.launches) == 1
    rows_of(attn_bench, "--predict", "--version", "v2", *TINY, "--gpu", "H200")
    assert len(model.launches) == 2


def test_ctrl_c_keeps_the_finished_rows(attn_bench, model):
    def interrupt(name):
        if len(model.launches) == 2:
            raise KeyboardInterrupt
        return {}

    model.changes = interrupt
    assert list(rows_of(attn_bench, "--predict", "--version", "v0,v2", *TINY, status=1)) == ["v0"]


@pytest.mark.parametrize(
    ("ms", "place"),
    [
        (500.0, "stands between v0 and v1. It is 2.00× as fast as v0. v1 is 5.00× as fast as it."),
        (100.1, "stands level with v1."),
        (2000.0, "stands below v0. v0 is 2.00× as fast as it."),
        (0.25, "stands above v8. It is 4.00× as fast as v8."),
    ],
)
def test_with_no_gpu_a_file_gets_its_place_from_a_few_rungs(attn_bench, model, ms, place):
    times = {"online": ms, "naive_attention": 1000.0, "tiled_attention": 100.0}
    model.changes = lambda name: {"ms": times.get(name, 1.0)}
    status, out, _ = attn_bench("--kernel", str(KERNELS / "online.py"), *TINY)
    assert status == 0 and place in flat(out)
    assert "Limit: Warps wait" in flat(out) and len(model.launches) <= 1 + 4


def test_rungs_with_no_time_do_not_mislead_the_search(attn_bench, model):
    def with_no_cpp(name):
        if name.startswith(("v3", "v4", "v5", "v6")):
            raise UnavailableError("no compiler")
        return {"ms": {"online": 50.0, "naive_attention": 1000.0, "tiled_attention": 100.0}.get(name, 1.0)}

    model.changes = with_no_cpp
    out = flat(attn_bench("--kernel", str(KERNELS / "online.py"), *TINY)[1])
    assert "v4 at 1×2×16×32 float16: unsupported" in out and "stands between v1 and v2." in out


@pytest.mark.parametrize(
    ("old", "new", "status", "words"),
    [
        ("/ total", "/ total + 1", "wrong", ""),
        ("else k.shape[2]", "else k.shape[2] + 1", "failed", "mine.py:24: out-of-bounds"),
        ("    batches, heads", "    raise SystemExit('no')\n    batches, heads", "failed", "SystemExit: no"),
    ],
)
def test_a_file_with_a_fault_gets_the_finding_and_no_time(attn_bench, model, tmp_path, old, new, status, words):
    (tmp_path / "mine.py").write_text(f"print('hello')\n{ONLINE.replace(old, new)}", encoding="utf-8")
    (row,) = rows_of(attn_bench, "--kernel", "mine.py", *TINY, status=1).values()
    assert (row["status"], row["ms"], model.launches) == (status, None, []) and words in row["note"]


def test_so_does_a_fault_that_shows_only_at_full_size(attn_bench, model):
    model.changes = lambda name: {"ms": None, "findings": (Finding("launch-limit", "online.py", 11, "Too many."),)}
    (row,) = rows_of(attn_bench, "--kernel", str(KERNELS / "online.py"), *TINY, status=1).values()
    assert (row["status"], row["ms"], row["note"]) == ("failed", None, "online.py:11: launch-limit: Too many")


def test_where_a_file_is_predicted_unasked_the_card_can_still_be_named(attn_bench):
    rows = rows_of(attn_bench, "--kernel", str(KERNELS / "online.py"), *TINY, "--gpu", "rtx 4090", "--version", "v2")
    assert list(rows) == ["online.py", "v2"]
    assert all("RTX 4090 (not validated" in row["label"] for row in rows.values())


def test_a_prediction_has_a_speed_up_only_over_another(attn_bench):
    one = ("--version", "v2", "--shape", "1x12x4096x64")
    attn_bench("--predict", *one, "--save", "predicted.json")
    attn_bench("--recorded", *one, "--save", "measured.json")
    out = flat(attn_bench("--compare", "measured.json", "predicted.json")[1])
    assert "After: predicted for the H100" in out and "There is no speed-up to give" in out
    mixed = json.loads(attn_bench("--compare", "measured.json", "predicted.json", "--json")[1])
    assert (mixed["before"]["predicted"], mixed["after"]["predicted"]) == (False, True)
    assert {row["speedup"] for row in mixed["rows"]} == {None}
    out = attn_bench("--compare", "predicted.json", "predicted.json")[1]
    assert "1.000×" in out and "noise" not in out


def test_a_file_that_mixes_the_two_is_refused(attn_bench):
    predicted = json.loads(attn_bench("--predict", "--version", "v2", *TINY, "--json")[1])
    measured = json.loads(attn_bench("--recorded", "--json")[1])
    with pytest.raises(ValueError, match="mixes predictions with measurements"):
        Run.from_json(json.dumps(measured | {"rows": measured["rows"] + predicted["rows"]}))
