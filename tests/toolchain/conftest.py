import pytest

from attn_numba.toolchain import choice, ptxas


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ATTN_CACHE_DIR", str(tmp_path / "Zoë's cache"))
    return tmp_path / "Zoë's cache"


@pytest.fixture
def choose_afresh():
    """The choice of compiler is made once in a process. Call the value to have it made again."""

    def forget():
        choice.find_compiler.cache_clear()
        ptxas.find_ptxas.cache_clear()

    forget()
    yield forget
    forget()
