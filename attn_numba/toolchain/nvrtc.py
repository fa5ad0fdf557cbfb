"""NVRTC: NVIDIA's compiler as a library. It needs no host compiler, and compiles device code only."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from attn_numba.device import UnavailableError
from attn_numba.toolchain.sources import Unit
from attn_numba.toolchain.toolkits import architecture

FLAGS = ("--std=c++17", "--generate-line-info", "--device-as-default-execution-space")
_PRELUDE = Path(__file__).with_name("nvrtc_prelude.cuh")
_HEADERS_THAT_THE_PRELUDE_REPLACES = [
    header
    for name in ("assert", "float", "limits", "math", "stddef", "stdint", "stdio", "stdlib")
    for header in (f"{name}.h", f"c{name}")
]
_HOST_CODE = re.compile(r"#\s*include\s*<(iostream|vector|string|algorithm|chrono|random)\b|<<<|\bmain\s*\(")
_NO_HOST_CODE = (
    "This machine compiles with NVRTC, which takes device code only. Put `main`, launches and the C++ library's "
    "headers between `#ifndef __CUDACC_RTC__` and `#endif`, or see `attn doctor` for what nvcc lacks."
)


@dataclass(frozen=True)
class Nvrtc:
    version: tuple[int, ...]
    include_dirs: tuple[str, ...]

    def __str__(self) -> str:
        return f"NVRTC {'.'.join(map(str, self.version))}"

    @property
    def identity(self) -> tuple[object, ...]:
        """All that decides the output, besides the source and the target."""
        return self, FLAGS, _PRELUDE.read_bytes()

    @property
    def has_crt_headers(self) -> bool:
        """mma.h needs them, and they come in a wheel of their own."""
        return any(Path(folder, "crt", "mma.h").is_file() for folder in self.include_dirs)

    def ptx(self, unit: Unit, capability: tuple[int, int]) -> bytes:
        return self._compile(unit, f"compute_{architecture(capability)}", "PTX").rstrip(b"\0")

    def cubin(self, unit: Unit, capability: tuple[int, int]) -> bytes:
        return self._compile(unit, f"sm_{architecture(capability)}", "CUBIN")

    def _compile(self, unit: Unit, target: str, product: str) -> bytes:
        from cuda.bindings import nvrtc

        headers = dict.fromkeys(_HEADERS_THAT_THE_PRELUDE_REPLACES, "") | unit.copies
        headers[_PRELUDE.name] = _PRELUDE.read_text(encoding="utf-8")
        options = [*FLAGS, f"--gpu-architecture={target}", f"--pre-include={_PRELUDE.name}"]
        options += [f"--include-path={folder}" for folder in self.include_dirs]
        source = headers.pop(unit.main).encode()
        texts, names = [text.encode() for text in headers.values()], [name.encode() for name in headers]
        program = _checked(nvrtc.nvrtcCreateProgram(source, unit.main.encode(), len(names), texts, names))[0]
        try:
            (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
            if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
                log = _fetch(nvrtc, program, "ProgramLog").rstrip(b"\0").decode(errors="replace")
                if status != nvrtc.nvrtcResult.NVRTC_ERROR_COMPILATION:
                    raise UnavailableError(f"{self} failed with {status.name}. `attn doctor` may say why.\n{log}")
                has_host_code = any(map(_HOST_CODE.search, unit.copies.values()))
                raise unit.error(str(self), f"{log}\n{_NO_HOST_CODE}" if has_host_code else log)
            return _fetch(nvrtc, program, product)
        finally:
            _checked(nvrtc.nvrtcDestroyProgram(program))


def find_nvrtc() -> Nvrtc | None:
    try:
        from cuda import pathfinder
        from cuda.bindings import nvrtc

        version = _checked(nvrtc.nvrtcVersion())
        folders = [pathfinder.find_nvidia_header_directory(name) for name in ("cudart", "nvcc", "cccl")]
    except (ImportError, OSError, RuntimeError):
        return None
    return Nvrtc(tuple(version), tuple(dict.fromkeys(filter(None, folders))))


def _fetch(nvrtc: Any, program: Any, what: str) -> bytes:
    (size,) = _checked(getattr(nvrtc, f"nvrtcGet{what}Size")(program))
    buffer = bytearray(size)
    _checked(getattr(nvrtc, f"nvrtcGet{what}")(program, buffer))
    return bytes(buffer)


def _checked(returned: tuple[Any, ...]) -> list[Any]:
    status, *values = returned
    if status != 0:
        raise UnavailableError(f"NVRTC failed with {status.name}")
    return values
