"""`attn grade` refuses what it cannot use. Whole runs are in tests/classroom/."""

import pytest
from filelock import FileLock

from attn_numba.cli.errors import UsageError
from attn_numba.cli.grade import grade


def test_wrong_use_is_named_and_nothing_is_written(tmp_path):
    with pytest.raises(UsageError, match="no file or folder"):
        grade(tmp_path / "absent", tmp_path / "out")
    with pytest.raises(UsageError, match="--out must lie outside"):
        grade(tmp_path, tmp_path / "out")
    with pytest.raises(UsageError, match="--sbatch goes with --slurm"):
        grade(tmp_path, tmp_path.parent / "out", sbatch=["partition=short"])
    assert list(tmp_path.iterdir()) == []


def test_two_runs_cannot_share_a_gradebook(tmp_path):
    (tmp_path / "class").mkdir()
    with FileLock(tmp_path / "out" / ".lock"), pytest.raises(UsageError, match="Another `attn grade`"):
        grade(tmp_path / "class", tmp_path / "out")
