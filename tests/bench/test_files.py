import csv
import io
import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from attn_numba.bench import SUITES, Run, files, recorded, tables
from attn_numba.bench.results import changes
from attn_numba.escaping import for_spreadsheet

RUN = recorded("hopper")


def named(name):
    return replace(RUN, rows=[replace(RUN.rows[0], kernel=name)])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_run_opens_as_shells_and_editors_save_it(tmp_path, encoding):
    path = tmp_path / "Zoë's run.json"
    path.write_bytes(RUN.to_json().replace("\n", "\r\n").encode(encoding))
    assert files.load(path) == RUN


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        "kernel,ms",
        "[" * 100_000,
        '{"format": 1}',
        RUN.to_json()[:-20],
        RUN.to_json().replace('"ms": ', '"ms": "1", "x": '),
    ],
    ids=lambda text: text[:12],
)
def test_what_is_no_run_is_refused_by_name(tmp_path, text):
    (path := tmp_path / "odd.json").write_text(text)
    with pytest.raises(ValueError, match=r"odd\.json: this is not a run"):
        files.load(path)


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (path := tmp_path / "big.json").open("wb") as file:
        file.truncate(files.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="larger than the limit"):
        files.load(path)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.text('=+-@\t\r\n ,"|<>*`[]é1a', min_size=1, max_size=8))
def test_a_kernels_name_stays_text(name):
    (row,) = csv.DictReader(io.StringIO(files.to_csv(named(name)), newline=""))
    assert row["kernel"] == for_spreadsheet(name)
    assert row["kernel"].lstrip()[:1] not in ("=", "+", "-", "@")
    assert (float(row["ms"]), row["gpu"], row["recorded"]) == (RUN.rows[0].ms, RUN.machine["gpu"], "True")

    heading, _, line = (line for line in files.to_markdown(named(name)).split("\n") if line.startswith("|"))
    assert line.replace("\\|", "").count("|") == heading.count("|")
    assert "<" not in line.replace("\\<", "")


def test_a_failed_save_leaves_the_old_file(tmp_path):
    files.save(RUN, path := tmp_path / "run.json")
    with pytest.raises(ValueError, match="JSON"):
        files.save(replace(RUN, rows=[replace(RUN.rows[0], ms=float("nan"))]), path)
    assert json.loads(path.read_text())["suite"] == "hopper"
    assert list(tmp_path.iterdir()) == [path]


def test_two_runs_are_matched_by_kernel_and_problem():
    first, second, third = (replace(row, ms=1.0, spread=0.01) for row in RUN.rows[:3])
    before = replace(RUN, rows=[first, second, third])
    after = replace(RUN, rows=[replace(second, ms=0.99), replace(first, ms=0.5), RUN.rows[3]])
    found = changes(before, after)
    assert [change.speedup for change in found] == [2, 1 / 0.99, None, None]
    assert [change.within_noise for change in found[:2]] == [False, True]


@pytest.mark.slow
@pytest.mark.parametrize("suite", [name for name in SUITES if SUITES[name].points and name not in ("decode", "cliffs")])
def test_a_problem_that_is_not_square_says_so_in_every_form(suite):
    from attn_numba.viz.charts import chart

    run = recorded(suite)
    run = replace(run, rows=[replace(row, point=row.point._replace(n_k=777)) for row in run.at(run.points[0])])
    Console(file=(table := io.StringIO()), width=200).print(tables.render(run))
    assert all("k=777" in text for text in (table.getvalue(), files.to_markdown(run), chart(run).get_supxlabel()))
    assert {row["n_k"] for row in csv.DictReader(io.StringIO(files.to_csv(run)))} == {"777"}
    assert Run.from_json(run.to_json()) == run
