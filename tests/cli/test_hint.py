import pytest

from attn_numba.cli.errors import UsageError
from attn_numba.course import EXERCISES
from attn_numba.course.workspace import progress
from tests.course.workshops import attn_here, make_workshop, write


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(make_workshop(tmp_path) / "exercises")
    return tmp_path.resolve()


def test_hints_come_one_at_a_time_and_a_verdict_does_not_reset_them(root):
    for count in (1, 2, 3, 3):
        shown = " ".join(attn_here("hint").split())
        assert [" ".join(text.split()) in shown for text in EXERCISES["scaled_add"].hints] == [
            count > 0,
            count > 1,
            count > 2,
        ]
        assert ("solutions/00_start/scaled_add.py" in shown) == (count == 3)
        progress.record(root, "scaled_add", "failed", "0")
    assert "Hint 2" not in attn_here("hint", "tile_sum")


def test_progress_from_before_there_were_hints_opens_whole(root):
    text = "def tile_sum(): ...\n"
    write(root, "tile_sum", text)
    (root / ".attn").mkdir()
    (root / ".attn/progress.json").write_text(
        '{"format": 1, "exercises": {"tile_sum": {"status": "passed", "fingerprint": "e378fdf0b68c5ec4e01f"}}}'
    )
    attn_here("hint", "tile_sum")
    assert progress.states(root)["tile_sum"] == "passed"


def test_any_hint_can_be_had_where_progress_cannot_be_saved(root):
    (root / ".attn").touch()
    assert "Hint 3 of 3" in attn_here("hint", "03_v1_tiled/tile_sum.py", "--number", "3")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["Tile-Sum"], "Did you mean tile_sum"), (["zzz"], "attn list"), (["--number", "4"], "no hint 4")],
)
def test_wrong_use(root, arguments, words):
    with pytest.raises(UsageError, match=words):
        attn_here("hint", *arguments)
