"""Which compiler is chosen, among made-up toolkits."""

import sys

import pytest

from attn_numba.device import UnavailableError
from attn_numba.toolchain import choice, ptxas, toolkits
from attn_numba.toolchain.nvrtc import Nvrtc

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the made-up programs are shell scripts")

PROGRAM = """#!/bin/sh
case "$*" in
    --version) echo "Cuda compilation tools, V{version}" ;;
    *"/{refuses} "*) echo "unsupported GNU version!"; exit 1 ;;
    *) : > result ;;
esac
"""


@pytest.fixture
def machine(tmp_path, monkeypatch, empty_cache, choose_afresh):
    def script(path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)

    def set_up(versions, driver=None, hosts=("g++",), refuses="nothing", nvrtc=None):
        for version in versions:
            for name in ("nvcc", "ptxas"):
                script(tmp_path / version / "bin" / name, PROGRAM.format(version=version, refuses=refuses))
        for host in hosts:
            script(tmp_path / "bin" / host, "")
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))
        monkeypatch.delenv("NVCC_CCBIN", raising=False)
        monkeypatch.delenv("ATTN_COMPILER", raising=False)
        monkeypatch.setattr(toolkits, "toolkit_roots", lambda: (tmp_path / version for version in versions))
        monkeypatch.setattr(toolkits, "driver_version", lambda: driver)
        monkeypatch.setattr(choice, "find_nvrtc", lambda: nvrtc)

    return set_up


@pytest.mark.parametrize(
    ("versions", "driver", "chosen"),
    [
        (["13.0.88", "12.8.93"], None, "13.0.88"),
        (["13.0.88", "12.8.93"], (12, 4), "12.8.93"),
        (["13.0.88"], (12, 4), "13.0.88"),  # of no use to the GPU, but the simulator runs its PTX
        (["11.8.89", "12.8.93"], (13, 0), "12.8.93"),
    ],
)
def test_the_first_toolkit_that_the_driver_can_run(machine, versions, driver, chosen):
    machine(versions, driver)
    assert str(choice.require_nvcc()) == f"nvcc {chosen} with g++"


def test_the_newest_assembler_that_the_driver_can_run(machine):
    machine(["12.2.1", "13.0.88", "12.8.93"], driver=(12, 4))
    assert str(ptxas.find_ptxas()) == "ptxas 12.8.93"


def test_an_older_gcc_stands_in_for_one_that_is_too_new(machine):
    machine(["13.0.88"], hosts=["g++", "g++-12", "g++-13"], refuses="g++")
    assert str(choice.require_nvcc()) == "nvcc 13.0.88 with g++-13"


def test_without_a_host_compiler_nvrtc_compiles_but_does_not_link(machine, tmp_path):
    (tmp_path / "crt").mkdir()
    (tmp_path / "crt/mma.h").touch()
    machine(["13.0.88"], hosts=[], nvrtc=Nvrtc((13, 0), (str(tmp_path),)))
    assert str(choice.require_compiler()) == "NVRTC 13.0"
    with pytest.raises(UnavailableError, match="host C"):
        choice.require_nvcc()


def test_nvrtc_without_its_headers_is_no_compiler(machine):
    machine([], nvrtc=Nvrtc((13, 0), ()))
    with pytest.raises(UnavailableError, match="attn doctor"):
        choice.require_compiler()
