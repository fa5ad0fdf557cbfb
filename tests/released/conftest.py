from zipfile import ZipFile

import pytest

from tests.released.files import RELEASED


@pytest.fixture
def copy(tmp_path):
    """A learner's copy of the released workshop."""
    with ZipFile(RELEASED / "workshop.zip") as archive:
        archive.extractall(tmp_path, [name for name in archive.namelist() if not name.startswith("attn_numba/")])
        archive.extractall(tmp_path / "copied", [name for name in archive.namelist() if name.startswith("attn_numba/")])
    return tmp_path.resolve()
