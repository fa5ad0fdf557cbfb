"""What a submission can see: with bubblewrap, only Python, this package and the compilers, all read-only."""

import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from attn_numba.toolchain.toolkits import toolkit_roots
from attn_numba.workshop import PACKAGE

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
_OF_AN_INSTALL = ("bin", "lib*", "include", "pyvenv.cfg", "targets", "nvvm", "*-conda-*")
_SOLUTIONS = (PACKAGE / "_workshop", PACKAGE.parent / "solutions")  # in a wheel, and in a checkout
_KEPT_VARIABLES = ("PATH", "LD_LIBRARY_PATH", "CUDA_HOME", "CUDA_PATH", "CUDA_VISIBLE_DEVICES", "CONDA_PREFIX")
_OPTIONS = ("ATTN_COMPILER", "NUMBA_CUDA_DRIVER")
_SET_VARIABLES = {
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "PYTHONIOENCODING": "utf-8:backslashreplace",
    "PYTHONBREAKPOINT": "0",
    "MPLBACKEND": "agg",
    "NUMBA_CUDA_LOW_OCCUPANCY_WARNINGS": "0",
    "OMP_NUM_THREADS": "1",  # idle threads would count against the limits on memory and processor time
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}
_PROBE = "import importlib.util as u; assert all(map(u.find_spec, ['attn_numba', 'numba', 'numpy'])), 'no Numba inside'"


@dataclass(frozen=True)
class Isolation:
    hidden: tuple[Path, ...] = ()  # folders that stay out of sight even if they lie within an install
    gpu: bool = False

    @property
    def name(self) -> str:
        return "process" if why_no_bubblewrap() else "bubblewrap"

    def python(self, code: str, scratch: Path) -> list[str]:
        """A command that runs `code`. Under bubblewrap it can write only in `scratch`."""
        return _python(code) if why_no_bubblewrap() else [*self._bubblewrap(scratch), *_python(code)]

    def environment(self, scratch: Path) -> dict[str, str]:
        """Without the instructor's tokens, and with a compiler cache that no other student shares."""
        kept = {name: os.environ[name] for name in (*_KEPT_VARIABLES, *_OPTIONS) if name in os.environ}
        own = dict.fromkeys(("HOME", "TMPDIR", "ATTN_CACHE_DIR"), str(scratch))
        return kept | own | _SET_VARIABLES | ({} if self.gpu else {"CUDA_VISIBLE_DEVICES": ""})

    def _bubblewrap(self, scratch: Path) -> list[str]:
        needed = _needed()
        visible = {path for path in needed if needed.isdisjoint(path.parents)}
        covers = {
            root / folder.relative_to(root.resolve())
            for folder in (one.resolve() for one in (*_SOLUTIONS, *self.hidden))
            for root in visible
            if folder.is_dir() and root.resolve() in folder.parents
        }
        visible |= {path for path in needed if not covers.isdisjoint(path.parents)}  # such as a course's own venv
        command: list[str | Path] = ["bwrap", "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
        command += ["--as-pid-1", "--proc", "/proc", "--dev", "/dev"]  # nothing inside can signal process 1
        for path in sorted(visible | covers):  # a folder comes before whatever lies in it
            command += ["--tmpfs", path] if path in covers else ["--ro-bind", path, path]
        if self.gpu:
            command += ["--ro-bind-try", "/sys", "/sys"]
            for device in [*Path("/dev").glob("nvidia*"), Path("/dev/dxg")]:
                command += ["--dev-bind-try", device, device]
        command += ["--bind", scratch, scratch, "--chdir", scratch]
        for path in (*sorted(covers), Path("/dev"), Path("/")):  # these are held in memory, so nothing may fill them
            command += ["--remount-ro", path]
        return list(map(str, command))


@cache
def why_no_bubblewrap() -> str | None:
    """It is often installed and yet forbidden, as in most containers, so it has to be tried."""
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed"
    with tempfile.TemporaryDirectory(prefix="attn-grade-") as scratch:
        command = [*Isolation()._bubblewrap(Path(scratch)), *_python(_PROBE)]
        environment = Isolation().environment(Path(scratch))
        try:
            tried = subprocess.run(command, env=environment, capture_output=True, timeout=120)
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"bubblewrap does not start here ({type(error).__name__})"
    last_words = tried.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return f"bubblewrap does not work here ({last_words})" if tried.returncode else None


def _python(code: str) -> list[str]:
    """It must find this very package, installed or not."""
    folders = [str(folder) for folder in _package_folders()]
    paths = f"import site, sys; [site.addsitedir(one) for one in {folders!r} if one not in sys.path]; "
    if str(PACKAGE.parent) not in folders:
        paths += f"sys.path.insert(0, {str(PACKAGE.parent)!r}); "
    return [sys.executable, "-P", "-u", "-c", paths + code]


def _package_folders() -> list[Path]:
    folders = (Path(folder).absolute() for folder in sys.path)
    return [one for one in folders if one.name in ("site-packages", "dist-packages") or (one / "numba").is_dir()]


def _needed() -> set[Path]:
    installs = {Path(sys.prefix), Path(sys.base_prefix), Path(sys.executable).resolve().parents[1], *toolkit_roots()}
    parts = [part for install in installs for name in _OF_AN_INSTALL for part in install.glob(name)]
    libraries = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    paths = {PACKAGE, *_package_folders(), *parts, *map(Path, (*_SYSTEM, *libraries))}
    paths = {path for path in paths if path.is_absolute() and path.exists()}
    return paths | {path.resolve() for path in paths}
