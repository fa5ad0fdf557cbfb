"""`attention()`: from the caller's arrays to a rung and back."""

from typing import Any

import numpy as np

from attn_numba import gpu, ladder
from attn_numba.device import Device
from attn_numba.problem import Problem, four_axes

DEVICES = ("auto", "gpu", "cpu")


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
    _check_device(device)
    library = gpu.foreign.library_of(q=q, k=k, v=v)
    if library is None:
        return _on_host_arrays(q, k, v, causal, scale, version, device)
    if device == "cpu":
        raise ValueError(
            f"device is 'cpu', but q, k and v are {library.name} arrays on the GPU: the simulator takes NumPy arrays"
        )
    return _on_gpu_arrays(library, q, k, v, causal, scale, version)


def choose_device(name: str) -> Device:
    _check_device(name)
    if name == "gpu" or (name == "auto" and gpu.is_available()):
        return gpu.Gpu()
    from attn_numba.sim.device import Simulator  # a GPU user does not wait for this import

    return Simulator()


def _check_device(name: str) -> None:
    if not isinstance(name, str) or name not in DEVICES:
        raise ValueError(f"device is {name!r}: choose 'auto', 'gpu' or 'cpu' (the simulator)")


def _on_host_arrays(
    q: np.ndarray, k: np.ndarray, v: np.ndarray, causal: bool, scale: float | None, version: str, device_name: str
) -> np.ndarray:
    problem = Problem.of(q, k, v, scale, causal)
    device = choose_device(device_name)
    rung = ladder.choose(version, problem, device)

    native = (np.asarray(array, array.dtype.newbyteorder("=")) for array in (q, k, v))
    inputs = [device.to_device(array.reshape(four_axes(array.shape))) for array in native]
    out = device.empty(inputs[0].shape, inputs[0].dtype)
    rung.run(device, inputs[0], inputs[1], inputs[2], out, problem.scale, problem.causal)
    return device.to_host(out).reshape(q.shape)


def _on_gpu_arrays(
    library: "gpu.foreign.Library", q: Any, k: Any, v: Any, causal: bool, scale: float | None, version: str
) -> Any:
    inputs = [library.adopt(name, array) for name, array in (("q", q), ("k", k), ("v", v))]
    problem = Problem.of(inputs[0], inputs[1], inputs[2], scale, causal)
    with gpu.foreign.working_on(library, *inputs) as device:
        rung = ladder.choose(version, problem, device, library.cast)
        q_view, k_view, v_view = map(library.view, inputs)
        out = device.empty(q_view.shape, q_view.dtype)
        views = [view.with_four_axes() for view in (q_view, k_view, v_view, out)]
        rung.run(device, views[0], views[1], views[2], views[3], problem.scale, problem.causal)
    return out.owner
