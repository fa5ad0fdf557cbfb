"""What gets timed: the rungs, and PyTorch's ways of computing attention."""

import os
import timeit
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol

import numpy as np

from attn_numba import api, gpu, ladder
from attn_numba.bench.measure import peers
from attn_numba.bench.measure.workload import CannotRun, Workload, to_host, torch
from attn_numba.bench.results import CPU_REFERENCE, folded
from attn_numba.bench.suites import RIVALS, Suite
from attn_numba.system import usable_cores

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_REFUSALS = ("No available kernel", "No viable backend", "cuDNN Frontend error")  # the last, if it has no plan


class Implementation(Protocol):
    name: str

    def test_run(self, work: Any) -> tuple[Any, list[gpu.PreparedLaunch]]:
        """A result for the workload to judge, with the launches that made it if they are known."""

    def call(self, work: Any) -> None:
        """What is timed, after a test run on the same workload."""


class Ours:
    def __init__(self, rung: ladder.Rung) -> None:
        self.name, self._rung = rung.name, rung
        self.is_foreign = not rung.lesson  # someone's own file, whose faults are results and not our bugs

    def test_run(self, work: Workload) -> tuple[Any, list[gpu.PreparedLaunch]]:
        out = work.nan_filled()
        return out, self._run(work, out)

    def call(self, work: Workload) -> None:
        if self._rung is ladder.VERSIONS.get(self.name):
            api.attention(work.q, work.k, work.v, work.problem.causal, work.problem.scale, self.name, **work.ranges)
        else:
            self._run(work, None)

    def _run(self, work: Workload, out: Any) -> list[gpu.PreparedLaunch]:
        library = gpu.foreign.library_of(q=work.q)
        assert library
        with gpu.foreign.working_on(library, work.q, work.k, work.v) as device:
            if obstacle := self._rung.obstacle(work.problem, device):
                raise CannotRun(str(obstacle))
            out = library.empty(work.q, work.point.shape) if out is None else out
            tensors = device.record(library.view, q=work.q, k=work.k, v=work.v, **work.ranges, out=out)
            self._rung.execute(device, work.problem, tensors)
            return device.launches or []


@contextmanager
def may_decline() -> Iterator[None]:
    """Around a call of one of PyTorch's back ends."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a back end that declines warns about each of the others as well
        try:
            yield
        except RuntimeError as error:
            if not any(words in str(error) for words in _REFUSALS):
                raise
            raise CannotRun("PyTorch has no such kernel for this problem and GPU") from None


class Peer:
    def __init__(self, name: str, fold: bool = False) -> None:
        self.name, self._back_end, self._fold = folded(name) if fold else name, name, fold

    def test_run(self, work: Workload) -> tuple[Any, list[gpu.PreparedLaunch]]:
        if work.problem.ranged:
            raise CannotRun("PyTorch's attention takes no key ranges")
        with may_decline():
            return self.call(work).reshape(work.point.shape), []

    def call(self, work: Workload) -> Any:
        if work.point.is_decoding:
            return peers.decoding_with_pytorch(self._back_end, work.problem, work.q, work.k, work.v, self._fold)
        return peers.with_pytorch(self._back_end, work.problem, work.q, work.k, work.v)


class Cpu:
    name = CPU_REFERENCE

    def __init__(self) -> None:
        blas = np.show_config("dicts").get("Build Dependencies", {}).get("blas", {}).get("name", "its BLAS")
        limits = [f"{name}={os.environ[name]}" for name in _THREAD_LIMITS if name in os.environ]
        self.description = ", ".join(
            [f"NumPy in float32 with {blas} on {usable_cores()} CPU cores", *limits, "by the wall clock"]
        )

    def test_run(self, work: Workload) -> tuple[Any, list[gpu.PreparedLaunch]]:
        return peers.with_numpy(work.problem, *self._inputs(work)), []

    def call(self, work: Workload) -> None:
        self.test_run(work)

    def times(self, work: Workload, count: int) -> list[float]:
        call = partial(peers.with_numpy, work.problem, *self._inputs(work))
        return [seconds * 1e3 for seconds in timeit.repeat(call, number=1, repeat=count)]

    def _inputs(self, work: Workload) -> list[np.ndarray]:
        return [to_host(array).astype(np.float32) for array in (work.q, work.k, work.v)]


def line_up(suite: Suite, more: Sequence[ladder.Rung] = ()) -> list[Implementation]:
    """The peers take part only if PyTorch is there."""
    rungs = [*(step.load() for step in suite.steps), *(ladder.VERSIONS[version] for version in suite.versions), *more]
    theirs: list[Implementation] = [
        Cpu() if name == CPU_REFERENCE else Peer(name) for name in suite.peers if torch() or name == CPU_REFERENCE
    ]
    if torch() and any(point.is_decoding for point in suite.points):
        theirs += [Peer(name, fold=True) for name in suite.peers if name in RIVALS.values()]
    return [*map(Ours, rungs), *theirs]
