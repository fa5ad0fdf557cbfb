"""What gets timed: the rungs, and PyTorch's ways of computing attention."""

import math
import os
import timeit
import warnings
from typing import Any, Protocol

import numpy as np

from attn_numba import api, gpu, ladder
from attn_numba.bench.measure.workload import Workload, to_host, torch
from attn_numba.bench.results import CPU_REFERENCE
from attn_numba.bench.studies import ablations
from attn_numba.bench.suites import Suite
from attn_numba.system import usable_cores

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_SDPA_BACK_ENDS = {
    "sdpa-math": "MATH",
    "sdpa-efficient": "EFFICIENT_ATTENTION",
    "sdpa-flash": "FLASH_ATTENTION",
    "sdpa-cudnn": "CUDNN_ATTENTION",
}


class CannotRun(Exception):
    """An implementation cannot run a problem here. The message says why."""


class Implementation(Protocol):
    @property
    def name(self) -> str: ...

    def test_run(self, work: Workload) -> tuple[Any, list[gpu.PreparedLaunch]]:
        """A result to check, and the launches that made it, if they are known."""

    def call(self, work: Workload) -> None:
        """What is timed."""


class Ours:
    def __init__(self, rung: ladder.Rung) -> None:
        self.name, self._rung = rung.name, rung
        self.is_foreign = not rung.lesson  # someone's own file, whose faults are results and not our bugs

    def test_run(self, work: Workload) -> tuple[Any, list[gpu.PreparedLaunch]]:
        out = work.nan_filled()
        return out, self._run(work, out)

    def call(self, work: Workload) -> None:
        if self._rung is ladder.VERSIONS.get(self.name):
            api.attention(work.q, work.k, work.v, causal=work.point.causal, version=self.name)
        else:
            self._run(work, None)

    def _run(self, work: Workload, out: Any) -> list[gpu.PreparedLaunch]:
        library, problem = gpu.foreign.library_of(q=work.q), work.point.problem
        assert library
        with gpu.foreign.working_on(library, work.q, work.k, work.v) as device:
            if obstacle := self._rung.obstacle(problem, device):
                raise CannotRun(str(obstacle))
            arrays = work.q, work.k, work.v, library.empty(work.q, work.point.shape) if out is None else out
            return api.run_recorded(self._rung, device, map(library.view, arrays), problem)


class Peer:
    def __init__(self, name: str) -> None:
        self.name = name

    def test_run(self, work: Workload) -> tuple[Any, list[gpu.PreparedLaunch]]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a back end that declines warns about each of the others as well
            try:
                return self._compute(work), []
            except RuntimeError as error:
                if "No available kernel" not in str(error) and "No viable backend" not in str(error):
                    raise
                raise CannotRun("PyTorch has no such kernel for this problem and GPU") from None

    def call(self, work: Workload) -> None:
        self._compute(work)

    def _compute(self, work: Workload) -> Any:
        q, k, v, causal = work.q, work.k, work.v, work.point.causal
        if self.name == "torch-unfused":
            scores = (q * work.point.problem.scale) @ k.mT
            if causal:
                scores.masked_fill_(scores.new_ones(scores.shape[-2:], dtype=torch().bool).triu(1), -math.inf)
            return scores.softmax(-1) @ v
        from torch.nn.attention import SDPBackend, sdpa_kernel

        with sdpa_kernel(getattr(SDPBackend, _SDPA_BACK_ENDS[self.name])):
            return torch().nn.functional.scaled_dot_product_attention(q, k, v, is_causal=causal)


class Cpu:
    """The formula in NumPy, as a careful programmer would write it. Its products run on the BLAS library's threads."""

    name = CPU_REFERENCE

    def __init__(self) -> None:
        blas = np.show_config("dicts").get("Build Dependencies", {}).get("blas", {}).get("name", "its BLAS")
        limits = [f"{name}={os.environ[name]}" for name in _THREAD_LIMITS if name in os.environ]
        self.description = ", ".join(
            [f"NumPy in float32 with {blas} on {usable_cores()} CPU cores", *limits, "by the wall clock"]
        )

    def test_run(self, work: Workload) -> tuple[Any, list[gpu.PreparedLaunch]]:
        return self._compute(work, *self._inputs(work)), []

    def call(self, work: Workload) -> None:
        self.test_run(work)

    def times(self, work: Workload, count: int) -> list[float]:
        inputs = self._inputs(work)
        return [
            seconds * 1e3 for seconds in timeit.repeat(lambda: self._compute(work, *inputs), number=1, repeat=count)
        ]

    def _inputs(self, work: Workload) -> list[np.ndarray]:
        return [to_host(array).astype(np.float32) for array in (work.q, work.k, work.v)]

    def _compute(self, work: Workload, q: np.ndarray, k: np.ndarray, v: np.ndarray) -> np.ndarray:
        scores = (q * np.float32(work.point.problem.scale)) @ k.mT
        if work.point.causal:
            scores[..., ~np.tri(scores.shape[-1], dtype=bool)] = -np.inf
        scores -= scores.max(axis=-1, keepdims=True)
        weights = np.exp(scores, out=scores)
        return weights @ v / weights.sum(axis=-1, keepdims=True)


def line_up(suite: Suite) -> list[Implementation]:
    """The peers take part only if PyTorch is there."""
    rungs = [ladder.VERSIONS[version] for version in suite.versions]
    if suite.tricks:
        capability = gpu.Gpu().capability
        able = [rung.name for rung in rungs if rung.runs_on(capability)]
        chosen = [ablation for ablation in ablations.ABLATIONS if ablation.version in able]
        ablations.precompile(chosen, suite.points, capability)
        rungs += [ablation.removed() for ablation in chosen]
    peers = [Cpu() if name == CPU_REFERENCE else Peer(name) for name in suite.peers if torch() or name == CPU_REFERENCE]
    return [*map(Ours, rungs), *peers]
