"""What a function's `@cuda.jit(...)` says: its options, and the signatures that it is declared to have."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from attn_numba.sim.ir.program import always
from attn_numba.sim.python import indexing, records, rules
from attn_numba.sim.python.casts import cast
from attn_numba.sim.python.code import Code
from attn_numba.sim.python.errors import RefusedError, UnsupportedError
from attn_numba.sim.python.objects import element_type, python_function
from attn_numba.sim.python.rules import Conversion
from attn_numba.sim.python.source import text_of
from attn_numba.sim.python.terms import NONE, ArrayTerm, Number, Record, Term, Tuple, is_none, items_of
from attn_numba.sim.python.typecheck import describe


def option(dispatcher: Any, name: str) -> Any:
    return getattr(dispatcher, "targetoptions", {}).get(name)


def is_for_cpu(dispatcher: Any) -> bool:
    """Whether it was made by `@njit` or `@jit`."""
    return type(dispatcher).__name__ == "CPUDispatcher"


def is_inlined(code: Code, callee: Any) -> bool:
    """Whether Numba pastes the function into its caller before it infers types."""
    function = python_function(callee)
    decorators = getattr(code.survey.definition(function), "decorator_list", ()) if function else ()
    # Without numba-cuda, `cuda.jit` forgets the option, and only the source has it.
    written = [text_of(keyword) for decorator in decorators for keyword in getattr(decorator, "keywords", ())]
    return option(callee, "inline") in (True, "always") or "inline=True" in written or "inline='always'" in written


def declared(callee: Any) -> Sequence[Any]:
    """The signatures given to `@cuda.jit`, if any. With no GPU, `sim.intercept` keeps them."""
    if hasattr(callee, "simulated_signatures"):
        return callee.simulated_signatures
    return () if getattr(callee, "_can_compile", True) else callee.nopython_signatures


def term_like(numba_type: Any) -> Term:
    """A term of a type that a signature names. It has no value."""
    if hasattr(numba_type, "layout"):
        element = element_type(numba_type.dtype)
        if element is not None:
            layout, readonly = numba_type.layout, not numba_type.mutable
            return ArrayTerm(element, numba_type.ndim, layout, always, readonly=readonly, parameter=True)
    elif (dtype := element_type(numba_type)) is not None:
        return records.record(ArrayTerm(dtype, 0, "C", always)) if dtype.names else Number(dtype, always)
    elif hasattr(numba_type, "types"):
        return Tuple(tuple(map(term_like, numba_type.types)), getattr(numba_type, "instance_class", tuple))
    elif numba_type.name == "none":
        return NONE
    raise UnsupportedError.of(f"the type {numba_type} in a signature", "Declare numbers, arrays and tuples of them")


def _conversion(term: Term, like: Term) -> Conversion:
    match term, like:
        case Number(), Number():
            return rules.conversion(term.dtype, like.dtype)
        case ArrayTerm(), ArrayTerm() if (term.dtype, term.ndim) == (like.dtype, like.ndim):
            contiguous = term.ndim < 2 and term.layout != "A"
            if like.layout == term.layout:
                return Conversion.EXACT
            return Conversion.SAFE if like.layout == "A" or contiguous else Conversion.IMPOSSIBLE
        case Tuple(), Tuple() if len(term.items) == len(like.items):
            if term.kind is like.kind is Record or items_of(term) is not None:
                return max(map(_conversion, term.items, like.items), default=Conversion.EXACT)
    return Conversion.EXACT if is_none(term) and is_none(like) else Conversion.IMPOSSIBLE


def _best_signature(callee: Any, args: Sequence[Term]) -> Any:
    def needed(signature: Any) -> list[Conversion]:
        return list(map(_conversion, args, map(term_like, signature.args)))

    options = declared(callee)
    fitting = [s for s in options if len(s.args) == len(args) and Conversion.IMPOSSIBLE not in needed(s)]
    if not fitting:
        given, wanted = ", ".join(map(describe, args)), " or ".join(str(signature.args) for signature in options)
        raise RefusedError(f"{callee.__name__}() is declared to take {wanted}, but it is given {given}.")
    return min(fitting, key=lambda signature: sum(needed(signature)))


def _as_type(term: Term, like: Term) -> Term:
    if isinstance(term, Number) and isinstance(like, Number):
        return replace(cast(term, like.dtype), literal=False, frozen=False, cause=None, enum=None)
    if isinstance(term, Tuple) and isinstance(like, Tuple):
        return Tuple(tuple(map(_as_type, term.items, like.items)), term.kind)
    if isinstance(term, ArrayTerm) and isinstance(like, ArrayTerm):
        return replace(term, dtype=like.dtype, layout=like.layout, readonly=term.readonly or like.readonly)
    return term


def as_declared(callee: Any, args: Sequence[Term]) -> Sequence[Term]:
    if not declared(callee):
        return args
    if is_for_cpu(callee):
        raise RefusedError(
            f"{callee.__name__}() has a signature for the CPU, so Numba will not compile it for a GPU. "
            "Remove the signature, or use @cuda.jit(device=True)."
        )
    return list(map(_as_type, args, map(term_like, _best_signature(callee, args).args)))


def as_launched(kernel: Any, args: Sequence[Term]) -> Sequence[Term]:
    """A kernel with one signature takes an array's bytes on trust, which is harmless if only the sign differs."""

    def trusted(term: Term, like: Term) -> Term:
        if not (isinstance(term, ArrayTerm) and isinstance(like, ArrayTerm) and term.dtype != like.dtype):
            return term
        same_bits = {term.dtype.kind, like.dtype.kind} == {"i", "u"} and term.dtype.itemsize == like.dtype.itemsize
        return (
            indexing.derive(term, lambda view: replace(view, dtype=like.dtype), dtype=like.dtype) if same_bits else term
        )

    match declared(kernel):
        case [signature] if len(signature.args) == len(args):
            args = list(map(trusted, args, map(term_like, signature.args)))
    return as_declared(kernel, args)


def as_declared_result(callee: Any, args: Sequence[Term], result: Term) -> Term:
    wanted = _best_signature(callee, args).return_type if declared(callee) else None
    if wanted is None:
        return result
    if _conversion(result, like := term_like(wanted)) == Conversion.IMPOSSIBLE:
        raise RefusedError(f"{callee.__name__}() is declared to return {wanted}, but it returns {describe(result)}.")
    return _as_type(result, like)
