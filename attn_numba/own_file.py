"""Someone's own Python file of kernels, which gives a rung, a backward pass or both."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import cuda

from attn_numba.device import Array, Device
from attn_numba.fitting import KernelSet
from attn_numba.problem import Problem
from attn_numba.toolchain.python_file import UserFile


def language(path: Path) -> str:
    """The suffix of a file that can hold kernels: ".py" or ".cu"."""
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    if path.suffix.lower() not in (".py", ".cu"):
        raise ValueError(f"{path} is neither a .py nor a .cu file")
    return path.suffix.lower()


class OwnFile(UserFile):
    """It is run now, in this process. It may set DTYPES, DIMS and FEATURES to take more than the checker asks."""

    def __init__(self, path: Path) -> None:
        super().__init__(path.resolve())
        self._given = path

    @property
    def traits(self) -> dict[str, Any]:
        """The fields of a `KernelSet`, but for `launch`."""
        usual: dict[str, Any] = {"DTYPES": KernelSet.dtypes, "DIMS": KernelSet.dims, "FEATURES": ("causal",)}
        dtypes, dims, features = (tuple(getattr(self.module, name, value)) for name, value in usual.items())
        features = tuple(name for name in features if name != "key ranges")  # its functions have no such parameters
        about = {"name": self._given.name, "title": "your kernel", "lesson": "", "source": self._given.resolve()}
        return {**about, "dtypes": dtypes, "dims": sorted(dims), "features": features, "contiguous": True}

    def function(self, name: str, parameters: str) -> Callable[..., Any]:
        function = getattr(self.module, name, None)
        if not callable(function) or hasattr(function, "py_func"):
            raise ValueError(f"{self._given} must define {name}({parameters}), a function that launches kernels")
        return function

    def call(
        self, function: Callable[..., Any], device: Device, problem: Problem, *arrays: Array, **named: Array | None
    ) -> None:
        """With Numba's own arrays, and then the scale and the mask."""
        arrays = tuple(_as_numbas(device, array) for array in arrays)
        named = {name: None if array is None else _as_numbas(device, array) for name, array in named.items()}
        with self.imports():
            function(*arrays, problem.scale, problem.causal, **named)


def _as_numbas(device: Device, array: Array) -> Array:
    if device.name == "gpu":
        return cuda.as_cuda_array(array, sync=False)
    from attn_numba.sim.runtime.device_array import DeviceArray  # a GPU user does not wait for this import

    return DeviceArray.of(array)
