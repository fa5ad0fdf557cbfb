"""CUDA 13's linker, in a process that has loaded CUDA 12's, as importing a PyTorch for CUDA 12 does.

NVIDIA's bindings take whichever nvJitLink is loaded already, and the old one cannot read what the new NVVM makes.
So the new one is opened by its path and called through ctypes.
"""

import ctypes
import re
import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

from attn_numba.device import UnavailableError
from attn_numba.toolchain import toolkits

_FILES = (
    ("bin/x86_64/nvJitLink_130_0.dll", "bin/x64/nvJitLink_130_0.dll")
    if sys.platform == "win32"
    else ("lib/libnvJitLink.so.13", "lib64/libnvJitLink.so.13")
)
_INPUT_TYPES = {"cubin": 1, "ptx": 2, "ltoir": 3, "fatbin": 4, "object": 5, "library": 6}  # nvJitLinkInputType
_TOO_OLD = re.compile(r"may need newer version of nvJitLink|Unsupported \.version|ERROR_OUTDATED_LIBRARY")


class FallbackLinker:
    """As much of `cuda.core.Linker` as Numba uses. It is that very linker, unless that proves too old."""

    def __init__(self, *objects: Any, options: Any) -> None:
        self._objects, self._options = objects, options
        self._chosen: Any = None

    def link(self, product: str) -> Any:
        from cuda import core

        try:
            self._chosen = core.Linker(*self._objects, options=self._options)
            return self._chosen.link(product)
        except Exception as error:
            if not _TOO_OLD.search(str(error)):
                raise
        self._chosen = _Cuda13Linker(self._objects, self._options)
        return self._chosen.link(product)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_chosen"), name)


class _Cuda13Linker:
    def __init__(self, objects: Sequence[Any], options: Any) -> None:
        self._library, self._handle = _library(), ctypes.c_void_p()
        flags = options.as_bytes()
        self._call("Create", ctypes.byref(self._handle), len(flags), (ctypes.c_char_p * len(flags))(*flags))
        for one in objects:
            code, kind = bytes(one.code), _INPUT_TYPES[one.code_type]
            self._call("AddData", self._handle, kind, code, ctypes.c_size_t(len(code)), one.name.encode())

    def link(self, product: str) -> Any:
        from cuda.core import ObjectCode

        self._call("Complete", self._handle)
        return getattr(ObjectCode, f"from_{product}")(self._fetch(f"Linked{product.title()}"))

    def get_info_log(self) -> str:
        return self._fetch("InfoLog").rstrip(b"\0").decode(errors="replace")

    def get_error_log(self) -> str:
        return self._fetch("ErrorLog").rstrip(b"\0").decode(errors="replace")

    def close(self) -> None:
        self._library.nvJitLinkDestroy(ctypes.byref(self._handle))

    def _fetch(self, what: str) -> bytes:
        size = ctypes.c_size_t()
        self._call(f"Get{what}Size", self._handle, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value + 1)
        self._call(f"Get{what}", self._handle, buffer)
        return buffer.raw[: size.value]

    def _call(self, name: str, *args: Any) -> None:
        from cuda.bindings.nvjitlink import nvJitLinkError

        if status := getattr(self._library, f"nvJitLink{name}")(*args):
            error = nvJitLinkError(status)
            if self._handle and not name.startswith("Get"):
                error.args = (f"{error}\nnvJitLink error log: {self.get_error_log()}",)
                self.close()
            raise error


@cache
def _library() -> ctypes.CDLL:
    for path in (root / file for root in toolkits.toolkit_roots() for file in _FILES):
        if path.is_file() and toolkits.driver_can_run((13,)):
            return ctypes.CDLL(str(path))
    raise UnavailableError(
        "The CUDA linker in this process (nvJitLink, which PyTorch brings too) is older than Numba's compiler. "
        "Install a newer one and restart Python: python -m pip install --upgrade "
        + ("nvidia-nvjitlink" if toolkits.driver_can_run((13,)) else "nvidia-nvjitlink-cu12")
    )
