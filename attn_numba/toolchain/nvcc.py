"""nvcc, paired with a host compiler that it accepts."""

import os
import platform
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from attn_numba.device import UnavailableError
from attn_numba.toolchain import process
from attn_numba.toolchain.cache import cached
from attn_numba.toolchain.sources import CompileError, Unit
from attn_numba.toolchain.toolkits import Executable, architecture

FLAGS = ("-std=c++17", "-O3", "-lineinfo")
OBJECT_SUFFIX, LIBRARY_SUFFIX = (".obj", ".dll") if sys.platform == "win32" else (".o", ".so")
_POSITION_INDEPENDENT = () if sys.platform == "win32" else ("-Xcompiler", "-fPIC")
_VARIABLES_THAT_NVCC_READS = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CPATH", "CPLUS_INCLUDE_PATH", "INCLUDE")

# glibc declares sinpi and cospi from 2.41 on, and rsqrt from 2.42, in a way that clashes with the declarations of CUDA
# before 13.0 and 13.2. This header comes before glibc's of the same name, and renames its functions out of the way.
_GLIBC_HEADER = Path("include", "bits", "mathcalls.h")
_CLASHING = {(13, 0): ("sinpi", "sinpif", "cospi", "cospif"), (13, 2): ("rsqrt", "rsqrtf")}


class _CannotStart(UnavailableError):
    """nvcc has no use for this host compiler, these flags or this GPU."""


@dataclass(frozen=True)
class Nvcc:
    program: Executable
    host_compiler: Path

    def __str__(self) -> str:
        return f"{self.program} with {self.host_compiler.name}"

    @property
    def version(self) -> tuple[int, ...]:
        return self.program.version

    @property
    def identity(self) -> tuple[object, ...]:
        """All that decides the output, besides the source and the target."""
        host = self.host_compiler.stat()
        settings = [os.environ.get(name) for name in _VARIABLES_THAT_NVCC_READS]
        return self.program, self.host_compiler, host.st_size, host.st_mtime, platform.libc_ver(), FLAGS, settings

    def ptx(self, unit: Unit, capability: tuple[int, int]) -> bytes:
        return self._compile(unit, "-ptx", f"-arch=compute_{architecture(capability)}")

    def cubin(self, unit: Unit, capability: tuple[int, int]) -> bytes:
        return self._compile(unit, "-cubin", _machine_code_for(capability))

    def object_file(self, unit: Unit, capability: tuple[int, int]) -> bytes:
        return self._compile(unit, "-c", _machine_code_for(capability), *_POSITION_INDEPENDENT)

    def link(self, objects: Sequence[Path], capability: tuple[int, int]) -> bytes:
        with process.scratch_folder() as folder:
            names = [f"part_{index}{OBJECT_SUFFIX}" for index in range(len(objects))]
            for path, name in zip(objects, names, strict=True):
                shutil.copyfile(path, folder / name)
            library = f"library{LIBRARY_SUFFIX}"
            nvcc = self._reachable_from(folder)
            runtime = f"-L{nvcc.parent.parent / 'lib'}"  # pip's nvcc looks in lib64, which its wheels do not have
            arguments = ["-shared", _machine_code_for(capability), runtime, *names, "-o", library]
            succeeded, output = process.run([nvcc, "-ccbin", self.host_compiler, *arguments], folder)
            if not succeeded:
                raise CompileError(f"{self} could not link the library:", output)
            return (folder / library).read_bytes()

    def refusal(self) -> str | None:
        """What nvcc says if it cannot work with this host compiler. Only success is remembered."""
        empty = Unit((Path("probe.cu"),), {"probe.cu": "\n"})
        try:
            cached([self.identity, "works"], lambda: self._compile(empty, "-ptx", "-arch=compute_75"), ".ptx")
        except CompileError as error:
            return error.output
        except _CannotStart as error:
            return str(error).partition("\n")[2]
        return None

    def _compile(self, unit: Unit, *options: str) -> bytes:
        with process.scratch_folder() as folder:
            unit.write(folder)
            self._write_glibc_header(folder / _GLIBC_HEADER)
            arguments = ["-ccbin", str(self.host_compiler), "-Iinclude", *FLAGS, *options, unit.main, "-o", "result"]
            succeeded, output = process.run([self._reachable_from(folder), *arguments], folder)
            if not succeeded and re.match(r"nvcc(\.exe)? fatal", output, re.IGNORECASE):
                raise _CannotStart(f"{self} stopped before it read the source. `attn doctor` may say why.\n{output}")
            if not succeeded:
                raise unit.error(str(self.program), output)
            return (folder / "result").read_bytes()

    def _write_glibc_header(self, path: Path) -> None:
        names = [name for mended, names in _CLASHING.items() if self.version < mended for name in names]
        renamed = [f"#define {name}(x) glibc_{name}(x)" for name in names]
        lines = ["#pragma GCC system_header", *renamed, "#include_next <bits/mathcalls.h>"]
        path.parent.mkdir(parents=True)
        path.write_text("\n".join([*lines, *(f"#undef {name}" for name in names), ""]), encoding="ascii")

    def _reachable_from(self, folder: Path) -> Path:
        """A path to nvcc that survives the shell: it builds its own commands from the path it was started by."""
        path = self.program.path
        if sys.platform == "win32" or re.fullmatch(r"[\w/.+-]+", str(path), re.ASCII):
            return path
        (folder / "toolkit").symlink_to(path.parent.parent)
        return Path("toolkit", path.parent.name, path.name)


def host_compilers() -> Iterator[Path]:
    """The C++ compilers to offer nvcc: the user's choice, or else the default and then older ones beside it."""
    if chosen := os.environ.get("NVCC_CCBIN"):
        names = [chosen, str(Path(chosen, "cl" if sys.platform == "win32" else "g++"))]  # a program or its folder
    elif sys.platform == "win32":
        names = ["cl"]
    else:
        names = ["g++", *(f"g++-{version}" for version in range(15, 7, -1)), "clang++"]
    return (Path(path).absolute() for path in map(shutil.which, names) if path)


def _machine_code_for(capability: tuple[int, int]) -> str:
    """No PTX goes in: on the wrong GPU the launch then fails, instead of depending on the driver's compiler."""
    return f"-gencode=arch=compute_{architecture(capability)},code=sm_{architecture(capability)}"
