"""The three things that a .cu file can become."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from attn_numba.system import usable_cores
from attn_numba.toolchain.cache import cached
from attn_numba.toolchain.choice import find_compiler, require_compiler, require_nvcc
from attn_numba.toolchain.nvcc import LIBRARY_SUFFIX, OBJECT_SUFFIX, Nvcc
from attn_numba.toolchain.sources import Unit, gather
from attn_numba.toolchain.toolkits import architecture


def can_compile() -> bool:
    """Whether there is nvcc with a host compiler, or NVRTC."""
    return find_compiler() is not None


def can_build_library() -> bool:
    """Whether there is nvcc with a host compiler: NVRTC cannot link host code."""
    return isinstance(find_compiler(), Nvcc)


def compile_ptx(source: Path, capability: tuple[int, int] = (7, 5)) -> str:
    """PTX with line information. Its `.file` lines give resolved paths, with `\\` and `"` escaped as in C."""
    return ptx_of(gather(source), capability)


def ptx_of(unit: Unit, capability: tuple[int, int]) -> str:
    compiler = require_compiler()
    key = [compiler.identity, unit.copies, architecture(capability), "ptx"]
    entry = cached(key, lambda: compiler.ptx(unit, capability), ".ptx")
    return unit.name_originals_in_ptx(entry.read_text(encoding="utf-8", errors="replace"))


def compile_cubin(source: Path, capability: tuple[int, int]) -> bytes:
    """Machine code for a GPU of this compute capability."""
    return cubin_of(gather(source), capability)


def cubin_of(unit: Unit, capability: tuple[int, int]) -> bytes:
    compiler = require_compiler()
    key = [compiler.identity, unit.copies, architecture(capability), "cubin"]
    return cached(key, lambda: compiler.cubin(unit, capability), ".cubin").read_bytes()


def build_library(sources: Sequence[Path], capability: tuple[int, int]) -> Path:
    """A shared library for ctypes, with the CUDA runtime linked in. Only the sources that changed are compiled."""
    nvcc, units = require_nvcc(), [gather(source) for source in sources]

    def compile_object(unit: Unit) -> Path:
        key = [nvcc.identity, unit.copies, architecture(capability), "object"]
        return cached(key, lambda: nvcc.object_file(unit, capability), OBJECT_SUFFIX)

    def compile_and_link() -> bytes:
        with ThreadPoolExecutor(usable_cores()) as pool:
            return nvcc.link(list(pool.map(compile_object, units)), capability)

    key = [nvcc.identity, [unit.copies for unit in units], architecture(capability), "library"]
    return cached(key, compile_and_link, LIBRARY_SUFFIX)
