"""Which compiler to use: the first nvcc that works and that the driver can run, and otherwise NVRTC."""

import os
import sys
from collections.abc import Iterator
from functools import cache

from attn_numba.device import UnavailableError
from attn_numba.toolchain import toolkits
from attn_numba.toolchain.nvcc import Nvcc, host_compilers
from attn_numba.toolchain.nvrtc import Nvrtc, find_nvrtc

NO_COMPILER_ON_MACOS = "NVIDIA makes no CUDA C++ compiler for macOS. Python kernels work; C++ needs Linux or Windows."


@cache
def find_compiler() -> Nvcc | Nvrtc | None:
    """One whose output the driver is too old for comes last: it still makes PTX for the simulator."""
    too_new = None
    for compiler in _working_compilers():
        if toolkits.driver_can_run(compiler.version):
            return compiler
        too_new = too_new or compiler
    return too_new


def require_compiler() -> Nvcc | Nvrtc:
    if compiler := find_compiler():
        return compiler
    if sys.platform == "darwin":
        raise UnavailableError(NO_COMPILER_ON_MACOS)
    raise UnavailableError("No working CUDA C++ compiler was found. `attn doctor` says how to get one.")


def require_nvcc() -> Nvcc:
    compiler = require_compiler()
    if not isinstance(compiler, Nvcc):
        raise UnavailableError(
            "Building a library needs an nvcc that the driver can run, and a host C++ compiler that it accepts. "
            "`attn doctor` says which is missing."
        )
    return compiler


def _working_compilers() -> Iterator[Nvcc | Nvrtc]:
    if os.environ.get("ATTN_COMPILER", "").lower() != "nvrtc":
        for program in toolkits.installed("nvcc"):
            pairs = (Nvcc(program, host) for host in host_compilers())
            if nvcc := next((pair for pair in pairs if pair.refusal() is None), None):
                yield nvcc
    if (nvrtc := find_nvrtc()) and nvrtc.has_crt_headers:
        yield nvrtc
