import json
from dataclasses import replace

import pytest

from attn_numba.bench import SUITES, Point, Row, Run, passes, recorded
from attn_numba.bench.results import RECORDED, folded
from attn_numba.bench.studies.ablations import ABLATIONS
from attn_numba.bench.studies.mistakes import MISTAKES

POINT = Point((1, 10, 1000, 25))  # 1e9 operations
RUN = Run(
    "ladder",
    {"gpu": "Imaginary GPU", "date": "", "driver": "", "driver_cuda": "", "versions": {}, "command": ""},
    "made up",
    [
        Row("v1", POINT, "ok", ms=8.0),
        Row("v2", POINT, "ok", ms=2.0),
        Row("v3", POINT, "wrong", error=1.0, error_limit=0.1),
        Row("v4", POINT, "ok", ms=0.25),
        Row("sdpa-flash", POINT, "ok", ms=0.5),
        Row("torch-unfused", POINT, "ok", ms=4.0),
    ],
)


def test_derived_figures():
    rows = json.loads(RUN.to_json())["rows"]
    assert [row["tflops"] for row in rows] == [0.125, 0.5, None, 4, 2, 0.25]
    assert [row["speedup"] for row in rows] == [None, 4, None, None, None, None]
    assert [row["share_of_best_peer"] for row in rows] == [1 / 16, 1 / 4, None, 2, 1, 1 / 8]


def test_a_run_survives_saving():
    assert Run.from_json(RUN.to_json()) == RUN


def test_a_later_format_is_refused():
    with pytest.raises(ValueError, match="format 2"):
        Run.from_json('{"format": 2}')


def test_traffic_is_the_least_for_a_fused_kernel_and_counts_scores_only_for_the_unfused():
    moved = {kernel: Row(kernel, POINT, "ok").bytes_moved for kernel in ("v6", "mine.py", "unfused", "torch-unfused")}
    least, scores = 4 * 250_000 * 2, 4 * 10_000_000
    assert moved == {"v6": least, "mine.py": least, "unfused": least + 4 * scores, "torch-unfused": least + 2 * scores}


@pytest.mark.parametrize(
    ("ms", "spread", "expected"),
    [
        (1.0, 0.05, []),
        (0.05, 0.05, ["20 TFLOP/s is above this card's peak of 10"]),
        (1.0, 0.3, ["spread over 30%"]),
        (0.015, None, ["TFLOP/s is above", "133 GB/s is above", "mostly launch cost"]),
    ],
)
def test_doubts(ms, spread, expected):
    run = replace(RUN, machine={"peak_tflops": 10, "peak_gbps": 100, "launch_ms": 0.01})
    doubts = run.doubts(Row("v6", POINT, "ok", ms=ms, spread=spread))
    assert len(doubts) == len(expected)
    assert all(part in doubt for part, doubt in zip(expected, doubts, strict=True))


def test_the_roof_has_a_slope_and_a_top():
    row = Row("v8", POINT, "ok")  # 500 operations a byte
    assert replace(RUN, ceilings={"memory": 1000, "float32": 50, "wgmma": 900}).roof(row) == 500
    assert replace(RUN, ceilings={"memory": 4000, "float32": 50, "wgmma": 900}).roof(row) == 900


def test_each_kernel_is_scored_against_its_own_way_of_multiplying():
    run = replace(RUN, ceilings={"memory": 4000, "float32": 50, "mma.sync": 600, "wgmma": 900})
    roofs = {"fused4x4": 50, "v0": 50, "v2": 50, "v3": 600, "v7": 600, "v8": 900, "mine.py": 900}
    assert {kernel: run.roof(Row(kernel, POINT, "ok")) for kernel in roofs} == roofs
    turing = replace(RUN, ceilings={"memory": 300, "float32": 8})
    assert (turing.roof(Row("v2", POINT, "ok")), turing.roof(Row("v6", POINT, "ok"))) == (8, None)
    measured = recorded("roofline")
    assert all(row.tflops < measured.roof(row) for row in measured.rows if row.ms)


@pytest.mark.parametrize("name", SUITES)
def test_each_recorded_run_is_the_benchmarks_own_output_for_todays_suite(name):
    run, suite = recorded(name), SUITES[name]
    stored = json.loads((RECORDED / f"{name}.json").read_bytes())["rows"]
    assert all(
        row.items() <= again.items() for row, again in zip(stored, json.loads(run.to_json())["rows"], strict=True)
    )
    if name == "mistakes":
        assert {mistake.name for mistake in MISTAKES} < set(run.kernels)
    else:
        assert run.points == list(suite.points)
        assert sorted(run.kernels) == sorted(
            [
                *run.steps,
                *(passes.names(suite.versions) if suite.backward else suite.versions),
                *(ablation.label for ablation in ABLATIONS if suite.study == "with_ablations"),
                *suite.peers,
                *(folded(peer) for peer in suite.peers if name == "decode"),
            ]
        )
    assert run.machine["command"].startswith(f"attn bench --suite {name}")
    assert run.machine["driver"]
    assert run.source.startswith(f"Recorded on an {run.machine['gpu']}")
    assert not run.stopped and all(row.backward == suite.backward for row in run.rows)
    assert all(row.error <= row.error_limit for row in run.rows if row.ms)
