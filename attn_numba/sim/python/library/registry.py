"""The table of functions that a kernel can call without defining them."""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias, TypeVar

from attn_numba.sim.python.code import Code
from attn_numba.sim.python.errors import RefusedError
from attn_numba.sim.python.terms import Term


@dataclass(frozen=True)
class Call:
    """Where a function is being called."""

    code: Code
    name: str  # as messages give it
    subject: str  # the source of the first argument
    target: str | None  # the variable that the result is assigned to
    site: Hashable  # the same for every call that Numba compiles only once
    inline: Callable[..., Term]  # calls a function of the prelude
    used: bool = True  # the call is not a statement by itself


Handler: TypeAlias = Callable[..., Term]
"""Takes a `Call` and then a term for each argument, adds any steps, and returns the result."""

SomeHandler = TypeVar("SomeHandler", bound=Handler)

FUNCTIONS: dict[str, Handler] = {}

_signature = cache(inspect.signature)


def provides(*names: str) -> Callable[[SomeHandler], SomeHandler]:
    def register(handler: SomeHandler) -> SomeHandler:
        FUNCTIONS.update(dict.fromkeys(names, handler))
        return handler

    return register


def invoke(handler: Handler, call: Call, args: Sequence[Term], keywords: Mapping[str, Term]) -> Term:
    bind(call.name, _signature(handler), (call, *args), keywords)
    return handler(call, *args, **keywords)


def bind(name: str, signature: inspect.Signature, args: Sequence[Any], keywords: Mapping[str, Term]) -> dict[str, Any]:
    try:
        return signature.bind(*args, **keywords).arguments
    except TypeError as error:
        raise RefusedError(f"{name}() cannot be called with these arguments: {error}.") from None
