"""Make ordinary Numba host code run on the simulator: `kernel[grid, block](...)`, `cuda.to_device`, `copy_to_host`."""

import inspect
import operator
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial, wraps
from typing import Any

import numpy as np
from numba import config, cuda
from numba.core import sigutils, typing
from numpy.typing import DTypeLike

from attn_numba.device import Dims
from attn_numba.sim.report import Report
from attn_numba.sim.runtime.device_array import DeviceArray
from attn_numba.sim.runtime.host import opt_in
from attn_numba.sim.runtime.simulator import KernelFault, Simulator

_FORALL_THREADS = 128

_lock = threading.RLock()
_patches = ExitStack()  # Numba is patched once, for as long as there is any redirection
_redirections: list[tuple[int, Simulator]] = []  # with the thread that made each
_installed = ExitStack()


def install(*, checks: bool = True, gpu: str = "H100", force: bool = False) -> None:
    """From now on, run Numba's launches on the simulator if this machine has no GPU.

    `force=True` does so even with one. A finding is raised as an exception, and advice is printed once. `checks` and
    `gpu` are those of `sim.launch`.
    """
    with _lock:
        if not all(isinstance(simulator, _Advising) for _, simulator in _redirections):
            return  # whoever opened a block, such as the checker, is waiting for these launches
        _installed.close()
        if force or config.ENABLE_CUDASIM or not cuda.is_available():  # Numba's own simulator claims to be a GPU
            _installed.enter_context(redirected(_Advising(checks, gpu)))


def intercepted(checks: bool = True, gpu: str = "H100") -> AbstractContextManager[Simulator]:
    """Run Numba's launches on the simulator inside a `with` block. The simulator's `reports` has one for each."""
    return redirected(Simulator(checks, gpu))


@contextmanager
def redirected(simulator: Simulator) -> Iterator[Simulator]:
    """Blocks may overlap in any order, in any threads."""
    entry = threading.get_ident(), simulator
    with _lock:
        if not _redirections:
            _patch()
        _redirections.append(entry)
    try:
        yield simulator
    finally:
        with _lock:
            _redirections.remove(entry)
            if not _redirections:
                _patches.close()


def _current() -> Simulator:
    """This thread's innermost. A thread with none gets the latest, since the code in that block may have started it."""
    with _lock:
        own = [entry for entry in _redirections if entry[0] == threading.get_ident()]
        return (own or _redirections)[-1][1] if _redirections else Simulator()


class _Advising(Simulator):
    """Nobody will read its reports, so it keeps none and prints their advice."""

    def __init__(self, checks: bool, gpu: str) -> None:
        super().__init__(checks, gpu)
        self._given: set[str] = set()

    def launch(self, kernel: Any, grid: Dims, block: Dims, *args: Any, shared_bytes: int = 0) -> None:
        try:
            super().launch(kernel, grid, block, *args, shared_bytes=shared_bytes)
        finally:
            reports, self.reports = self.reports, []
        for finding in reports[-1].findings:
            if (text := str(finding)) not in self._given:
                self._given.add(text)
                print(text, file=sys.stderr)


class _Stream:
    """A simulated launch has finished when it returns, so there is never anything to wait for."""

    def synchronize(self) -> None:
        pass

    def auto_synchronize(self) -> AbstractContextManager["_Stream"]:
        return nullcontext(self)


class _Event:
    def __init__(self, timing: bool = True) -> None:
        pass

    def record(self, stream: Any = 0) -> None:
        pass

    wait = record

    def synchronize(self) -> None:
        pass

    def query(self) -> bool:
        return True

    def elapsed_time(self, end: "_Event") -> float:
        raise RuntimeError("The simulator cannot say how long a kernel takes on a GPU: sim.launch() counts its costs")


def _patch() -> None:
    for owner, replacements in ((type(cuda.jit(lambda: None)), _launch_methods()), (cuda, _host_functions())):
        for name, replacement in replacements.items():
            own = name in vars(owner)
            _patches.callback(
                partial(setattr, owner, name, vars(owner)[name]) if own else partial(delattr, owner, name)
            )
            setattr(owner, name, replacement)


def _launch_methods() -> dict[str, Callable[..., Any]]:
    def configure(kernel: Any, griddim: Dims, blockdim: Dims, stream: Any = 0, sharedmem: int = 0) -> Any:
        def launch(*args: Any) -> None:
            if finding := opt_in.refusal(kernel, args, operator.index(sharedmem), _current().capability):
                raise KernelFault(Report([finding]))
            _current().launch(kernel, griddim, blockdim, *map(_on_device, args), shared_bytes=sharedmem)

        return launch

    def subscript(kernel: Any, configuration: Any) -> Any:
        if not isinstance(configuration, tuple) or not 2 <= len(configuration) <= 4:
            raise ValueError(f"A launch needs a grid and a block: {kernel.__name__}[blocks, threads](...)")
        return configure(kernel, *configuration)

    def forall(kernel: Any, ntasks: int, tpb: int = 0, stream: Any = 0, sharedmem: int = 0) -> Any:
        if operator.index(ntasks) < 0:
            raise ValueError(f"forall() needs 0 or more tasks, not {ntasks}")
        threads = tpb or _FORALL_THREADS
        return configure(kernel, -(-ntasks // threads), threads, stream, sharedmem) if ntasks else lambda *args: None

    return {"configure": configure, "__getitem__": subscript, "forall": forall}


def _on_device(arg: Any) -> Any:
    """Numba copies a host array to the device and back, which it can only do for a contiguous one."""
    if isinstance(arg, np.ndarray) and not (arg.flags.forc or 0 in arg.strides):
        raise ValueError("A NumPy array passed to a kernel must be contiguous: use np.ascontiguousarray()")
    return arg


def _host_functions() -> dict[str, Callable[..., Any]]:
    def empty(
        shape: Any, dtype: DTypeLike = np.float64, strides: Any = None, order: str = "C", *_: Any, **__: Any
    ) -> Any:
        if strides is not None:
            raise ValueError("The simulator cannot allocate an array with given strides: slice a larger one")
        sizes = tuple(shape) if np.iterable(shape) else (shape,)
        return _current().empty(sizes[::-1], dtype).T if order == "F" else _current().empty(sizes, dtype)

    def empty_like(ary: Any, *_: Any, **__: Any) -> np.ndarray:
        model = getattr(ary, "simulated_array", ary)
        return empty(model.shape, model.dtype, order="F" if model.flags.fnc else "C")

    def to_device(obj: Any, stream: Any = 0, copy: bool = True, to: DeviceArray | None = None) -> DeviceArray:
        if to is None and isinstance(obj, DeviceArray):
            return obj
        source = obj if isinstance(obj, DeviceArray) else _on_device(np.asarray(obj))
        target = DeviceArray(empty_like(source)) if to is None else to
        if copy:
            target.copy_to_device(source)
        return target

    return {
        "jit": _keeping_signatures(inspect.unwrap(cuda.jit)),
        "to_device": to_device,
        "device_array": lambda *args, **kwargs: DeviceArray(empty(*args, **kwargs)),
        "device_array_like": lambda *args, **kwargs: DeviceArray(empty_like(*args, **kwargs)),
        "is_cuda_array": lambda obj: isinstance(obj, DeviceArray),
        **dict.fromkeys(("pinned_array", "mapped_array", "managed_array"), empty),
        **dict.fromkeys(("pinned_array_like", "mapped_array_like"), empty_like),
        **dict.fromkeys(("stream", "default_stream", "legacy_default_stream", "per_thread_default_stream"), _Stream),
        **dict.fromkeys(("pinned", "defer_cleanup"), lambda *arrays: nullcontext()),
        "synchronize": lambda: None,
        "event": _Event,
        "event_elapsed_time": _Event.elapsed_time,
    }


def _keeping_signatures(jit: Callable[..., Any]) -> Callable[..., Any]:
    """Given a signature, `cuda.jit` compiles at once and needs a GPU. Keep it for the simulator to apply instead."""

    @wraps(jit)
    def lazy_jit(func_or_sig: Any = None, *args: Any, **options: Any) -> Any:
        if func_or_sig is None or inspect.isfunction(func_or_sig):
            return jit(func_or_sig, *args, **options)
        given = func_or_sig if isinstance(func_or_sig, list) else [func_or_sig]
        parsed = [sigutils.normalize_signature(signature) for signature in given]

        def decorate(function: Callable[..., Any]) -> Any:
            kernel = jit(function, *args, **options)
            kernel.simulated_signatures = [typing.signature(result, *arguments) for arguments, result in parsed]
            return kernel

        return decorate

    return lazy_jit
