"""What each trick of v7 and v8 is worth: the rung as it is, against the rung with that one trick taken out."""

import multiprocessing
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

from attn_numba import ladder
from attn_numba.bench.results import Point
from attn_numba.bench.variants import Edit, variant
from attn_numba.gpu import cubins
from attn_numba.kernels import numba_internals, rehearsal


class Trick(NamedTuple):
    version: str
    name: str
    removal: tuple[Edit, ...]

    @property
    def label(self) -> str:
        return f"{self.version} without {self.name}"

    def removed(self) -> ladder.Rung:
        return variant(self.version, self.label, self.removal)


TRICKS: tuple[Trick, ...] = ()


def precompile(tricks: Sequence[Trick], points: Sequence[Point], capability: tuple[int, int]) -> None:
    """Fill the cache on all cores, since each variant takes seconds to compile."""
    jobs = [(trick, dim, capability) for trick in tricks for dim in sorted({point.shape[3] for point in points})]
    workers = min(os.cpu_count() or 1, 16)
    with ProcessPoolExecutor(workers, mp_context=multiprocessing.get_context("spawn")) as pool:
        list(pool.map(_compile, jobs))


def _compile(job: tuple[Trick, int, tuple[int, int]]) -> None:
    trick, dim, capability = job
    for kernel, args in rehearsal.kernels(trick.removed().launch, dim).items():
        cubins.get(kernel, numba_internals.argument_types(kernel, args), capability)
