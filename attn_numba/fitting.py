"""What a rung and a backward pass have in common: which problems they take, and the copies that fit arrays to them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn, Self

from attn_numba import toolchain
from attn_numba.cards import dotted
from attn_numba.device import Array, Device, UnavailableError, address
from attn_numba.kernels.numba_internals import is_contiguous
from attn_numba.kernels.repack import repack
from attn_numba.problem import BackwardTensors, Problem, Tensors
from attn_numba.toolchain.digest import digest

ALIGNMENT = 16  # bytes: the widest load
ANY_FLOAT = ("float16", "float32")
UP_TO_512 = (32, 64, 128, 256, 512)
_ALL_FEATURES = ("causal", "unequal lengths", "grouped heads", "key ranges")  # of `Problem.features`

# Traits that rows of both tables share. The fast kernels read a row 8 elements at a time, so any such dim will do.
GENERAL: dict[str, Any] = {"dtypes": ANY_FLOAT, "dims": UP_TO_512, "features": _ALL_FEATURES, "aligned": False}
FAST: dict[str, Any] = {
    "dtypes": ("bfloat16", "float16"),
    "dims": range(8, 257, 8),
    "features": _ALL_FEATURES,
    "capability": (8, 0),
}
HOPPER: dict[str, Any] = FAST | {"capability": (9, 0), "runs_on_later": False}


@dataclass(frozen=True)
class KernelSet:
    name: str
    title: str
    lesson: str
    source: Path
    launch: Callable[..., None]  # takes the device, the problem and the tensors
    dtypes: tuple[str, ...] = ("float16",)
    dims: Sequence[int] = (32, 64, 128)  # what it is built for; a smaller dim is padded to the next of these
    features: tuple[str, ...] = ("causal", "unequal lengths", "grouped heads")
    aligned: bool = True  # needs contiguous rows, in rising order, that start on ALIGNMENT boundaries
    capability: tuple[int, int] = (7, 5)
    runs_on_later: bool = True  # false if it uses instructions that later GPUs have dropped
    contiguous: bool = False  # needs each whole array to be so

    @classmethod
    def of_module(cls, name: str, title: str, lesson: str, module: ModuleType, **traits: Any) -> Self:
        return cls(name, title, lesson, Path(str(module.__file__)), module.launch, **traits)

    @property
    def label(self) -> str:
        """What a message calls it."""
        return self.name

    @cached_property
    def digest(self) -> str:
        """Of its kernels and their launch. A record keeps it, to tell later whether they are still the same."""
        return digest(self.launch, "attn_numba.kernels", self.source)

    def runs_on(self, capability: tuple[int, int]) -> bool:
        return capability >= self.capability if self.runs_on_later else capability == self.capability

    def obstacle(self, problem: Problem, device: Device) -> Exception | None:
        """Why it cannot run this problem on this device, if it cannot."""
        label = self.label
        if problem.dtype not in self.dtypes:
            return TypeError(f"q, k and v are {problem.dtype}, and {label} takes {' or '.join(self.dtypes)}")
        if problem.dim > self.dims[-1]:
            return ValueError(f"q has dim {problem.dim}, and {label} takes {self.dims[-1]} at most")
        if problem.ranged and "key ranges" not in self.features:
            return ValueError(f"kv_starts and kv_ends need the feature 'key ranges', which {label} does not have")
        if lacking := sorted(problem.features.difference(self.features)):
            return ValueError(f"this problem needs the feature {lacking[0]!r}, which {label} does not list")
        if not self.runs_on(device.capability):
            needed, found = dotted(self.capability), dotted(device.capability)
            return UnavailableError(f"{label} needs a GPU of compute capability {needed}, and this one has {found}")
        if self.source.suffix == ".cu" and not toolchain.can_compile():
            return UnavailableError(f"{label} is CUDA C++, and no compiler for it was found: run `attn doctor`")
        return None

    def refuse(self, obstacle: Exception, problem: Problem, cast: str, other: "KernelSet | None") -> NoReturn:
        """Raise the obstacle, with what would work. `cast` is how the caller's library spells a change of type."""
        advice = [str(obstacle)]
        if problem.dtype not in self.dtypes:
            advice.append(f"Write {cast.format(self.dtypes[-1])}, and the same for k and v")
        if other:
            advice.append(f"version={other.name!r} can run this as it is")
        raise type(obstacle)(". ".join(advice) + ".")

    def padded_dim(self, problem: Problem) -> int:
        return next(dim for dim in self.dims if dim >= problem.dim)

    def check_size(self, problem: Problem) -> None:
        """Raise a `ValueError`, with sizes that would work, if the problem is too big to simulate."""
        from attn_numba.sim.runtime import sizing  # a GPU user does not wait for this import

        sizing.check(self.label, problem, self.padded_dim(problem))

    def launch_fitted(
        self,
        device: Device,
        problem: Problem,
        tensors: Tensors | BackwardTensors,
        *more: Any,
        reads: Sequence[str],
        writes: Sequence[str] = (),
    ) -> None:
        """Launch, by way of copies for those of the named arrays whose layout the kernels cannot use."""
        if getattr(device, "simulates", False):
            self.check_size(problem)
        dim = self.padded_dim(problem)
        given = {name: getattr(tensors, name) for name in (*writes, *reads)}
        copies = {
            name: device.empty((*array.shape[:3], dim), array.dtype)
            for name, array in given.items()
            if not self.can_use(array, dim)
        }
        for name in filter(copies.__contains__, reads):
            repack(device, copies[name], given[name])
        self.launch(device, replace(problem, dim=dim), tensors._replace(**copies), *more)
        for name in filter(copies.__contains__, writes):
            repack(device, given[name], copies[name])

    def can_use(self, array: Array, dim: int) -> bool:
        """Whether the kernels for this dim take the array as it lies."""
        if array.shape[3] != dim:
            return False
        return (not self.aligned or _is_aligned(array)) and (not self.contiguous or is_contiguous(array))


def _is_aligned(array: Array) -> bool:
    outer = [stride for size, stride in zip(array.shape[:3], array.strides[:3], strict=True) if size > 1]
    on_boundaries = all(offset >= 0 and offset % ALIGNMENT == 0 for offset in (address(array), *outer))
    return on_boundaries and array.strides[3] == array.dtype.itemsize
