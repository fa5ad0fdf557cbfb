"""The table of rungs: what each one is, what it needs, and how to run it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from types import ModuleType
from typing import Any

from numba import cuda

from attn_numba import toolchain
from attn_numba.cards import dotted
from attn_numba.device import Array, Device, UnavailableError, address
from attn_numba.kernels import fused4x4, unfused, v0_naive, v1_tiled, v2_warp, v7_registers, v8_hopper, wmma
from attn_numba.kernels.options import Options
from attn_numba.kernels.repack import repack
from attn_numba.problem import Problem, Tensors
from attn_numba.toolchain.digest import digest
from attn_numba.toolchain.python_file import UserFile

ALIGNMENT = 16  # bytes: the widest load
_ANY_FLOAT = ("float16", "float32")
_TENSOR_CORE_TYPES = ("bfloat16", "float16")
_ANY_DIM = range(1, 513)
_UP_TO_256 = (32, 64, 128, 256)
_UP_TO_512 = (*_UP_TO_256, 512)
_HOPPER: dict[str, Any] = {"capability": (9, 0), "runs_on_later": False}


@dataclass(frozen=True)
class Rung:
    name: str
    title: str
    lesson: str
    source: Path
    launch: Callable[[Device, Problem, Tensors], None]
    dtypes: tuple[str, ...] = ("float16",)
    dims: Sequence[int] = (32, 64, 128)  # what it is built for; a smaller dim is padded to the next of these
    features: tuple[str, ...] = ("causal", "unequal lengths", "grouped heads")  # of `Problem.features`
    aligned: bool = True  # needs contiguous rows, in rising order, that start on ALIGNMENT boundaries
    capability: tuple[int, int] = (7, 5)
    runs_on_later: bool = True  # false if it uses instructions that later GPUs have dropped

    @cached_property
    def digest(self) -> str:
        """Of its kernels and their launch. A record keeps it, to tell later whether they are still the same."""
        return digest(self.launch, "attn_numba.kernels", self.source)

    def runs_on(self, capability: tuple[int, int]) -> bool:
        return capability >= self.capability if self.runs_on_later else capability == self.capability

    def obstacle(self, problem: Problem, device: Device) -> Exception | None:
        """Why this rung cannot run this problem on this device, if it cannot."""
        if problem.dtype not in self.dtypes:
            return TypeError(f"q, k and v are {problem.dtype}, and {self.name} takes {' or '.join(self.dtypes)}")
        if problem.dim > self.dims[-1]:
            return ValueError(f"q has dim {problem.dim}, and {self.name} takes {self.dims[-1]} at most")
        if lacking := sorted(problem.features.difference(self.features)):
            return ValueError(f"this problem needs the feature {lacking[0]!r}, which {self.name} does not list")
        if not self.runs_on(device.capability):
            needed, found = dotted(self.capability), dotted(device.capability)
            return UnavailableError(f"{self.name} needs a GPU of compute capability {needed}, and this one has {found}")
        if self.source.suffix == ".cu" and not toolchain.can_compile():
            return UnavailableError(f"{self.name} is CUDA C++, and no compiler for it was found: run `attn doctor`")
        return None

    def padded_dim(self, problem: Problem) -> int:
        return next(dim for dim in self.dims if dim >= problem.dim)

    def check_size(self, problem: Problem) -> None:
        """Raise a `ValueError`, with sizes that would work, if the problem is too big to simulate."""
        from attn_numba.sim.runtime import sizing  # a GPU user does not wait for this import

        sizing.check(self.name, problem, self.padded_dim(problem))

    def run(self, device: Device, q: Array, k: Array, v: Array, out: Array, scale: float, causal: bool) -> None:
        """`execute`, with the arguments that a learner's `attention` takes."""
        self.execute(device, Problem.of(q, k, v, scale, causal), Tensors(q, k, v, out))

    def execute(self, device: Device, problem: Problem, tensors: Tensors) -> None:
        """Launch, by way of copies for the arrays whose layout the kernel cannot use."""
        if getattr(device, "simulates", False):
            self.check_size(problem)
        dim = self.padded_dim(problem)

        def usable(array: Array) -> Array:
            if array.shape[3] == dim and (not self.aligned or _is_aligned(array)):
                return array
            return device.empty((*array.shape[:3], dim), array.dtype)

        def filled(array: Array) -> Array:
            target = usable(array)
            return array if target is array else repack(device, target, array)

        fitted = tensors._replace(
            out=usable(tensors.out), q=filled(tensors.q), k=filled(tensors.k), v=filled(tensors.v)
        )
        self.launch(device, replace(problem, dim=dim), fitted)
        if fitted.out is not tensors.out:
            repack(device, tensors.out, fitted.out)


def _is_aligned(array: Array) -> bool:
    outer = [stride for size, stride in zip(array.shape[:3], array.strides[:3], strict=True) if size > 1]
    on_boundaries = all(offset >= 0 and offset % ALIGNMENT == 0 for offset in (address(array), *outer))
    return on_boundaries and array.strides[3] == array.dtype.itemsize


def _numba(name: str, title: str, lesson: str, module: ModuleType, **traits: Any) -> Rung:
    return Rung(name, title, lesson, Path(str(module.__file__)), module.launch, **traits)


def _cuda(name: str, title: str, lesson: str) -> Rung:
    return Rung(name, title, lesson, wmma.SOURCES[name], partial(wmma.launch, wmma.SOURCES[name], name))


RUNGS = {
    rung.name: rung
    for rung in (
        _numba("unfused", "three kernels", "01_baseline", unfused, dtypes=_ANY_FLOAT, dims=_ANY_DIM, aligned=False),
        _numba("v0", "naive", "02_v0_naive", v0_naive, dtypes=_ANY_FLOAT, dims=_ANY_DIM, aligned=False),
        _numba("v1", "tiled", "03_v1_tiled", v1_tiled, dtypes=_ANY_FLOAT, dims=_UP_TO_512, aligned=False),
        _numba("v2", "warp", "04_v2_warp", v2_warp),
        _cuda("v3", "tensor cores", "05_v3_tensor_cores"),
        _cuda("v4", "multi-warp", "06_v4_multi_warp"),
        _cuda("v5", "large tiles", "07_v5_large_tiles"),
        _cuda("v6", "coalesced", "08_v6_coalesced"),
        _numba("v7", "registers", "09_v7_registers", v7_registers, dtypes=_TENSOR_CORE_TYPES, capability=(8, 0)),
        _numba("v8", "Hopper", "10_v8_hopper", v8_hopper, dtypes=_TENSOR_CORE_TYPES, dims=_UP_TO_256, **_HOPPER),
    )
}

_FUSED = _numba(
    "fused4x4", "register tiles", "11_profiling", fused4x4, dtypes=_ANY_FLOAT, dims=_UP_TO_512, aligned=False
)

VERSIONS = (
    RUNGS
    | {_FUSED.name: _FUSED}
    | {
        name: replace(RUNGS["v8"], name=name, launch=partial(v8_hopper.launch, options=Options(ping_pong=ping_pong)))
        for name, ping_pong in (("v8-cooperative", False), ("v8-ping-pong", True))
    }
)
"""What `version` may name: the rungs, the baseline's fused counterpart, and v8 held to one of its two schedules."""

_FASTEST_FIRST = ("v8", "v7", "v6", "fused4x4")
_QUICKEST_TO_SIMULATE = ("v7", "v8", "fused4x4")  # v8's few long-lived blocks cannot be simulated side by side


def fastest(problem: Problem, device: Device) -> Rung | None:
    """The fastest rung that can run the problem here."""
    candidates = (VERSIONS[name] for name in (_FASTEST_FIRST if device.name == "gpu" else _QUICKEST_TO_SIMULATE))
    return next((rung for rung in candidates if rung.obstacle(problem, device) is None), None)


def choose(version: str, problem: Problem, device: Device, cast: str = "q.astype(np.{})") -> Rung:
    """The rung that `version` names, or an error that says why not and what would work.

    `cast` is how the caller's array library spells a change of type.
    """
    if not isinstance(version, str) or (version != "auto" and version not in VERSIONS):
        raise ValueError(f"version is {version!r}: choose 'auto' or one of {', '.join(VERSIONS)}")
    rung = (fastest(problem, device) or _nearest(problem)) if version == "auto" else VERSIONS[version]
    obstacle = rung.obstacle(problem, device)
    if obstacle is None:
        return rung

    advice = [str(obstacle)]
    if problem.dtype not in rung.dtypes:
        advice.append(f"Write {cast.format(rung.dtypes[-1])}, and the same for k and v")
    if other := fastest(problem, device):
        advice.append(f"version={other.name!r} can run this as it is")
    raise type(obstacle)(". ".join(advice) + ".")


def _nearest(problem: Problem) -> Rung:
    """When no rung can run a problem, the one whose refusal says most: the first with its type, features and dim."""
    of_type = [rung for rung in RUNGS.values() if problem.dtype in rung.dtypes] or [RUNGS["v1"]]
    return max(of_type, key=lambda rung: (problem.features.issubset(rung.features), min(rung.dims[-1], problem.dim)))


def from_file(path: Path) -> Rung:
    """Someone's own kernel, in Python or CUDA C++.

    A Python file is run now, in this process. It may set DTYPES, DIMS and FEATURES to take more than the checker asks.
    """
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    if path.suffix.lower() == ".cu":
        return from_cuda_file(path)
    if path.suffix.lower() != ".py":
        raise ValueError(f"{path} is neither a .py nor a .cu file")
    file = UserFile(path.resolve())
    function = getattr(file.module, "attention", None)
    if not callable(function) or hasattr(function, "py_func"):
        raise ValueError(f"{path} must define attention(q, k, v, out, scale, causal), a function that launches kernels")

    def launch(device: Device, problem: Problem, tensors: Tensors) -> None:
        arrays = [_as_numbas(device, array) for array in tensors.qkvo]
        with file.imports():
            function(*arrays, problem.scale, problem.causal)

    usual: dict[str, Any] = {"DTYPES": Rung.dtypes, "DIMS": Rung.dims, "FEATURES": ("causal",)}
    dtypes, dims, features = (tuple(getattr(file.module, name, value)) for name, value in usual.items())
    return Rung(path.name, "your kernel", "", path.resolve(), launch, dtypes, sorted(dims), features)


def _as_numbas(device: Device, array: Array) -> Array:
    if device.name == "gpu":
        return cuda.as_cuda_array(array, sync=False)
    from attn_numba.sim.runtime.device_array import DeviceArray  # a GPU user does not wait for this import

    return DeviceArray.of(array)


def from_cuda_file(path: Path) -> Rung:
    """Someone's own kernel, written as the WMMA rungs are."""
    source = path.resolve()
    launch = partial(wmma.launch, source, wmma.exported_name(source))
    return replace(RUNGS["v6"], name=path.name, title="your kernel", lesson="", source=source, launch=launch)
