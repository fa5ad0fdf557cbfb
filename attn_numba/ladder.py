"""The table of rungs: what each one is, what it needs, and how to run it."""

import inspect
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from attn_numba import own_file
from attn_numba.device import Array, Device
from attn_numba.fitting import ANY_FLOAT, FAST, GENERAL, HOPPER, UP_TO_512, KernelSet
from attn_numba.kernels import decode, fused4x4, unfused, v0_naive, v1_tiled, v2_warp, v7_registers, v8_hopper, wmma
from attn_numba.kernels.backward import lse
from attn_numba.kernels.options import Options
from attn_numba.problem import MAX_LENGTH, Problem, Tensors

_ANY_DIM = range(1, 513)
_V7 = FAST | {"dims": range(8, 129, 8)}
_FEW_ROWS = FAST | {"most_rows": decode.MOST_ROWS, "any_length": True}
_LSE = KernelSet.of_module("the log-sum-exp kernel", "log-sum-exp", "13_backward", lse, **GENERAL)


@dataclass(frozen=True)
class Rung(KernelSet):
    writes_lse: bool = False  # if not, it borrows a kernel that does
    most_rows: int = MAX_LENGTH  # of queries
    any_length: bool = False  # k's and v's length and strides reach its launches only as those arrays' parameters

    def obstacle(self, problem: Problem, device: Device) -> Exception | None:
        if problem.n_q > self.most_rows:
            return ValueError(f"q has {problem.n_q:,} rows, and {self.label} takes {self.most_rows} at most")
        return super().obstacle(problem, device)

    def run(self, device: Device, q: Array, k: Array, v: Array, out: Array, scale: float, causal: bool) -> None:
        """`execute`, with the arguments that a learner's `attention` takes."""
        self.execute(device, Problem.of(q, k, v, scale, causal), Tensors(q, k, v, out))

    def execute(self, device: Device, problem: Problem, tensors: Tensors) -> None:
        """Fill `out`, and `lse` if there is one, whatever the arrays' layouts."""
        borrows = tensors.lse is not None and not self.writes_lse
        if borrows:
            self.check_lse(problem, device)
        self.launch_fitted(device, problem, tensors, reads=("q", "k", "v"), writes=("out",))
        if borrows:
            _LSE.launch_fitted(device, problem, tensors, reads=("q", "k"))

    def lets_cache_grow(self, problem: Problem, tensors: Tensors) -> bool:
        """Whether `execute` would make the same launches for k and v of any other length and aligned strides."""
        dim = self.padded_dim(problem)
        return self.any_length and self.can_use(tensors.k, dim) and self.can_use(tensors.v, dim)

    def check_lse(self, problem: Problem, device: Device) -> None:
        """Raise if this rung would borrow the log-sum-exp kernel, and that cannot run the problem here."""
        if self.writes_lse:
            return
        if obstacle := _LSE.obstacle(problem, device):
            raise type(obstacle)(f"{self.name} writes no lse of its own: {obstacle}")
        if getattr(device, "simulates", False):
            _LSE.check_size(problem)


_numba = Rung.of_module


def _cuda(name: str, title: str, lesson: str) -> Rung:
    return Rung(name, title, lesson, wmma.SOURCES[name], partial(wmma.launch, wmma.SOURCES[name], name))


RUNGS = {
    rung.name: rung
    for rung in (
        _numba("unfused", "three kernels", "01_baseline", unfused, dtypes=ANY_FLOAT, dims=_ANY_DIM, aligned=False),
        _numba("v0", "naive", "02_v0_naive", v0_naive, dtypes=ANY_FLOAT, dims=_ANY_DIM, aligned=False),
        _numba("v1", "tiled", "03_v1_tiled", v1_tiled, dtypes=ANY_FLOAT, dims=UP_TO_512, aligned=False),
        _numba("v2", "warp", "04_v2_warp", v2_warp),
        _cuda("v3", "tensor cores", "05_v3_tensor_cores"),
        _cuda("v4", "multi-warp", "06_v4_multi_warp"),
        _cuda("v5", "large tiles", "07_v5_large_tiles"),
        _cuda("v6", "coalesced", "08_v6_coalesced"),
        _numba("v7", "registers", "09_v7_registers", v7_registers, writes_lse=True, **_V7),
        _numba("v8", "Hopper", "10_v8_hopper", v8_hopper, writes_lse=True, **HOPPER),
    )
}

_FUSED = _numba("fused4x4", "register tiles", "11_profiling", fused4x4, **GENERAL)
_DECODE = _numba("decode", "split keys", "17_split_keys", decode, writes_lse=True, **_FEW_ROWS)

VERSIONS = (
    RUNGS
    | {_FUSED.name: _FUSED, _DECODE.name: _DECODE}
    | {
        name: replace(RUNGS["v8"], name=name, launch=partial(v8_hopper.launch, options=Options(ping_pong=ping_pong)))
        for name, ping_pong in (("v8-cooperative", False), ("v8-ping-pong", True))
    }
)
"""What `version` may name: the rungs, the baseline's fused counterpart, the kernel for a few query rows, and v8 held to
one of its two schedules."""

_FASTEST_FIRST = ("decode", "v8", "v7", "v6", "fused4x4")
_QUICKEST_TO_SIMULATE = ("decode", "v7", "v8", "fused4x4")  # v8's few long-lived blocks are not simulated side by side


def fastest(problem: Problem, device: Device) -> Rung | None:
    """The fastest rung that can run the problem here."""
    candidates = (VERSIONS[name] for name in (_FASTEST_FIRST if device.name == "gpu" else _QUICKEST_TO_SIMULATE))
    return next((rung for rung in candidates if rung.obstacle(problem, device) is None), None)


def choose(version: str, problem: Problem, device: Device, cast: str = "q.astype(np.{})") -> Rung:
    """The rung that `version` names, or an error that says why not and what would work.

    `cast` is how the caller's array library spells a change of type.
    """
    check_version(version)
    rung = (fastest(problem, device) or _nearest(problem)) if version == "auto" else VERSIONS[version]
    if obstacle := rung.obstacle(problem, device):
        rung.refuse(obstacle, problem, cast, fastest(problem, device))
    return rung


def check_version(version: str) -> None:
    if not isinstance(version, str) or (version != "auto" and version not in VERSIONS):
        raise ValueError(f"version is {version!r}: choose 'auto' or one of {', '.join(VERSIONS)}")


def _nearest(problem: Problem) -> Rung:
    """When no rung can run a problem, the one whose refusal says most: the first with its type, features and dim."""
    of_type = [rung for rung in RUNGS.values() if problem.dtype in rung.dtypes] or [RUNGS["v1"]]
    return max(of_type, key=lambda rung: (problem.features.issubset(rung.features), min(rung.dims[-1], problem.dim)))


def from_file(path: Path) -> Rung:
    """Someone's own kernel, in Python or CUDA C++."""
    if own_file.language(path) == ".cu":
        return from_cuda_file(path)
    file = own_file.OwnFile(path)
    function = file.function("attention", "q, k, v, out, scale, causal")
    writes_lse = "lse" in inspect.signature(function).parameters

    def launch(device: Device, problem: Problem, tensors: Tensors) -> None:
        file.call(function, device, problem, *tensors.qkvo, **({"lse": tensors.lse} if writes_lse else {}))

    return Rung(launch=launch, writes_lse=writes_lse, **file.traits)


def from_cuda_file(path: Path) -> Rung:
    """Someone's own kernel, written as the WMMA rungs are."""
    source = path.resolve()
    launch = partial(wmma.launch, source, wmma.exported_name(source))
    return replace(RUNGS["v6"], name=path.name, title="your kernel", lesson="", source=source, launch=launch)
