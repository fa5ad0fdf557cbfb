"""A record knows which kernels it timed, and says so once they have changed."""

import csv
import io
import json
from dataclasses import replace

import pytest
from rich.console import Console

from attn_numba import backward, ladder
from attn_numba.bench import SUITES, files, profile, recorded, tables
from attn_numba.bench.answers import answer_file
from attn_numba.bench.profile import report
from attn_numba.bench.profile.results import recorded_names
from attn_numba.bench.provenance import SAME_MACHINE_CODE
from attn_numba.bench.variants import Edit, variant
from attn_numba.toolchain.digest import file_digest

WARNING = "stale: v7 has changed since"


def assert_same(then, now):
    then, now = ({name: SAME_MACHINE_CODE.get(digest, digest) for name, digest in one.items()} for one in (then, now))
    assert then == now


@pytest.mark.parametrize("name", SUITES)
def test_a_recorded_run_is_of_todays_kernels(name):
    """If this fails, renew the record, as docs/benchmark.md says. The docs' figures are tested against it."""
    run = recorded(name)
    ours = backward.PASSES if SUITES[name].backward else ladder.VERSIONS
    rungs = {name: rung.digest for name, rung in ours.items() if name in run.kernels}
    assert_same(run.machine["digests"], rungs | {step: file_digest(answer_file(step)) for step in run.steps})


@pytest.mark.parametrize("name", recorded_names())
def test_a_recorded_profile_is_of_todays_kernels(name):
    run = profile.recorded(name)
    assert_same(run.machine["digests"], {one.name: ladder.VERSIONS[one.name].digest for one in run.versions})


def test_no_digest_is_excused_that_no_kernel_has():
    assert SAME_MACHINE_CODE.keys() <= {rung.digest for rung in ladder.VERSIONS.values()}


@pytest.mark.parametrize(
    ("version", "file", "old", "new", "changes"),
    [
        ("v7", "v7_registers.py", "keys=96", "keys=64", True),
        ("v7", "fragments.py", "SLACK = constant(8)", "SLACK = constant(7)", True),
        ("v8", "v8_hopper/ring.py", "lap_parity(ring, n) ^ 1", "lap_parity(ring, n)", True),
        ("v8", "v8_hopper/tiling.py", "self.dim <= 32", "self.dim <= 64", True),
        ("v8", "options.py", "ping_pong: bool = True", "ping_pong: bool = False", True),
        ("v0", "common.py", "constant(-3.4e38)", "constant(-1e38)", True),
        ("v6", "wmma/warp_rows.cuh", "STEP + 8", "STEP + 16", True),
        ("v7", "v7_registers.py", "# this thread's chunks have landed", "# another comment", False),
        ("v7", "v7_registers.py", '"""scores = Q K^T"""', '"""Another docstring."""', False),
        ("v7", "v1_tiled.py", "KEYS = 64", "KEYS = 32", False),
        ("v0", "common.py", "int32(value), 0)", "int32(value), 1)", False),  # a function that v0 does not use
        ("v6", "wmma/warp_rows.cuh", "// keys per softmax update", "/* a\nb */", False),
    ],
)
def test_a_digest_follows_the_code_that_runs(version, file, old, new, changes):
    assert (variant(version, "edited", [Edit(file, old, new)]).digest != ladder.RUNGS[version].digest) == changes


def test_every_version_has_a_digest_of_its_own():
    assert len({rung.digest for rung in ladder.VERSIONS.values()}) == len(ladder.VERSIONS)


@pytest.fixture
def v7_changed(monkeypatch):
    monkeypatch.setitem(ladder.VERSIONS, "v7", replace(ladder.RUNGS["v7"], launch=ladder.RUNGS["v1"].launch))


def printed(renderable):
    Console(file=(text := io.StringIO()), width=300).print(renderable)
    return text.getvalue()


def test_a_stale_run_says_so_in_every_form(v7_changed):
    run = recorded("peers")
    assert WARNING in printed(tables.render(run)) and WARNING in printed(tables.render_comparison(run, run))
    assert WARNING in files.to_markdown(run) and json.loads(run.to_json())["stale"] == ["v7"]
    assert {row["kernel"] for row in csv.DictReader(io.StringIO(files.to_csv(run))) if row["stale"] == "True"} == {"v7"}
    assert "stale" not in run.only(["v8", "sdpa-cudnn"]).source
    assert recorded("tricks").only(["v7 without padded rows"]).stale == ["v7"]


def test_a_stale_profile_says_so_in_every_form(v7_changed):
    run = profile.recorded("full-size")
    assert WARNING in printed(profile.render(run)) and WARNING in printed(profile.table(run, "ms"))
    assert WARNING in report.markdown(run) and json.loads(report.to_json(run))["stale"] == ["v7"]
    assert run.only("v6", "v8").stale == []


def test_a_stale_record_says_so_in_a_lesson(v7_changed):
    from attn_numba.viz import charts, profiles, timing

    climb = profile.recorded("full-size")
    figures = charts.chart(recorded("peers")), profiles.bars(climb, "ms"), profiles.stalls(climb)
    assert all(WARNING in " ".join(figure.get_supxlabel().split()) for figure in figures)
    assert all(WARNING in repr(shown) for shown in (timing.standing("v7"), timing.gains("v7"), profiles.limits(climb)))
