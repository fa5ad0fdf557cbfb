import pytest

from attn_numba.cli.errors import UsageError
from attn_numba.course.workspace import progress
from tests.course.workshops import attn_here, make_workshop, write


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(make_workshop(tmp_path) / "lessons")
    return tmp_path.resolve()


def test_every_version_is_kept_byte_for_byte(root):
    versions = ["première\r\n".encode("cp1252"), b"second", b""]
    for version in versions:
        write(root, "tile_sum", version)
        said = attn_here("reset", "tile_sum")
        assert progress.states(root)["tile_sum"] == "not-started"
    assert "no work" in attn_here("reset", "tile_sum")
    backups = sorted((root / ".attn/backups").iterdir())
    assert [backup.read_bytes() for backup in backups] == versions and str(backups[-1]) in said


def test_a_missing_file_comes_back(root):
    write(root, "tile_sum", "").unlink()
    attn_here("reset", "tile_sum")
    assert progress.states(root)["tile_sum"] == "not-started"


def test_nothing_is_reset_without_its_backup_or_after_a_wrong_name(root):
    file = write(root, "tile_sum", "mine")
    with pytest.raises(UsageError, match="Did you mean scaled_add"):
        attn_here("reset", "tile_sum", "scaledadd")
    (root / ".attn").touch()
    with pytest.raises(OSError):
        attn_here("reset", "tile_sum")
    assert file.read_text() == "mine"
