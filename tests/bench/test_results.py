import json
from dataclasses import replace

import pytest

from attn_numba.bench import SUITES, Point, Row, Run, recorded
from attn_numba.bench.results import RECORDED
from attn_numba.bench.tricks import TRICKS

POINT = Point((1, 10, 1000, 25))  # 1e9 operations
RUN = Run(
    "ladder",
    {"gpu": "Imaginary GPU"},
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


@pytest.mark.parametrize("name", SUITES)
def test_each_recorded_run_is_the_benchmarks_own_output_for_todays_suite(name):
    run, suite = recorded(name), SUITES[name]
    assert replace(run, recorded=False).to_json() == (RECORDED / f"{name}.json").read_text(encoding="utf-8").strip()
    assert run.points == list(suite.points)
    assert run.kernels == [*suite.versions, *(trick.label for trick in TRICKS if suite.tricks), *suite.peers]
    assert run.machine["command"].startswith(f"attn bench --suite {name}")
    assert run.machine["driver"]
    assert run.source.startswith(f"Recorded on an {run.machine['gpu']}")
    assert all(row.error <= row.error_limit for row in run.rows if row.ms)
