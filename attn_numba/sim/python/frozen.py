"""The globals that each function saw when it was compiled.

Numba compiles a function once for each combination of argument types, and reads its globals, its closure's variables
and the attributes of modules only then. A device function keeps what it saw even when another kernel calls it later.
"""

from collections.abc import Callable, Hashable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np


class Snapshot:
    """What one function has read, for one combination of argument types."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}

    def get(self, key: Hashable, read: Callable[[], Any]) -> Any:
        if key not in self._values:
            self._values[key] = _copied(read())
        return self._values[key]


_compiled: WeakKeyDictionary[Any, dict[Hashable, Snapshot]] = WeakKeyDictionary()


class Snapshots:
    """Those that lowering one kernel has used. New ones last only if it compiles, so a mistake can be put right."""

    def __init__(self) -> None:
        self._used: dict[tuple[Any, Hashable], Snapshot] = {}

    def of(self, dispatcher: Any, types: Hashable) -> Snapshot:
        return self._used.setdefault((dispatcher, types), _compiled.get(dispatcher, {}).get(types) or Snapshot())

    def keep(self) -> None:
        for (dispatcher, types), snapshot in self._used.items():
            _compiled.setdefault(dispatcher, {})[types] = snapshot


def _copied(value: Any) -> Any:
    """A NumPy array's contents are frozen too."""
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_copied, value))
    return value.copy() if isinstance(value, np.ndarray | np.void) else value
