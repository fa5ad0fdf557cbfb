import subprocess
import sys

import pytest

from attn_numba import toolchain
from attn_numba.device import UnavailableError
from attn_numba.toolchain import cached
from attn_numba.workshop import PACKAGE

pytestmark = pytest.mark.usefixtures("empty_cache")

# Says that it is ready, and waits to be let go, so that all the processes ask at one moment.
RACER = """
import sys, time
from attn_numba.toolchain import cached

def build():
    with open(sys.argv[1], "a") as log:
        log.write("built\\n")
    time.sleep(0.3)
    return b"x" * 1_000_000

print("ready", flush=True)
sys.stdin.read()
print(len(cached(["key"], build).read_bytes()))
"""


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, cwd=PACKAGE.parent, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def test_an_entry_is_built_once_for_each_key():
    assert cached(["a", 1], lambda: b"first").read_bytes() == b"first"
    assert cached(["a", 1], lambda: b"second").read_bytes() == b"first"
    assert cached(["a1"], lambda: b"third").read_bytes() == b"third"


@pytest.mark.parametrize("pattern", ["*.ptx", "*.sha256", "*"])
@pytest.mark.parametrize("damage", [lambda old: b"", lambda old: old[:-1], lambda old: old[::-1], lambda old: old * 2])
def test_a_damaged_entry_is_built_again(pattern, damage):
    for file in cached(["key"], lambda: b"first", ".ptx").parent.glob(pattern):
        file.write_bytes(damage(file.read_bytes()))
    assert cached(["key"], lambda: b"again", ".ptx").read_bytes() == b"again"
    assert cached(["key"], lambda: b"third", ".ptx").read_bytes() == b"again"


def test_a_failed_build_is_not_remembered():
    with pytest.raises(ZeroDivisionError):
        cached(["key"], lambda: 1 / 0)
    assert cached(["key"], lambda: b"whole").read_bytes() == b"whole"


def test_a_cache_that_cannot_be_written_names_the_setting(empty_cache):
    empty_cache.touch()
    with pytest.raises(UnavailableError, match="ATTN_CACHE_DIR"):
        cached(["key"], bytes)


@pytest.mark.slow
def test_thirty_processes_build_once_and_all_get_the_whole_file(tmp_path):
    log = tmp_path / "log"
    racers = [python(RACER, log) for _ in range(30)]
    assert [racer.stdout.readline() for racer in racers] == ["ready\n"] * 30
    for racer in racers:
        racer.stdin.close()
    for racer in racers:
        with racer:
            assert racer.stdout.read() == "1000000\n"
    assert log.read_text() == "built\n"


def test_a_builder_that_is_killed_blocks_nobody():
    with python("from attn_numba.toolchain import cached; cached(['key'], lambda: input('building\\n'))") as builder:
        assert builder.stdout.readline() == "building\n"
        builder.kill()
    assert cached(["key"], lambda: b"whole").read_bytes() == b"whole"


@pytest.mark.skipif(sys.platform != "linux", reason="a stock GPU image is Linux")
@pytest.mark.parametrize("has_platformdirs", [True, False])
def test_the_folder_is_the_same_on_an_image_that_lacks_platformdirs(tmp_path, monkeypatch, has_platformdirs):
    if not has_platformdirs:
        monkeypatch.setitem(sys.modules, "platformdirs", None)
    monkeypatch.delenv("ATTN_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "chosen"))
    assert toolchain.cache_dir() == tmp_path / "chosen/attn-numba"
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert toolchain.cache_dir() == tmp_path / ".cache/attn-numba"
