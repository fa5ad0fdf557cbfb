"""Set the workshop up in .venv, if that is not done yet, and run it.

    python start.py              open JupyterLab at the next lesson
    python start.py test [...]   run the tests; further arguments go to pytest
    python start.py ...          run `attn ...`, as in: python start.py doctor

This file uses only the standard library, and only syntax that Python 3.6 can read, so that it can say what is wrong.
"""

import sys

# Python 2 stops at the annotation below and prints the line, so the line is its message.
OLDEST_PYTHON: tuple = (3, 11)  # The workshop needs Python 3.11 or later. Try: python3 start.py

if sys.version_info < OLDEST_PYTHON:
    print(
        f"The workshop needs Python 3.11 or later, and this is {sys.version.split()[0]}. "
        "Install a newer one (https://www.python.org/downloads/) and run start.py with that.",
        file=sys.stderr,
    )
    sys.exit(2)

import contextlib
import ctypes
import errno
import importlib.util
import json
import os
import platform
import shutil
import signal
import subprocess
import time
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
RECORD = VENV / "attn-install" / "record.json"  # a .venv without it is somebody's own, and is never emptied
RECORD_FORMAT = 1
EXTRAS = ("cuda", "cuda12", "none")
MOST_TEST_PROCESSES = 16  # each holds its own Numba, and perhaps a CUDA context
WINDOWS = sys.platform == "win32"


class SetupError(Exception):
    """The message says what went wrong and what to do."""


def main(arguments: list[str]) -> NoReturn:
    try:
        if not is_ready(read_record()):
            with install_lock() as lock:
                record = read_record()  # another start may have finished while this one waited
                if not is_ready(record):
                    install(record, lock)
    except (SetupError, OSError) as error:
        say(f"start.py: {error}")
        sys.exit(2)
    except KeyboardInterrupt:
        say("\nInterrupted. The next start will finish the job.")
        sys.exit(130)
    hand_over(*command_for(arguments))


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)  # standard output is the command's, which may be JSON


# What this machine can use


def choose_extra(record: dict[str, Any]) -> str:
    """Chosen once and kept: a cluster's login node and its compute nodes share a folder but not a driver."""
    chosen = os.environ.get("ATTN_EXTRA") or record.get("extra")
    if not chosen:
        return extra_for(sys.platform, platform.machine(), driver_major_version(), gpu_capability())
    if chosen not in EXTRAS:
        raise SetupError(f"ATTN_EXTRA is {chosen!r}. It can be {', '.join(EXTRAS)}.")
    return chosen


def extra_for(system: str, machine: str, driver: int | None, capability: float | None) -> str:
    """NVIDIA's compiler is worth having with no GPU too, since the simulator runs the PTX that it makes."""
    if (system, machine) not in {("linux", "x86_64"), ("linux", "aarch64"), ("win32", "AMD64")}:
        return "none"
    too_old_for_cuda_13 = driver == 12 or (capability is not None and capability < 7.5)
    return "cuda12" if too_old_for_cuda_13 else "cuda"


def driver_major_version() -> int | None:
    version = ctypes.c_int()
    try:
        failed = ctypes.CDLL("nvcuda.dll" if WINDOWS else "libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    except (OSError, AttributeError):
        return None
    return None if failed else version.value // 1000


def gpu_capability() -> float | None:
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    try:
        return max(map(float, subprocess.run(query, capture_output=True, timeout=30).stdout.split()))
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None


# What is installed already


def venv_python() -> Path:
    return VENV / "Scripts" / "python.exe" if WINDOWS else VENV / "bin" / "python"


def read_record() -> dict[str, Any]:
    """How far the last install got. Its "stage" is "creating", "updating" or "done"."""
    try:
        record = json.loads(RECORD.read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) and record.get("format") == RECORD_FORMAT else {}


def write_record(record: dict[str, Any]) -> None:
    draft = RECORD.with_suffix(".part")
    draft.write_text(json.dumps(record, indent=1), encoding="utf-8")
    draft.replace(RECORD)


def finished_record(extra: str) -> dict[str, Any]:
    try:
        project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8-sig"))["project"]
    except (ValueError, KeyError) as error:
        raise SetupError(f"pyproject.toml is damaged ({error}). `git diff pyproject.toml` shows how.") from error
    wanted = {key: project.get(key) for key in ("version", "dependencies", "optional-dependencies", "scripts")}
    return {"format": RECORD_FORMAT, "stage": "done", "root": str(ROOT), "extra": extra, "project": wanted}


def is_ready(record: dict[str, Any]) -> bool:
    return bool(record) and record == finished_record(choose_extra(record)) and venv_has("attn_numba")


def venv_has(module: str) -> bool:
    """False too when the Python that .venv was made from has been removed or replaced."""
    question = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec({module!r}))"
    try:
        return subprocess.run([venv_python(), "-I", "-c", question], capture_output=True).returncode == 0
    except OSError:
        return False


# Installing


@contextlib.contextmanager
def install_lock() -> Iterator[int]:
    """One install at a time. The system frees the lock when its holders end, however they end."""
    RECORD.parent.mkdir(parents=True, exist_ok=True)
    with RECORD.with_suffix(".lock").open("w") as file:
        if not try_lock(file.fileno()):
            say("Waiting for another start.py to finish installing...")
            while not try_lock(file.fileno()):
                time.sleep(0.2)
        yield file.fileno()


def try_lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno not in (errno.EAGAIN, errno.EACCES)  # on a file system without locks, go on without
    return True


def install(record: dict[str, Any], lock: int) -> None:
    """Build .venv afresh only if it is of no use. Otherwise keep it, with whatever its owner has added."""
    extra = choose_extra(record)
    finished = finished_record(extra)
    usable = record.get("stage") != "creating" and record.get("extra", extra) == extra and venv_has("pip")
    if not usable and not record and venv_contents():
        raise SetupError(f"{VENV} was not made by start.py and has no working pip. Move it away, and start again.")

    options = []
    if usable:
        write_record({**finished, "stage": "updating"})
        if record and (record.get("stage") == "updating" or record.get("root") != str(ROOT)):
            options = ["--ignore-installed"]  # pip trusts half-written packages, and scripts that name the old folder
    else:
        require_venv_module()
        write_record({**finished, "stage": "creating"})
        create_venv(lock)

    say(f"Installing the workshop into {VENV}. This needs the network, once, and takes a few minutes.")
    target = ".[dev]" if extra == "none" else f".[dev,{extra}]"
    options += ["--no-user", "--disable-pip-version-check", "--prefer-binary", "--only-binary=numba,llvmlite"]
    if not run_step([str(venv_python()), "-I", "-m", "pip", "install", *options, "--editable", target], lock):
        raise SetupError(
            "pip could not install the workshop; its own message is above. Check the network and the free disk "
            "space, then start again. If it found no numba, this Python is too new for Numba: use an earlier one."
        )
    write_record(finished)


def require_venv_module() -> None:
    if not all(map(importlib.util.find_spec, ("venv", "ensurepip"))):
        package = "python{}.{}-venv".format(*sys.version_info)
        raise SetupError(
            f"this Python cannot make virtual environments. On Debian or Ubuntu: sudo apt install {package}"
        )


def venv_contents() -> list[Path]:
    return [path for path in VENV.iterdir() if path != RECORD.parent]


def create_venv(lock: int) -> None:
    python = Path(getattr(sys, "_base_executable", sys.executable)).resolve()  # not one inside the .venv being emptied
    for path in venv_contents():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
    if not run_step([str(python), "-I", "-m", "venv", str(VENV.resolve())], lock):
        raise SetupError(f"could not make {VENV}; the reason is above.")


def run_step(command: list[str], lock: int) -> bool:
    """The step shares the lock, so that if it outlives this process, the next start waits for it."""
    shared = () if WINDOWS else (lock,)
    return subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=2, pass_fds=shared).returncode == 0


# Running


def command_for(arguments: list[str]) -> tuple[list[str], Path, dict[str, str]]:
    """The command, the folder to run it in, and its environment."""
    python = venv_python()
    path = os.pathsep.join([str(python.parent), os.environ.get("PATH", os.defpath)])
    environment = {**os.environ, "PATH": path, "VIRTUAL_ENV": str(VENV)}
    if arguments[:1] == ["test"]:
        in_parallel = [f"--numprocesses={min(usable_cores(), MOST_TEST_PROCESSES)}", "--dist=worksteal"]
        return [str(python), "-m", "pytest", *in_parallel, *arguments[1:]], ROOT, environment
    attn = [str(python), "-P", "-m", "attn_numba", *(arguments or ["lab"])]
    return attn, Path.cwd(), {**environment, "ATTN_WORKSHOP": str(ROOT)}


def usable_cores() -> int:
    """On a cluster, those that the job was given, not all that the node has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def hand_over(command: list[str], folder: Path, environment: dict[str, str]) -> NoReturn:
    os.chdir(folder)
    if WINDOWS:  # its exec would give the prompt back while the command still runs
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the command
        sys.exit(subprocess.run(command, env=environment).returncode)
    os.execve(command[0], command, environment)


if __name__ == "__main__":
    main(sys.argv[1:])
