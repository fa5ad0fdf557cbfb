"""One call, forward or backward: from the caller's arrays to the kernels and back. Nothing here knows of autograd."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from math import gcd
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from attn_numba import backward, gpu, ladder
from attn_numba.device import Device
from attn_numba.dtypes import dtype_name, storage_type
from attn_numba.fitting import ALIGNMENT, KernelSet
from attn_numba.gpu.foreign import PYTORCH, Library
from attn_numba.kernels import numba_internals
from attn_numba.problem import KEY_RANGES, MAX_LENGTH, Problem

DEVICES = ("auto", "gpu", "cpu")

_SHAPED_LIKE = {"out": "q", "lse": "q", "dq": "q", "dk": "k", "dv": "v"}
_WITHOUT_SCORES = {"out": 0, "lse": -np.inf, "dq": 0, "dk": 0, "dv": 0}  # what each holds if an axis is empty
_FORWARD_INPUTS = ("q", "k", "v", *KEY_RANGES)
_BACKWARD_INPUTS = ("grad", "q", "k", "v", "out", "lse", "grad_lse", *KEY_RANGES)
_OPTIONAL = ("grad_lse", *KEY_RANGES)
_PLAIN_TYPES = {bool, int, float, str, type(None)}
_MAX_REPLAYS = 1024
_Key: TypeAlias = tuple[Any, ...]  # empty for a call that cannot be repeated
_replays: dict[_Key, gpu.Replay] = {}


def forward_pass(
    q: Any, k: Any, v: Any, causal: bool, scale: float | None, version: Any, device: str, return_lse: bool,
    kv_starts: Any = None, kv_ends: Any = None,
) -> Any:  # fmt: skip
    """`out`, or `(out, lse)`. `version` is a name, or a `Rung` that is in no table."""
    # A kernel may take less time than preparing its launch does, so a call like an earlier one repeats that launch.
    # Its key and its _FirstCall are made from the same two tuples, so that neither can miss an argument.
    inputs = (q, k, v) if kv_starts is None and kv_ends is None else (q, k, v, kv_starts, kv_ends)
    options = causal, scale, version, device, return_lse
    replay, key, addresses = _find_replay(inputs, options)
    cache = None
    if not replay and key:  # perhaps only the KV cache has grown
        for_any_length, cache = _without_cache_layout(key)
        replay = _replays.get(for_any_length)
    if replay:
        out = sys.modules["torch"].empty_like(q) if q.is_contiguous() else q.new_empty(q.shape)  # the first is quicker
        addresses.append(out.data_ptr())
        if return_lse:
            addresses.append((lse := PYTORCH.result("lse", q)).data_ptr())
        replay.repeat(q, addresses, cache)
        return (out, lse) if return_lse else out

    check_flag("return_lse", return_lse)
    outputs = ("out", "lse") if return_lse else ("out",)
    results = _FirstCall(ladder, outputs, *options[:-1]).run(_named(_FORWARD_INPUTS, inputs), key)
    return results if return_lse else results[0]


def backward_pass(
    inputs: tuple[Any, ...], causal: bool, scale: float | None, version: Any, device: str, deterministic: bool
) -> tuple[Any, ...]:
    """`(dq, dk, dv)` from the first six or more of `_BACKWARD_INPUTS`. `version` is a name or a `BackwardPass`."""
    options = causal, scale, version, device, deterministic
    replay, key, addresses = _find_replay(inputs, options)
    if replay:
        empty_like = sys.modules["torch"].empty_like
        dq, dk, dv = empty_like(inputs[1]), empty_like(inputs[2]), empty_like(inputs[3])
        addresses += dq.data_ptr(), dk.data_ptr(), dv.data_ptr()
        replay.repeat(dq, addresses)
        return dq, dk, dv

    check_flag("deterministic", deterministic)
    arrays = _named(_BACKWARD_INPUTS, inputs)
    return _FirstCall(backward, ("dq", "dk", "dv"), *options[:-1], more=(bool(deterministic),)).run(arrays, key)


def is_direct(torch: Any, tensors: tuple[Any, ...]) -> bool:
    """Whether a call on these may go straight to the kernels, as no part of PyTorch has to see it or change it."""
    if torch.compiler.is_dynamo_compiling() or torch._C._is_any_autocast_enabled():
        return False
    plain = torch.Tensor
    for x in tensors:
        if type(x) is not plain or (x.requires_grad and torch.is_grad_enabled()):
            return False
    return not torch._C._len_torch_dispatch_stack() and torch.autograd.forward_ad._current_level < 0


def choose_device(name: str) -> Device:
    _check_device(name)
    if name == "gpu" or (name == "auto" and gpu.is_available() and not numba_internals.is_redirected()):
        return gpu.Gpu()
    from attn_numba.sim.device import Simulator  # a GPU user does not wait for this import

    return Simulator()


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")


def _check_device(name: str) -> None:
    if not isinstance(name, str) or name not in DEVICES:
        raise ValueError(f"device is {name!r}: choose 'auto', 'gpu' or 'cpu' (the simulator)")


def _named(names: tuple[str, ...], inputs: tuple[Any, ...]) -> dict[str, Any]:
    return {name: x for name, x in zip(names, inputs, strict=False) if x is not None or name not in _OPTIONAL}


@dataclass(frozen=True)
class _FirstCall:
    """A call that is not a repeat. Its arrays go by the names that `Tensors` and `BackwardTensors` give them."""

    table: ModuleType  # `ladder` or `backward`
    outputs: tuple[str, ...]
    causal: bool
    scale: float | None
    version: str | KernelSet
    device: str
    more: tuple[Any, ...] = ()  # for `execute`

    def run(self, arrays: dict[str, Any], key: _Key) -> tuple[Any, ...]:
        _check_device(self.device)
        if any(hasattr(array, "simulated_array") and not isinstance(array, np.ndarray) for array in arrays.values()):
            return self._on_simulated_arrays(arrays)
        library = gpu.foreign.library_of(**arrays)
        if library is None:
            return self._on_numpy_arrays(arrays, self.device)
        arrays = {name: library.adopt(name, array) for name, array in arrays.items()}
        if library is PYTORCH and any(array.is_cpu for array in arrays.values()):
            return self._on_cpu_tensors(arrays)
        return self._on_gpu_arrays(library, arrays, key)

    def _problem(self, arrays: dict[str, Any]) -> Problem:
        q = arrays["q"]
        problem = Problem.of(q, arrays["k"], arrays["v"], self.scale, self.causal, *map(arrays.get, KEY_RANGES))
        for name in filter(arrays.__contains__, ("grad", "out", "lse", "grad_lse")):
            shape, dtype = tuple(arrays[name].shape), dtype_name(arrays[name])
            per_row = name.endswith("lse")
            if shape != (needed := tuple(q.shape[:-1] if per_row else q.shape)):
                rule = "one number for each row of q" if per_row else "q's shape"
                raise ValueError(f"{name} has shape {shape}, but it needs {needed}: {rule}")
            if per_row and dtype != "float32":
                raise TypeError(f"{name} is {dtype}: it is always float32, as return_lse=True gives it")
            if not per_row and dtype != problem.dtype:
                raise TypeError(f"{name} is {dtype} but q is {problem.dtype}: they need one type")
        return problem

    def _kernels(self, problem: Problem, device: Device, cast: str) -> Any:
        if not isinstance(self.version, KernelSet):
            return self.table.choose(self.version, problem, device, cast)
        if obstacle := self.version.obstacle(problem, device):
            lacks_feature = not problem.features.issubset(self.version.features)
            self.version.refuse(obstacle, problem, cast, self.table.fastest(problem, device) if lacks_feature else None)
        return self.version

    def _on_gpu_arrays(self, library: Library, arrays: dict[str, Any], key: _Key) -> tuple[Any, ...]:
        if self.device == "cpu":
            raise ValueError(
                f"device is 'cpu', but q, k and v are {library.name} arrays on the GPU: "
                "the simulator takes NumPy arrays, and PyTorch tensors on the CPU"
            )
        problem = self._problem(arrays)
        with gpu.foreign.working_on(library, **arrays) as recorder:
            kernels = self._kernels(problem, recorder, library.cast)
            results = {name: library.result(name, arrays[_SHAPED_LIKE[name]]) for name in self.outputs}
            if not problem.scores:
                for name, result in results.items():
                    library.fill(result, _WITHOUT_SCORES[name])
                return tuple(results.values())
            tensors = recorder.record(library.view, **arrays, **results)
            kernels.execute(recorder, problem, tensors, *self.more)
        is_plain = _PLAIN_TYPES.issuperset(map(type, (self.causal, self.scale, self.version, self.device)))
        if key and is_plain and (replay := gpu.Replay(recorder)).is_complete:
            if self.table is ladder and kernels.lets_cache_grow(problem, tensors):
                for_any_length, cache = _without_cache_layout(key)
                if cache and replay.let_cache_grow(arrays["k"]):
                    key = for_any_length
            if len(_replays) >= _MAX_REPLAYS:
                _replays.clear()
            _replays[key] = replay
        return tuple(results.values())

    def _on_host(
        self, arrays: dict[str, Any], as_numpy: Callable[[Any], np.ndarray], device_name: str, cast: str
    ) -> list[np.ndarray]:
        """Copy to the device and back. The results have the type that they are stored as."""
        problem, device = self._problem(arrays), choose_device(device_name)
        kernels, missing_axes = self._kernels(problem, device, cast), 4 - arrays["q"].ndim
        layouts = {
            name: (tuple(arrays[_SHAPED_LIKE[name]].shape), storage_type(problem.dtype)) for name in self.outputs
        }
        if "lse" in layouts:
            layouts["lse"] = layouts["out"][0][:-1], np.dtype(np.float32)
        if not problem.scores:
            return [np.full(shape, _WITHOUT_SCORES[name], dtype) for name, (shape, dtype) in layouts.items()]
        with ExitStack() as limits:
            if device.name == "cpu":
                from attn_numba.sim.runtime import sizing

                kernels.check_size(problem)
                if "lse" in self.outputs:
                    kernels.check_lse(problem, device)
                limits.enter_context(sizing.sized_up())
            moved = {
                name: device.to_device(as_numpy(array)[() if name in KEY_RANGES else (None,) * missing_axes])
                for name, array in arrays.items()
            }
            for name, (shape, dtype) in layouts.items():
                moved[name] = device.empty((1,) * missing_axes + shape, dtype)
            kernels.execute(device, problem, gpu.tensors_of(**moved), *self.more)
        return [device.to_host(moved[name])[(0,) * missing_axes] for name in self.outputs]

    def _on_numpy_arrays(self, arrays: dict[str, Any], device_name: str) -> tuple[np.ndarray, ...]:
        def stored(array: np.ndarray) -> np.ndarray:
            return np.asarray(array, array.dtype.newbyteorder("=")).view(storage_type(dtype_name(array)))

        results = self._on_host(arrays, stored, device_name, "q.astype(np.{})")
        dtype = arrays["q"].dtype.newbyteorder("=")
        return tuple(x if name == "lse" else x.view(dtype) for name, x in zip(self.outputs, results, strict=True))

    def _on_simulated_arrays(self, arrays: dict[str, Any]) -> tuple[Any, ...]:
        """What `cuda.to_device` gives after `sim.install()`. To such a program, the simulator is the GPU."""
        from attn_numba.sim.runtime.device_array import DeviceArray

        if others := [name for name, array in arrays.items() if not isinstance(array, DeviceArray)]:
            raise TypeError(f"the arrays must come from one library, but {others[0]} is not a Numba device array")
        on_host = {name: array.simulated_array for name, array in arrays.items()}
        return tuple(map(DeviceArray.of, self._on_numpy_arrays(on_host, "cpu")))

    def _on_cpu_tensors(self, tensors: dict[str, Any]) -> tuple[Any, ...]:
        if not all(tensor.is_cpu for tensor in tensors.values()):
            found = ", ".join(f"{name} is on {tensor.device}" for name, tensor in tensors.items())
            raise TypeError(f"the tensors must lie on one device, but {found}")
        if self.device == "gpu":
            raise ValueError("device is 'gpu', but q, k and v are PyTorch tensors on the CPU: pass q.cuda(), and so on")
        results = [PYTORCH.result(name, tensors[_SHAPED_LIKE[name]]) for name in self.outputs]
        for result, array in zip(results, self._on_host(tensors, PYTORCH.as_numpy, "cpu", PYTORCH.cast), strict=True):
            PYTORCH.as_numpy(result)[...] = array
        return tuple(results)


def _find_replay(inputs: tuple[Any, ...], options: tuple[Any, ...]) -> tuple[gpu.Replay | None, _Key, list[int]]:
    """Also its key, which is all that decides the launches, and the addresses. Only PyTorch tensors have a key."""
    try:
        tensor, addresses = sys.modules["torch"].Tensor, []
        parts: list[Any] = [(*options, *map(type, options))]  # True and 1.0 are equal, but not both valid
        for x in inputs:
            if isinstance(x, tensor):
                addresses.append(address := x.data_ptr())
                parts.append((x.shape, x.stride(), x.dtype, x.get_device(), address % ALIGNMENT))
            elif x is None:
                parts.append(None)
            else:
                return None, (), []
        return _replays.get(key := tuple(parts)), key, addresses
    except (KeyError, AttributeError, RuntimeError, TypeError):
        return None, (), []  # no PyTorch; or a sparse tensor or an unhashable option, which is refused further on


def _without_cache_layout(key: _Key) -> tuple[_Key, gpu.CacheLayout | None]:
    """A forward call's key in two parts: what stays the same while a KV cache grows, and what does not.

    The second part is in no key, so nothing vouches for it but the checks here. If it fails them, both are empty.
    """
    try:
        (shape, k_strides, dtype, k_device, k_offset), (v_shape, v_strides, v_dtype, v_device, v_offset) = key[2:4]
        *outer, length, dim = shape
    except (TypeError, ValueError):  # k or v is None, or has too few axes
        return (), None
    if shape != v_shape or not 0 < length <= MAX_LENGTH or k_strides[-1] != 1 or v_strides[-1] != 1:
        return (), None
    if gcd(*k_strides[:-1], *v_strides[:-1]) * dtype.itemsize % ALIGNMENT:
        return (), None
    fixed = key[:2], key[4:], dtype, k_device, k_offset, v_dtype, v_device, v_offset, dim, *outer
    return fixed, (length, k_strides, v_strides)
