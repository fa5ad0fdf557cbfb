"""start.py with a real venv and real installers, on a made-up project that needs no network."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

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

    # Two starts that need the same repair it, and only one of them installs. Standard output is the command's alone.
    together = [begin(project), begin(project, "bundle", "my course.toml")]
    results = [finish(process) for process in together]
    assert [result[:2] for result in results] == [(7, "['lab']"), (7, "['bundle', 'my course.toml']")], results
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


def publish(index, name, code=""):
    folder = index / name
    folder.mkdir(parents=True)
    file = f"{name}-0.9-py3-none-any.whl"
    with zipfile.ZipFile(folder / file, "w") as wheel:
        wheel.writestr(f"{name}.py", code)
        wheel.writestr(f"{name}-0.9.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 0.9\n")
        wheel.writestr(f"{name}-0.9.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{name}-0.9.dist-info/RECORD", "")
    (folder / "index.html").write_text(f'<a href="{file}">{file}</a>')


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="POSIX exec")
def test_each_command_adds_what_it_needs_from_pips_mirror(project, tmp_path, monkeypatch):
    uv, index = pytest.importorskip("uv").find_uv_bin(), tmp_path / "mirror"
    publish(index, "uv", f"import os, sys; os.execv({uv!r}, sys.argv)")
    publish(index, "numba")
    (tmp_path / "pip.conf").write_text(f"[install]\nindex-url = {index.as_uri()}\n")
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", index.as_uri())  # in place of any that this machine has
    monkeypatch.setenv("PIP_FIND_LINKS", str(index))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))
    (project / "pyproject.toml").write_text(f'{PYPROJECT}dependencies = ["numba", "jupyterlab"]\n')
    record = project / ".venv/attn-install/record.json"

    def installed():
        found = project.glob(".venv/lib/*/site-packages/[jn]*.dist-info/INSTALLER")
        return {path.parent.name.partition("-")[0]: path.read_text().strip() for path in found}

    status, _, said = finish(begin(project, "check"))
    assert (status, installed()) == (7, {"numba": "uv"}) and len(said.splitlines()) < 8, said

    # A failure names its cause and its log, and takes nothing away.
    status, _, said = finish(begin(project))
    assert status == 2 and "no release" in said and "found for jupyterlab" in said
    assert "jupyterlab" in Path(said.partition("The whole log is in ")[2].strip()).read_text()
    assert finish(begin(project, "check")) == (7, "['check']", "")

    publish(index, "jupyterlab")
    assert finish(begin(project, "install"))[:2] == (0, "")
    assert installed() == {"numba": "uv", "jupyterlab": "uv"}
    assert [finish(begin(project, name))[2] for name in ("lab", "check")] == ["", ""]

    # The first release kept no level, and had no uv. Its .venv has all that is needed, so it needs no index.
    record.write_text(json.dumps({key: one for key, one in json.loads(record.read_text()).items() if key != "level"}))
    next(project.glob(".venv/lib/*/site-packages/uv.py")).unlink()
    shutil.rmtree(next(project.glob(".venv/lib/*/site-packages/uv-*")))
    shutil.rmtree(index)
    installs = (project / "installs.log").read_text()
    assert finish(begin(project))[:2] == (7, "['lab']")
    assert (project / "installs.log").read_text() == installs


def wanted(arguments, extra="cuda", python="3.12", system="linux"):
    project = tomllib.loads((start.ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    machine = {"python_version": python, "sys_platform": system}
    found = map(Requirement, start.requirements_for(project, extra, start.level_for(arguments)))
    return {one.name: one for one in found if not one.marker or one.marker.evaluate(machine)}


@pytest.mark.parametrize(
    ("arguments", "needed", "needless"),
    [
        (["check", "--all"], {"numba", "typer", "cuda-toolkit"}, {"matplotlib", "jupyterlab", "pytest"}),
        (["doctor"], {"numba-cuda"}, {"matplotlib", "jupyterlab", "nbconvert"}),
        (["bench"], {"matplotlib"}, {"jupyterlab"}),
        ([], {"matplotlib", "jupyterlab", "nbconvert"}, {"pytest", "playwright", "mypy"}),
        (["test"], {"jupyterlab", "pytest-xdist"}, {"mypy", "ruff"}),
        (["install", "dev"], {"pytest", "mypy"}, {"attn-numba"}),
    ],
)
def test_a_command_gets_only_what_it_needs(arguments, needed, needless):
    assert wanted(arguments).keys() & (needed | needless) == needed


@pytest.mark.parametrize("extra", ["cuda", "cuda12"])
def test_a_python_too_new_for_numba_cuda_still_gets_the_compilers(extra):
    major, minor = start.NEWEST_FOR_NUMBA_CUDA
    last, later = (wanted(["check"], extra, f"{major}.{one}") for one in (minor, minor + 1))
    assert last.keys() - later.keys() == {"numba-cuda", "cuda-core"}
    assert {"nvcc", "nvrtc", "cudart"} <= later["cuda-toolkit"].extras
    assert not [name for name in wanted(["check"], extra, system="darwin") if "cuda" in name]


def test_what_numba_cuda_reaches_into_is_bounded():
    for name in ("numba", "numpy", "numba-cuda", "cuda-core"):
        assert "<" in {one.operator for one in wanted(["check"])[name].specifier}


def test_a_python_that_numba_lacks_is_told_which_to_use():
    start.require_numba("darwin", "x86_64", (3, 13))
    start.require_numba("darwin", "arm64", (3, 15))
    with pytest.raises(start.SetupError, match=r"3\.14 on an Intel Mac.* 3\.11 to 3\.13"):
        start.require_numba("darwin", "x86_64", (3, 14))
    with pytest.raises(start.SetupError, match=r"Python 3\.40.* 3\.11 to 3\.14"):
        start.require_numba("linux", "x86_64", (3, 40))


def test_uv_is_given_pips_settings_and_the_log_no_password(monkeypatch):
    listed = [
        ":env:.find-links='/a /b'",
        ":env:.index-url='https://ada:secret@mirror.invalid/simple'",
        "download.proxy='http://proxy.invalid'",
        "global.index-url='https://other.invalid'",
        r"global.trusted-host='\none.invalid\ntwo.invalid'",
        "install.no-index='Yes'",
    ]
    monkeypatch.setattr(start, "ask_venv", lambda *_: "\n".join(listed))
    command, variables = start.uv_command(start.pip_settings(), repair=False)
    assert variables == {
        "UV_DEFAULT_INDEX": "https://ada:secret@mirror.invalid/simple",
        "UV_FIND_LINKS": "/a,/b",
        "UV_INSECURE_HOST": "one.invalid two.invalid",
    }
    assert "--no-index" in command and "secret" not in " ".join(command)


@pytest.mark.parametrize(
    ("cause", "advice"),
    [
        ("OSError: [Errno 28] No space left on device", "disk is full"),
        ("Retrying after connection broken by 'NewConnectionError()'", "Check the network"),
        ("SSLError: [SSL: CERTIFICATE_VERIFY_FAILED]", "PIP_CERT"),
    ],
)
def test_a_failure_is_explained_by_its_first_cause(cause, advice, tmp_path, monkeypatch):
    monkeypatch.setattr(start, "LOG", tmp_path / "log")
    start.LOG.write_text(f"\n== Earlier\nquota exceeded\n== Last\n{cause}\nNo matching distribution found for numba\n")
    message = str(start.failure("it failed"))
    assert advice in message and cause in message and "quota" not in message


def test_a_venv_that_is_somebodys_own_is_never_emptied(project):
    (project / ".venv").mkdir()
    (project / ".venv/thesis.txt").touch()
    for _ in range(2):
        status, _, said = finish(begin(project))
        assert status == 2 and "Move it away" in said and (project / ".venv/thesis.txt").exists()


def test_a_wrong_setting_is_named(project, monkeypatch):
    monkeypatch.setenv("ATTN_EXTRA", "cuda11")
    assert finish(begin(project)) == (2, "", "start.py: ATTN_EXTRA is 'cuda11'. It can be cuda, cuda12, none.\n")
    status, _, said = finish(begin(project, "install", "numpy"))
    assert status == 2 and "notebooks, test, dev, and not 'numpy'" in said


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
