"""`attention()`: from the caller's arrays to a rung and back."""

import sys
from collections.abc import Hashable
from contextlib import ExitStack
from typing import Any

import numpy as np

from attn_numba import gpu, ladder
from attn_numba.device import Device
from attn_numba.dtypes import storage_type
from attn_numba.kernels import numba_internals
from attn_numba.problem import Problem, Tensors, four_axes

DEVICES = ("auto", "gpu", "cpu")

_PLAIN_TYPES = {bool, int, float, str, type(None)}
_MAX_REPLAYS = 1024
_replays: dict[Hashable, gpu.Replay] = {}


def attention(
    q: Any,
    k: Any,
    v: Any,
    causal: bool = False,
    scale: float | None = None,
    version: str = "auto",
    device: str = "auto",
) -> Any:
    """softmax(q @ k.T * scale) @ v, by one of the workshop's kernels.

    Args:
        q: (batch, heads, n_q, dim), (heads, n_q, dim) or (n_q, dim).
        k, v: the same with length n_k. They may have fewer heads, each shared by a group of q's heads.
        causal: query i sees key j only if j <= i + n_k - n_q. A row that sees no key is zero.
        scale: dim ** -0.5 unless given.
        version: a rung's name, such as "v3" or "unfused", or "auto" for the fastest that can run the problem.
        device: "gpu", "cpu" for the simulator, or "auto" for the GPU if there is one.

    Returns:
        An array of q's shape, type and library. NumPy arrays are copied to the device and back. PyTorch, CuPy and
        Numba device arrays are used where they lie, on their library's current stream, and nothing waits.
    """
    # A kernel may take less time than preparing its launch does, so a call like an earlier one repeats that launch.
    # Its key and its Problem are made from the same two tuples, so that neither can miss an argument.
    inputs, options = (q, k, v), (scale, causal)
    key, addresses = _replay_key(inputs, (*options, version, device))
    if replay := _replays.get(key):
        out = sys.modules["torch"].empty_like(q) if q.is_contiguous() else q.new_empty(q.shape)  # the first is quicker
        addresses.append(out.data_ptr())
        replay(q, addresses)
        return out

    _check_device(device)
    if any(hasattr(array, "simulated_array") and not isinstance(array, np.ndarray) for array in inputs):
        return _on_simulated_arrays(inputs, options, version)
    library = gpu.foreign.library_of(q=q, k=k, v=v)
    if library is None:
        return _on_host_arrays(Problem.of(*inputs, *options), q, k, v, version, device)
    q, k, v = inputs = library.adopt("q", q), library.adopt("k", k), library.adopt("v", v)
    if device == "cpu":
        raise ValueError(
            f"device is 'cpu', but q, k and v are {library.name} arrays on the GPU: the simulator takes NumPy arrays"
        )
    problem = Problem.of(*inputs, *options)
    with gpu.foreign.working_on(library, *inputs) as recorder:
        rung = ladder.choose(version, problem, recorder, library.cast)
        out = library.empty(q, tuple(q.shape))
        rung.execute(recorder, problem, recorder.record(library.view, q=q, k=k, v=v, out=out))
    if key and (replay := gpu.Replay(recorder)).is_complete:
        if len(_replays) >= _MAX_REPLAYS:
            _replays.clear()
        _replays[key] = replay
    return out


def choose_device(name: str) -> Device:
    _check_device(name)
    if name == "gpu" or (name == "auto" and gpu.is_available() and not numba_internals.is_redirected()):
        return gpu.Gpu()
    from attn_numba.sim.device import Simulator  # a GPU user does not wait for this import

    return Simulator()


def _check_device(name: str) -> None:
    if not isinstance(name, str) or name not in DEVICES:
        raise ValueError(f"device is {name!r}: choose 'auto', 'gpu' or 'cpu' (the simulator)")


def _on_host_arrays(problem: Problem, q: Any, k: Any, v: Any, version: str, device_name: str) -> np.ndarray:
    device = choose_device(device_name)
    rung = ladder.choose(version, problem, device)

    def stored(array: np.ndarray) -> np.ndarray:
        native = np.asarray(array, array.dtype.newbyteorder("="))
        return native.view(storage_type(problem.dtype)).reshape(four_axes(array.shape))

    with ExitStack() as limits:
        if device.name == "cpu":
            from attn_numba.sim.runtime import sizing

            rung.check_size(problem)
            limits.enter_context(sizing.sized_up())
        inputs = [device.to_device(stored(array)) for array in (q, k, v)]
        out = device.empty(inputs[0].shape, inputs[0].dtype)
        rung.execute(device, problem, Tensors._make([*inputs, out]))
    return device.to_host(out).reshape(q.shape).view(q.dtype.newbyteorder("="))


def _on_simulated_arrays(inputs: tuple[Any, ...], options: tuple[Any, ...], version: str) -> Any:
    """What `cuda.to_device` gives after `sim.install()`. To such a program, the simulator is the GPU."""
    from attn_numba.sim.runtime.device_array import DeviceArray

    if not all(isinstance(array, DeviceArray) for array in inputs):
        raise TypeError("the arrays must come from one library, but only some of q, k and v are Numba device arrays")
    q, k, v = (array.simulated_array for array in inputs)
    return DeviceArray.of(_on_host_arrays(Problem.of(q, k, v, *options), q, k, v, version, "cpu"))


def _replay_key(inputs: tuple[Any, ...], options: tuple[Any, ...]) -> tuple[Hashable, list[int]]:
    """All that decides the launches, and then the addresses. Only a plain call on PyTorch tensors has a key."""
    torch, types = sys.modules.get("torch"), tuple(map(type, options))  # True and 1.0 are equal, but not both valid
    if not (torch and _PLAIN_TYPES.issuperset(types)):
        return None, []
    key, addresses, tensor = [options, types], [], torch.Tensor
    try:
        for x in inputs:
            if type(x) is not tensor:
                return None, []
            addresses.append(address := x.data_ptr())
            needs_gradient = x.requires_grad and torch.is_grad_enabled()
            key += x.shape, x.stride(), x.dtype, x.get_device(), address % ladder.ALIGNMENT, needs_gradient
    except RuntimeError:  # a sparse or nested tensor, which gets a better error further on
        return None, []
    return tuple(key), addresses
