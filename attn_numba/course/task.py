"""What a file is asked to do: the function it must define, and the cases it must get right."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from attn_numba.device import Dims


class Launch(NamedTuple):
    """How the checker launches a C++ exercise. A Python file launches its own kernels."""

    grid: Dims
    block: Dims
    shared_bytes: int = 0


@dataclass(frozen=True)
class Case:
    """One call, and the result that it should leave in the argument `out`."""

    title: str
    arguments: dict[str, Any]  # in the order of the call; arrays are NumPy's, and `out` is full of NaN
    exact: np.ndarray  # the answer in float64
    plain: np.ndarray  # the same sums in working precision, whose error sets the tolerance
    launch: Launch | None = None


@dataclass(frozen=True)
class Task:
    """It travels to the process that runs the file by pickle, so `cases` is a module-level function."""

    name: str  # also the function that the file defines
    cases: Callable[[np.random.Generator], Iterable[Case]]  # easiest first: the first to fail is the one reported
    time_limit: float = 15  # seconds for each case
    capability: tuple[int, int] = (0, 0)  # on an older GPU, only the simulator checks it


@dataclass(frozen=True, kw_only=True)
class Exercise(Task):
    lesson: str
    suffix: str
    summary: str

    @property
    def file(self) -> PurePosixPath:
        """The learner's file, relative to the workshop's root."""
        return PurePosixPath("exercises", self.lesson, self.name + self.suffix)

    @property
    def solution(self) -> PurePosixPath:
        return PurePosixPath("solutions", self.lesson, self.name + self.suffix)
