"""The GPU that a profile is for."""

import datetime
from contextlib import suppress
from importlib import metadata
from typing import Any, NamedTuple

from attn_numba import __version__, gpu


class Card(NamedTuple):
    name: str
    capability: tuple[int, int]
    multiprocessors: int

    @classmethod
    def here(cls) -> "Card":
        device = gpu.Gpu()
        return cls(device.description, device.capability, device.multiprocessors)

    def describe(self, command: str) -> dict[str, Any]:
        versions = {"attn-numba": __version__}
        for package in ("numba", "numba-cuda"):
            with suppress(metadata.PackageNotFoundError):
                versions[package] = metadata.version(package)
        return {
            "gpu": self.name,
            "capability": ".".join(map(str, self.capability)),
            "multiprocessors": self.multiprocessors,
            "versions": versions,
            "date": datetime.date.today().isoformat(),
            "command": command,
        }


H100 = Card("NVIDIA H100", (9, 0), 132)
"""What kernels are compiled for where there is no GPU."""
