"""What gets timed: the rungs, and PyTorch's ways of computing attention."""

import math
import warnings
from typing import Any, Protocol

from attn_numba import api, gpu, ladder
from attn_numba.bench import tricks
from attn_numba.bench.suites import Suite
from attn_numba.bench.workload import Workload, torch

_SDPA_BACK_ENDS = {
    "sdpa-math": "MATH",
    "sdpa-efficient": "EFFICIENT_ATTENTION",
    "sdpa-flash": "FLASH_ATTENTION",
    "sdpa-cudnn": "CUDNN_ATTENTION",
}


class Unsupported(Exception):
    """A contestant cannot run a problem here. The message says why."""


class Contestant(Protocol):
    @property
    def name(self) -> str: ...

    def trial(self, work: Workload) -> tuple[Any, list[gpu.Launch]]:
        """A result to check, and the launches that made it, if they are known."""

    def call(self, work: Workload) -> None:
        """What is timed."""


class Ours:
    def __init__(self, rung: ladder.Rung) -> None:
        self.name, self._rung = rung.name, rung

    def trial(self, work: Workload) -> tuple[Any, list[gpu.Launch]]:
        out = work.nan_filled()
        return out, self._run(work, out)

    def call(self, work: Workload) -> None:
        if self._rung is ladder.VERSIONS.get(self.name):
            api.attention(work.q, work.k, work.v, causal=work.point.causal, version=self.name)
        else:
            self._run(work, None)

    def _run(self, work: Workload, out: Any) -> list[gpu.Launch]:
        library, problem = gpu.foreign.library_of(q=work.q), work.point.problem
        assert library
        with gpu.foreign.working_on(library, work.q, work.k, work.v) as device:
            if obstacle := self._rung.obstacle(problem, device):
                raise Unsupported(str(obstacle))
            arrays = work.q, work.k, work.v, library.empty(work.q, work.point.shape) if out is None else out
            return api.run_recorded(self._rung, device, map(library.view, arrays), problem)


class Peer:
    def __init__(self, name: str) -> None:
        self.name = name

    def trial(self, work: Workload) -> tuple[Any, list[gpu.Launch]]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a back end that declines warns about each of the others as well
            try:
                return self._compute(work), []
            except RuntimeError as error:
                if "No available kernel" not in str(error) and "No viable backend" not in str(error):
                    raise
                raise Unsupported("PyTorch has no such kernel for this problem and GPU") from None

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


def line_up(suite: Suite) -> list[Contestant]:
    """The peers take part only if PyTorch is there."""
    rungs = [ladder.VERSIONS[version] for version in suite.versions]
    if suite.tricks:
        capability = gpu.Gpu().capability
        able = [rung.name for rung in rungs if rung.runs_on(capability)]
        chosen = [trick for trick in tricks.TRICKS if trick.version in able]
        tricks.precompile(chosen, suite.points, capability)
        rungs += [trick.removed() for trick in chosen]
    return [*map(Ours, rungs), *map(Peer, suite.peers if torch() else ())]
