"""What lesson 17 says in words, held against its own cells, the time model and the recorded run."""

import re

import pytest

from attn_numba import bench, ladder
from attn_numba.bench.predict import predict_attention
from attn_numba.sim.timing.speeds import SPEEDS
from tests.course.workshops import solution, write
from tests.lessons.test_notebooks import cells
from tests.sim.python.cells import run_cell

SOURCES = ["".join(cell["source"]) for cell in cells("17_split_keys") if cell["cell_type"] == "code"]


def run(*words, old="", new=""):
    """The first cell, and then the one that has each of these words, after an edit."""
    namespace = run_cell(SOURCES[0].replace("sim.install()", ""))
    for some in words:
        (code,) = (source for source in SOURCES if some in source)
        run_cell(code.replace(old, new), namespace)
    return namespace


def table(capsys, rows):
    """The numbers in the last lines that were printed."""
    lines = capsys.readouterr().out.replace(",", "").splitlines()[-rows:]
    return [[float(number) for number in re.findall(r"[\d.]+", line)] for line in lines]


@pytest.mark.parametrize("cuts", ["cuts = [2, 4]", "cuts = [1, 2, 5]", "scores += 1000\ncuts = [2, 4]"])
def test_the_merge_is_exact_where_the_plain_average_is_not(cuts):
    found = run("def attend(", "def attend_to_part", old="cuts = [2, 4]", new=cuts)
    whole = found["attend"](found["scores"], found["values"])
    assert found["attend"](found["part_lse"], found["part_out"]) == pytest.approx(whole)
    assert found["part_out"].mean() != pytest.approx(whole, rel=0.01)


def test_the_latency_is_the_measured_one():
    card = SPEEDS["H200"]
    assert run("in_flight =")["latency"] == pytest.approx(card.dram_latency / card.clock_mhz / 1e6, rel=0.03)


@pytest.mark.slow
def test_one_block_for_each_multiprocessor_is_not_enough():
    found = run("def read_cache")
    bound = found["cache_bytes"] / found["bandwidth"] * 1e3
    assert found["reading"](16).ms > 3 * bound and found["reading"](128).ms < 2 * bound


@pytest.mark.slow
def test_the_split_takes_away_most_of_the_exercises_time_and_leaves_several_times_the_bound(tmp_path):
    found, point = run(), bench.Point((1, 32, 1, 128), n_k=32_768, kv_heads=8)

    def ms(blocks):
        file = write(tmp_path, "my_decode", solution("my_decode", ("BLOCKS = 4096", f"BLOCKS = {blocks}")))
        return sum(launch.ms for launch in predict_attention(ladder.from_file(file), point, gpu="H200"))

    assert 3 * found["cache_bytes"] / found["bandwidth"] * 1e3 < ms(4096) < ms(32) / 10


def test_a_small_cache_takes_some_microseconds_and_a_large_one_about_its_bound(capsys):
    run("bound's share")
    (*_, bound, recorded, _), _, *large = rows = table(capsys, 4)
    assert 2 * bound < recorded and 2 < recorded - bound < 15 and all(row[-1] > 80 for row in large)
    speeds = {row.point: row.gbps for row in bench.recorded("decode").rows if row.kernel == "decode"}
    assert min(speeds, key=speeds.get).cache_bytes < 1e7 and max(row[-1] for row in rows) < 115


def test_sixteen_rows_cost_about_as_much_as_four_and_128_cost_more(capsys):
    run("bound's share", "v7_rate")
    four, sixteen, (*_, memory, as_v7, as_v8, recorded) = table(capsys, 3)
    assert sixteen[-1] < 1.15 * four[-1] and recorded > 1.05 * four[-1]
    assert as_v7 > memory > as_v8 > memory / 2
