"""`attention()`: from the caller's arrays to a rung and back."""

import sys
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from attn_numba import gpu, ladder
from attn_numba.device import Device
from attn_numba.gpu.view import View
from attn_numba.problem import Problem, four_axes, storage_type

DEVICES = ("auto", "gpu", "cpu")

_SIMULATED_SCORES = 2**27  # about a minute of the rung that is quickest to simulate
_SIZE_THAT_WORKS = (
    "Without a GPU, every rung can do (1, 2, 128, 64), and version='v7' does (1, 4, 1024, 64) in seconds."
)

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
    key = _replay_key(q, k, v, causal, scale, version, device)
    if replay := _replays.get(key):
        out = q.new_empty(q.shape)
        replay((q.data_ptr(), k.data_ptr(), v.data_ptr(), out.data_ptr()), gpu.foreign.PYTORCH.stream(q))
        return out

    _check_device(device)
    library = gpu.foreign.library_of(q=q, k=k, v=v)
    if library is None:
        return _on_host_arrays(q, k, v, causal, scale, version, device)
    q, k, v = library.adopt("q", q), library.adopt("k", k), library.adopt("v", v)
    if device == "cpu":
        raise ValueError(
            f"device is 'cpu', but q, k and v are {library.name} arrays on the GPU: the simulator takes NumPy arrays"
        )
    out, launches = _on_gpu_arrays(library, q, k, v, causal, scale, version)
    if key and gpu.Replay.can_repeat(launches):
        if len(_replays) >= _MAX_REPLAYS:
            _replays.clear()
        _replays[key] = gpu.Replay(launches[0], library.ordinal(q))
    return out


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
    if (
        device.name == "cpu"
        and (scores := problem.batch * problem.heads * problem.n_q * problem.n_k) > _SIMULATED_SCORES
    ):
        raise ValueError(
            f"q {q.shape} and k {k.shape} make {scores:,} scores, which is too big to simulate: the limit is "
            f"{_SIMULATED_SCORES:,}. {_SIZE_THAT_WORKS}"
        )

    def stored(array: np.ndarray) -> np.ndarray:
        native = np.asarray(array, array.dtype.newbyteorder("="))
        return native.view(storage_type(problem.dtype)).reshape(four_axes(array.shape))

    inputs = [device.to_device(stored(array)) for array in (q, k, v)]
    out = device.empty(inputs[0].shape, inputs[0].dtype)
    try:
        rung.run(device, inputs[0], inputs[1], inputs[2], out, problem.scale, problem.causal)
    except ValueError as error:
        if device.name == "cpu":  # the simulator's own refusal speaks of blocks and loops
            error.add_note(_SIZE_THAT_WORKS)
        raise
    return device.to_host(out).reshape(q.shape).view(q.dtype.newbyteorder("="))


def _on_gpu_arrays(
    library: gpu.foreign.Library, q: Any, k: Any, v: Any, causal: bool, scale: float | None, version: str
) -> tuple[Any, list[gpu.PreparedLaunch]]:
    problem = Problem.of(q, k, v, scale, causal)
    with gpu.foreign.working_on(library, q, k, v) as device:
        rung = ladder.choose(version, problem, device, library.cast)
        out = library.empty(q, tuple(q.shape))
        return out, run_recorded(rung, device, map(library.view, (q, k, v, out)), problem)


def run_recorded(
    rung: ladder.Rung, device: gpu.Gpu, views: Iterable[View], problem: Problem
) -> list[gpu.PreparedLaunch]:
    """Run a rung on q, k, v and out, and return the launches that it took."""
    q, k, v, out = (view.as_argument(role) for role, view in enumerate(views))
    device.launches = []
    rung.run(device, q, k, v, out, problem.scale, problem.causal)
    return device.launches


def _replay_key(q: Any, k: Any, v: Any, causal: Any, scale: Any, version: Any, device: Any) -> Hashable:
    """All that decides a launch, but for the addresses. None unless this is a plain call on PyTorch tensors."""
    torch = sys.modules.get("torch")
    if not (torch and type(q) is type(k) is type(v) is torch.Tensor):
        return None
    if not (type(causal) is bool and type(version) is type(device) is str and (scale is None or type(scale) is float)):
        return None
    try:
        return (
            (q.shape, q.stride(), q.dtype, q.get_device()),
            (k.shape, k.stride(), k.dtype, k.get_device()),
            (v.shape, v.stride(), v.dtype, v.get_device()),
            (q.data_ptr() | k.data_ptr() | v.data_ptr()) % ladder.ALIGNMENT,
            (q.requires_grad or k.requires_grad or v.requires_grad) and torch.is_grad_enabled(),
            (causal, scale, version, device),
        )
    except RuntimeError:  # a sparse or nested tensor, which gets a better error further on
        return None
