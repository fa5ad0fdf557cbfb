"""Every use of numba-cuda's extension and private APIs, so that there is one file to mend when they move."""

from typing import Any


def register_instruction(function: Any, ptx: Any) -> None:
    """Teach Numba to compile calls of `function` as the inline assembly `ptx`."""
