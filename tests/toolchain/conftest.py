import pytest

from attn_numba.toolchain import choice, ptxas
from attn_numba.toolchain.nvcc import Nvcc
from attn_numba.toolchain.nvrtc import Nvrtc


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


@pytest.fixture(params=["nvcc", "nvrtc"])
def each_compiler(request, monkeypatch, choose_afresh):
    monkeypatch.setenv("ATTN_COMPILER", request.param)
    if not isinstance(choice.find_compiler(), {"nvcc": Nvcc, "nvrtc": Nvrtc}[request.param]):
        pytest.skip(f"{request.param} is not installed")
