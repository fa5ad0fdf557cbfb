"""Finding NVIDIA's programs on this machine, and which of them the driver can run."""

import ctypes
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from attn_numba.device import UnavailableError

OLDEST_CUDA = (12, 0)
DRIVER_LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"


@dataclass(frozen=True)
class Executable:
    path: Path
    version: tuple[int, ...]  # (13, 0, 88)

    def __str__(self) -> str:
        return f"{self.path.stem} {'.'.join(map(str, self.version))}"


@cache
def driver_version() -> tuple[int, int] | None:
    """The newest CUDA that the driver supports. Asking does not start CUDA, so the process may still fork."""
    version = ctypes.c_int()
    try:
        driver = ctypes.CDLL(DRIVER_LIBRARY)
        failed = driver.cuDriverGetVersion(ctypes.byref(version))
    except (OSError, AttributeError):
        return None
    return None if failed or not version.value else (version.value // 1000, version.value % 1000 // 10)


def driver_can_run(version: tuple[int, ...]) -> bool:
    """Machine code runs on any driver of its toolkit's major version or later. With no driver, anything goes."""
    driver = driver_version()
    return driver is None or version[0] <= driver[0]


def toolkit_roots() -> Iterator[Path]:
    """Folders that may hold bin/ and include/: pip's first, since Numba prefers those too."""
    for folder in filter(None, sys.path):
        yield Path(folder, "nvidia", "cu13")
        yield Path(folder, "nvidia", "cuda_nvcc")  # CUDA 12's wheel: ptxas and headers, but no nvcc
    for variable in ("CUDA_HOME", "CUDA_PATH"):
        if os.environ.get(variable):
            yield Path(os.environ[variable])
    if on_path := shutil.which("nvcc"):
        yield Path(on_path).resolve().parent.parent
    yield Path("/usr/local/cuda")
    yield from sorted(Path("/usr/local").glob("cuda-*"), reverse=True)


def installed(name: str) -> Iterator[Executable]:
    """Each working copy of one of the toolkit's programs, in order of preference."""
    found = (shutil.which(name, path=root / "bin") for root in toolkit_roots())
    for path in dict.fromkeys(Path(path).resolve() for path in found if path):
        if (program := identify(path)) and program.version >= OLDEST_CUDA:
            yield program


@cache
def identify(path: Path) -> Executable | None:
    try:
        banner = subprocess.run([path, "--version"], capture_output=True, timeout=60, check=True).stdout
    except subprocess.TimeoutExpired:
        raise UnavailableError(f"{path} timed out after a minute. The machine may be busy: try again.") from None
    except (OSError, subprocess.SubprocessError):
        return None
    release = re.search(rb"\bV(\d+)\.(\d+)\.(\d+)", banner)
    return Executable(path, tuple(map(int, release.groups()))) if release else None


def architecture(capability: tuple[int, int]) -> str:
    """As in sm_90a. From Hopper on, a GPU's own instructions, such as wgmma, are there only with the letter."""
    major, minor = capability
    return f"{major}{minor}a" if major >= 9 else f"{major}{minor}"
