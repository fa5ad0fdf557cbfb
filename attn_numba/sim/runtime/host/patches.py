"""Putting the stand-ins in the place of Numba's own, and taking them out again."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, nullcontext
from functools import partial
from types import FunctionType
from typing import Any

from numba import cuda

from attn_numba.kernels import numba_internals
from attn_numba.sim.runtime.device_array import DeviceArray
from attn_numba.sim.runtime.host import arrays, launches, queries, streams, ufuncs
from attn_numba.sim.runtime.host.unsupported import refuse


def patch(undo: ExitStack) -> None:
    _set(undo, type(cuda.jit(lambda: None)), launches.METHODS)
    _set(undo, type(cuda.gpus), queries.DEVICE_LIST)
    functions = {**arrays.FUNCTIONS, **streams.FUNCTIONS, **queries.FUNCTIONS, "jit": _given_numbas(cuda.jit)}
    for name, stand_in in functions.items():
        if isinstance(function := getattr(cuda, name, None), FunctionType):
            _forward(undo, function, stand_in)
        else:
            _set(undo, cuda, {name: stand_in})
    for owner, stand_ins in numba_internals.host_internals(
        device_array=DeviceArray,
        get_device=lambda driver, devnum=0: queries.select_device(devnum),
        driver_function=lambda name: refuse(f"the CUDA driver, whose {name}() this needs"),
        ensure_context=nullcontext,
        define_kernel=ufuncs.define_kernel,
        compile_core=ufuncs.compile_core,
    ):
        _set(undo, owner, stand_ins)


def _given_numbas(jit: Any) -> Callable[..., Any]:
    numbas = FunctionType(jit.__code__, jit.__globals__, jit.__name__, jit.__defaults__, jit.__closure__)
    numbas.__kwdefaults__ = jit.__kwdefaults__
    return partial(launches.jit, numbas)


def _set(undo: ExitStack, owner: Any, attributes: Mapping[str, Any]) -> None:
    for name, value in attributes.items():
        own = name in vars(owner)
        undo.callback(partial(setattr, owner, name, vars(owner)[name]) if own else partial(delattr, owner, name))
        setattr(owner, name, value)


def _forward(undo: ExitStack, function: FunctionType, stand_in: Callable[..., Any]) -> None:
    """Change the function itself, so that every name for it follows, whether it was imported before or since."""
    undo.callback(setattr, function, "__kwdefaults__", function.__kwdefaults__)
    undo.callback(setattr, function, "__code__", function.__code__)
    function.__kwdefaults__ = {**(function.__kwdefaults__ or {}), "_stand_in": stand_in}
    function.__code__ = _forwarders()[len(function.__code__.co_freevars)].__code__


def _forwarders(wrapped: None = None) -> tuple[Callable[..., Any], ...]:
    """A function's new code must have as many free variables as its old: none, or one in a decorator's wrapper."""

    def forward(*args: Any, _stand_in: Callable[..., Any], **options: Any) -> Any:
        return _stand_in(*args, **options)

    def forward_wrapper(*args: Any, _stand_in: Callable[..., Any], **options: Any) -> Any:
        nonlocal wrapped
        return _stand_in(*args, **options)

    return forward, forward_wrapper
