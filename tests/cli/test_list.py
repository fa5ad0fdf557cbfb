import json

from attn_numba.course import EXERCISES
from tests.course.workshops import attn, make_workshop, write


def test_json_from_a_subfolder(tmp_path):
    root = make_workshop(tmp_path)
    write(root, "tile_sum", "mine")
    listed = json.loads(attn(root / "exercises/04_v2_warp", "list", "--json").stdout)
    assert listed["format"] == 1
    assert [row["name"] for row in listed["exercises"]] == list(EXERCISES)
    assert all((root / row["file"]).parent.name == row["lesson"] for row in listed["exercises"])
    assert [row["file"] for row in listed["exercises"] if row["state"] == "started"] == [
        "exercises/03_v1_tiled/tile_sum.py"
    ]


def test_the_table_says_what_is_next(tmp_path):
    finished = attn(make_workshop(tmp_path), "list")
    assert finished.returncode == 0
    assert finished.stdout.count("not started") == len(EXERCISES)
    assert "Next: exercises/00_start/scaled_add.py" in finished.stdout


def test_outside_a_workshop(tmp_path):
    finished = attn(tmp_path, "list", "--json")
    assert finished.returncode == 2
    assert "attn init" in finished.stderr and "attn init" in json.loads(finished.stdout)["error"]
