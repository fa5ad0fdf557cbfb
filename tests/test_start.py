"""start.py with a real venv and a real pip, on a made-up project that needs no network."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

import start

PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]

[project]
name = "attn-numba"
version = "1"
"""

# Logs each install, and stalls for as long as a file called `stall` exists.
BACKEND = """
import pathlib, time, zipfile

def build_editable(folder, config_settings=None, metadata_directory=None):
    with open("installs.log", "a") as log:
        log.write(".")
    while pathlib.Path("stall").exists():
        time.sleep(0.05)
    with zipfile.ZipFile(f"{folder}/attn_numba-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("attn_numba.py", "import sys; print(ascii(sys.argv[1:])); sys.exit(7)")
        wheel.writestr("attn_numba-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: attn-numba\\nVersion: 1\\n")
        wheel.writestr("attn_numba-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("attn_numba-1.dist-info/RECORD", "")
    return "attn_numba-1-py3-none-any.whl"
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    root = tmp_path / "Zoë's workshop"
    root.mkdir()
    shutil.copy(start.__file__, root)
    (root / "pyproject.toml").write_text(PYPROJECT)
    (root / "backend.py").write_text(BACKEND)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("ATTN_EXTRA", "none")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    return root


def begin(root, *arguments):
    command = [sys.executable, root / "start.py", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=root.parent, text=True, errors="replace", start_new_session=True, **pipes)


def finish(process):
    printed, said = process.communicate(timeout=300)
    return process.returncode, printed.strip(), said


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
def test_the_life_of_an_install(project):
    (project / "stall").touch()
    killed = begin(project)
    while not (project / "installs.log").exists():
        assert killed.poll() is None, finish(killed)
        time.sleep(0.05)
    os.killpg(killed.pid, signal.SIGKILL)
    finish(killed)
    (project / "stall").unlink()
    (project / ".venv/half-written").touch()

    # Two starts at once repair it, and only one of them installs. Standard output is the command's alone.
    together = [begin(project), begin(project, "check", "--kernel", "my kernel.py")]
    results = [finish(process) for process in together]
    assert [result[:2] for result in results] == [(7, "['lab']"), (7, "['check', '--kernel', 'my kernel.py']")], results
    assert sum("Installing the workshop" in said for _, _, said in results) == 1
    assert not (project / ".venv/half-written").exists()

    installs = (project / "installs.log").read_text()
    assert finish(begin(project, "list")) == (7, "['list']", "")
    assert (project / "installs.log").read_text() == installs

    # After an upgrade and a move, it installs again and keeps what its owner added.
    (project / ".venv/mine").touch()
    (project / "pyproject.toml").write_text(PYPROJECT.replace('"1"', '"2"'))
    moved = project.rename(project.with_name("moved"))
    status, _, said = finish(begin(moved, "list"))
    assert status == 7 and "Installing the workshop" in said and (moved / ".venv/mine").exists()


def test_a_venv_that_is_somebodys_own_is_never_emptied(project):
    (project / ".venv").mkdir()
    (project / ".venv/thesis.txt").touch()
    for _ in range(2):
        status, _, said = finish(begin(project))
        assert status == 2 and "Move it away" in said and (project / ".venv/thesis.txt").exists()


def test_a_wrong_setting_is_named(project, monkeypatch):
    monkeypatch.setenv("ATTN_EXTRA", "cuda11")
    assert finish(begin(project)) == (2, "", "start.py: ATTN_EXTRA is 'cuda11'. It can be cuda, cuda12, none.\n")


def test_an_old_python_is_told_so():
    code = f"import runpy, sys; sys.version_info = (3, 10); runpy.run_path({start.__file__!r})"
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert finished.returncode == 2 and "needs Python 3.11 or later" in finished.stderr


@pytest.mark.parametrize(
    ("system", "machine", "driver", "capability", "extra"),
    [
        ("darwin", "arm64", None, None, "none"),
        ("win32", "ARM64", None, None, "none"),
        ("linux", "x86_64", None, None, "cuda"),
        ("win32", "AMD64", 13, 8.9, "cuda"),
        ("linux", "aarch64", 12, 9.0, "cuda12"),
        ("linux", "x86_64", 13, 7.0, "cuda12"),
    ],
)
def test_the_extra_suits_the_machine(system, machine, driver, capability, extra):
    assert start.extra_for(system, machine, driver, capability) == extra


def test_the_tests_run_in_the_checkout_on_the_cores_there_are(monkeypatch):
    monkeypatch.setattr(start, "usable_cores", lambda: 6)
    command, folder, _ = start.command_for(["test", "-k", "cache"])
    assert (command[1:4], command[-2:], folder) == (["-m", "pytest", "--numprocesses=6"], ["-k", "cache"], start.ROOT)
