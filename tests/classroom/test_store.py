import shutil

import pytest

from attn_numba.classroom import store


@pytest.mark.parametrize("file", ["ladder.py", "device.py", "kernels/wmma/attention.cuh", "a_later/module.py"])
def test_a_change_anywhere_in_the_package_has_the_work_graded_again(tmp_path, monkeypatch, file):
    package = shutil.copytree(store.PACKAGE, tmp_path / "package", ignore=shutil.ignore_patterns("__pycache__"))
    version = store._checker_version.__wrapped__
    before = version()
    monkeypatch.setattr(store, "PACKAGE", package)
    assert version() == before  # wherever it is installed
    (package / file).parent.mkdir(exist_ok=True)
    with (package / file).open("a") as changed:
        changed.write("\n")
    assert version() != before
