"""Random inputs on the GPU, and the check of a result too big for the oracle to redo whole."""

import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from importlib.util import find_spec
from typing import Any, TypeVar

import numpy as np
from numba import cuda

from attn_numba import calls, reference
from attn_numba.bench.measure import gradient_samples
from attn_numba.bench.results import Point
from attn_numba.device import address
from attn_numba.gpu import driver

Result = TypeVar("Result")

_SAMPLED_ROWS = 32
_LONG_CACHE = 32_768  # keys. One head of it takes the oracle far longer than all the timing, so only one is sampled
_FIRST_OUTPUTS = 10
_POOL = 4_000_037  # random numbers drawn on the host, then repeated; a prime, so that no two heads are alike


@cache
def torch() -> Any:
    """PyTorch, if it is there and can use the GPU."""
    if find_spec("torch") is None:
        return None
    import torch

    return torch if torch.cuda.is_available() else None


class CannotRun(Exception):
    """An implementation cannot run a problem here. The message says why."""


class Workload:
    """q, k and v as PyTorch tensors, so that the peers get the very same ones, or else as Numba arrays."""

    def __init__(self, point: Point, inputs: Sequence[Any] = ()) -> None:
        if point.dtype == "bfloat16" and not torch():
            raise CannotRun("bfloat16 inputs need PyTorch, since NumPy has no such type")
        self.point, self.problem = point, point.problem
        shapes = self.problem.q_shape, self.problem.kv_shape, self.problem.kv_shape
        gain = point.others.get("gain", 1)
        self.q, self.k, self.v = inputs or map(self._random, shapes, range(3), (gain, gain, 1))
        ranges = (
            {"kv_starts": point.visible_keys.start, "kv_ends": point.visible_keys.stop} if self.problem.ranged else {}
        )
        self.ranges = {name: self._for_each_sequence(value) for name, value in ranges.items()}

    def _for_each_sequence(self, value: int) -> Any:
        host = np.full(self.problem.batch, value, np.int32)
        return torch().from_numpy(host).to(self.q.device) if torch() else cuda.to_device(host)

    def _random(self, shape: tuple[int, ...], seed: int, gain: float = 1) -> Any:
        dtype = self.problem.dtype
        if torch():
            generator = torch().Generator("cuda").manual_seed(seed)
            array = torch().empty(shape, device="cuda", dtype=getattr(torch(), dtype))
            return array.normal_(0, gain, generator=generator)
        array = cuda.device_array(math.prod(shape), dtype)
        pool = cuda.to_device(np.random.default_rng(seed).normal(0, gain, min(_POOL, array.size)).astype(dtype))
        for start in range(0, array.size, pool.size):
            array[start : start + pool.size].copy_to_device(pool[: array.size - start])
        return array.reshape(shape)

    def nan_filled(self, like: Any = None) -> Any:
        """A result, by default like q, in which an element that is never written cannot pass."""
        like = self.q if like is None else like
        if torch():
            return torch().full_like(like, math.nan)
        return cuda.to_device(np.full(like.shape, np.nan, self.point.dtype))

    def fill_with_zeros(self) -> None:
        for array in (self.q, self.k, self.v):
            driver.call("cuMemsetD8", address(array), 0, array.nbytes)

    def with_peak_bytes(self, work: Callable[[], Result]) -> tuple[Result, int]:
        """What `work` returns, and the most memory in use during it, counting the inputs and nothing else before it."""
        inputs = self.q.nbytes + self.k.nbytes + self.v.nbytes
        if torch():
            before = torch().cuda.memory_allocated()
            torch().cuda.reset_peak_memory_stats()
            return work(), inputs + torch().cuda.max_memory_allocated() - before
        with cuda.defer_cleanup():  # Numba keeps no such figure, but with nothing freed the driver's will do
            free, _ = driver.call("cuMemGetInfo")
            return work(), inputs + free - driver.call("cuMemGetInfo")[0]

    def judge(self, out: Any) -> reference.Verdict:
        """All of it has to be finite. The tolerance rule gets the first, middle and last rows of three heads."""
        if not _is_finite(out):
            return reference.Verdict(math.nan, 0.0)
        return self._verdict([(to_host(out[where]), exact, plain) for where, exact, plain in self._answers])

    def _verdict(self, samples: list[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> reference.Verdict:
        return _worst([reference.compare(*sample, self.problem.dtype) for sample in samples])

    def _sampled_heads(self) -> set[tuple[int, int]]:
        batches, heads, _, _ = self.problem.q_shape
        is_long = self.point.is_decoding and self.problem.n_k >= _LONG_CACHE
        return {(batches - 1, heads - 1)} | (set() if is_long else {(0, 0), (batches // 2, heads // 2)})

    @cached_property
    def _answers(self) -> list[tuple[tuple[int, int, slice], np.ndarray, np.ndarray]]:
        """Where each sample lies, with its exact and its plain result. All the kernels share them."""
        problem, visible, answers = self.point.unpadded.problem, self.point.visible_keys, []
        length = problem.n_q
        for batch, head in self._sampled_heads():
            q, kv_head = to_host(self.q[batch, head]), head * problem.kv_heads // problem.heads
            k, v = (to_host(array[batch, kv_head])[visible.start : visible.stop] for array in (self.k, self.v))
            for end in {_SAMPLED_ROWS, length // 2 + 1, length} if length > _SAMPLED_ROWS else {length}:
                rows, keys = slice(max(0, end - _SAMPLED_ROWS), end), problem.key_range(end - 1)
                sample = q[rows], k[: keys.stop], v[: keys.stop], problem.scale, problem.causal
                answers.append(((batch, head, rows), reference.exact(*sample), reference.plain(*sample, problem.dtype)))
        return answers

    def first_outputs(self, out: Any) -> list[float]:
        return to_host(out[0, 0, 0])[:_FIRST_OUTPUTS].tolist() if self.point.dtype == "float32" else []


class EveryHeadWorkload(Workload):
    """A model's heads differ widely, so each is sampled. The samples get one verdict, whose error is the largest."""

    def _sampled_heads(self) -> set[tuple[int, int]]:
        return {(head % self.problem.batch, head) for head in range(self.problem.heads)}

    def _verdict(self, samples: list[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> reference.Verdict:
        out, exact, plain = map(np.concatenate, zip(*samples, strict=True))
        return reference.compare(out, exact, plain, self.problem.dtype)


class BackwardWorkload(Workload):
    """With `grad`, the gradient of the output. What takes time is made when it is first needed, and then shared."""

    def __init__(self, point: Point) -> None:
        super().__init__(point)
        self.grad = self._random(self.problem.q_shape, 3)
        self.peers: dict[str, Callable[[], Any]] = {}  # each one's backward pass, ready to run

    @cached_property
    def forward(self) -> tuple[Any, Any]:
        """The output and the log-sum-exp, which every pass of ours starts from."""
        return calls.forward_pass(self.q, self.k, self.v, self.problem.causal, self.problem.scale, "auto", "auto", True)

    @cached_property
    def _samples(self) -> list[gradient_samples.GradientSample]:
        """Of three heads. Without PyTorch the work falls to the CPU, so there it is one."""

        def fetch(name: str, batch: int, head: int) -> Any:
            array = getattr(self, name)[batch, head]
            return array if torch() else to_host(array)

        batches, heads, _, _ = self.problem.kv_shape
        chosen = {(batches - 1, heads - 1)} | ({(0, 0), (batches // 2, heads // 2)} if torch() else set())
        of_head = partial(gradient_samples.samples, torch() or np, self.problem, fetch=fetch)
        return [one for batch, head in chosen for one in of_head(batch, head)]

    def judge(self, out: Sequence[Any]) -> reference.Verdict:
        """`out` is dq, dk and dv. All of each has to be finite, and the tolerance rule gets the samples."""
        if not all(map(_is_finite, out)):
            return reference.Verdict(math.nan, 0.0)
        return _worst(
            [
                reference.compare(to_host(out[one.gradient][one.where]), one.exact, one.plain, self.problem.dtype)
                for one in self._samples
            ]
        )

    def first_outputs(self, out: Any) -> list[float]:
        return []


def _is_finite(array: Any) -> bool:
    return bool(array.isfinite().all() if hasattr(array, "isfinite") else np.isfinite(to_host(array)).all())


def _worst(verdicts: list[reference.Verdict]) -> reference.Verdict:
    return max(verdicts, key=lambda verdict: verdict.error / verdict.limit)


def repeated(sequence: np.ndarray, batch: int) -> Any:
    """A PyTorch tensor on the GPU, in which each sequence of the batch has memory of its own."""
    return torch().from_numpy(sequence).cuda().repeat(batch, 1, 1, 1)


def to_host(array: Any) -> np.ndarray:
    if isinstance(array, np.ndarray):
        return array
    return array.float().cpu().numpy() if torch() else array.copy_to_host()
