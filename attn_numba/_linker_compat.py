"""Give numba-cuda the linker of toolchain/nvjitlink.py, whether Numba is imported before this package or after it."""

import sys
from typing import Any

_DRIVER = "numba.cuda.cudadrv.driver"


def _linker(*objects: Any, options: Any) -> Any:
    from attn_numba.toolchain.nvjitlink import FallbackLinker

    return FallbackLinker(*objects, options=options)


def _install() -> None:
    if hasattr(driver := sys.modules.get(_DRIVER), "LinkerOptions"):  # plain Numba's module has none
        vars(driver)["Linker"] = _linker


class _ImportWatcher:
    """Finds no module. It only takes its turn while Numba imports the rest of numba.cuda, after the driver."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> None:
        if name.startswith("numba.cuda."):
            _install()


_install()
sys.meta_path.insert(0, _ImportWatcher())
