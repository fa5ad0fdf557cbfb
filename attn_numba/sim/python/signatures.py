"""Passing arguments: to a device function, to a closure, and from the host to a kernel."""

import ast
import inspect
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from types import FunctionType
from typing import TYPE_CHECKING, Any

import numpy as np

from attn_numba.sim.ir.program import Expression
from attn_numba.sim.python import callees, rules
from attn_numba.sim.python.casts import cast
from attn_numba.sim.python.code import Code
from attn_numba.sim.python.errors import RefusedError, UnsupportedError
from attn_numba.sim.python.library import bind
from attn_numba.sim.python.objects import python_function, scalar
from attn_numba.sim.python.source import text_of
from attn_numba.sim.python.terms import NONE, ArrayTerm, Cause, Number, Term, Tuple, amended
from attn_numba.sim.python.typecheck import describe, type_of
from attn_numba.sim.python.views import CheckedView
from attn_numba.sim.report import Line

if TYPE_CHECKING:
    from attn_numba.sim.python.expressions import Expressions


def numba_type(term: Term) -> Hashable:
    """Numba compiles a function once for each combination of these."""
    if isinstance(term, Tuple):
        return term.kind, *map(numba_type, term.items)
    if isinstance(term, ArrayTerm):
        return term.dtype, term.ndim, term.layout
    return term.dtype if isinstance(term, Number) and not term.literal else type_of(term)


def is_inlined(code: Code, callee: Any) -> bool:
    """Whether Numba pastes the function into its caller before it infers types."""
    function = python_function(callee)
    decorators = getattr(code.survey.definition(function), "decorator_list", ()) if function else ()
    # Without numba-cuda, `cuda.jit` forgets the option, and only the source has it.
    written = [text_of(keyword) for decorator in decorators for keyword in getattr(decorator, "keywords", ())]
    option = getattr(callee, "targetoptions", {}).get("inline")
    return option in (True, "always") or "inline=True" in written or "inline='always'" in written


def bind_function(
    code: Code, callee: Any, function: FunctionType, args: Sequence[Term], keywords: Mapping[str, Term]
) -> dict[str, Term]:
    signature = code.once((function, "signature"), lambda: inspect.signature(function, follow_wrapped=False))
    given = bind(function.__name__, signature, args, keywords)
    if not is_inlined(code, callee):
        given = {name: _passed(Tuple(term) if isinstance(term, tuple) else term) for name, term in given.items()}
    arguments: dict[str, Term] = {}
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            raise RefusedError(f"Numba cannot compile {function.__name__}(), because of its **{name}.")
        if parameter.kind is parameter.KEYWORD_ONLY:  # Numba compiles some calls of these and not others
            raise UnsupportedError.of(f"keyword-only parameters, such as `{name}` of {function.__name__}()")
        if parameter.kind is parameter.VAR_POSITIONAL:
            rest = given.get(name, ())
            arguments[name] = Tuple(rest) if isinstance(rest, tuple) else rest
        else:
            arguments[name] = given.get(name) or callees.recognised(code, parameter.default, repr(parameter.default))
    return dict(zip(arguments, as_declared(callee, list(arguments.values())), strict=True))


def _passed(term: Any) -> Any:
    if isinstance(term, dict):
        return term
    return amended(amended(term, Number, frozen=False), ArrayTerm, parameter=True)


def bind_closure(
    home: "Expressions", node: ast.FunctionDef | ast.Lambda, args: Sequence[Term], keywords: Mapping[str, Term]
) -> dict[str, Term]:
    spec = node.args
    if spec.vararg or spec.kwarg or spec.kwonlyargs or not all(isinstance(d, ast.Constant) for d in spec.defaults):
        raise UnsupportedError.of("an inner function with *, ** or computed defaults")
    names = [parameter.arg for parameter in spec.posonlyargs + spec.args]
    defaults = dict(zip(reversed(names), map(home.value, reversed(spec.defaults)), strict=False))
    kind, empty = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    signature = inspect.Signature([inspect.Parameter(name, kind, default=defaults.get(name, empty)) for name in names])
    return defaults | bind(getattr(node, "name", "lambda"), signature, args, keywords)


def declared(callee: Any) -> Sequence[Any]:
    """The signatures given to `@cuda.jit`, if any. With no GPU, `sim.intercept` keeps them."""
    if hasattr(callee, "simulated_signatures"):
        return callee.simulated_signatures
    return () if getattr(callee, "_can_compile", True) else callee.nopython_signatures


def _best_signature(callee: Any, args: Sequence[Term]) -> Any:
    def cost(signature: Any) -> int:
        pairs = zip(args, signature.args, strict=True)
        return sum(rules.conversion(a.dtype, np.dtype(t.name)) for a, t in pairs if isinstance(a, Number))

    options = declared(callee)
    fitting = [s for s in options if len(s.args) == len(args) and all(map(_fits, args, s.args))]
    if not fitting:
        given, wanted = ", ".join(map(describe, args)), " or ".join(str(signature.args) for signature in options)
        raise RefusedError(f"{callee.__name__}() is declared to take {wanted}, but it is given {given}.")
    return min(fitting, key=cost)


def _fits(term: Term, wanted: Any) -> bool:
    if isinstance(term, Number):
        return any(dtype.name == wanted.name for dtype in rules.NUMBERS)
    if isinstance(term, ArrayTerm):
        shaped = getattr(wanted, "ndim", None) == term.ndim
        return shaped and wanted.dtype.name == term.dtype.name and wanted.layout in ("A", term.layout)
    return hasattr(wanted, "types") if isinstance(term, Tuple) else wanted.name == "none"


def _as_type(term: Term, wanted: Any) -> Term:
    if isinstance(term, Number) and _fits(term, wanted):
        return replace(cast(term, np.dtype(wanted.name)), literal=False, frozen=False, cause=None)
    if isinstance(term, Tuple) and len(getattr(wanted, "types", ())) == len(term.items):
        return Tuple(tuple(map(_as_type, term.items, wanted.types)), term.kind)
    return replace(term, layout=wanted.layout) if isinstance(term, ArrayTerm) and _fits(term, wanted) else term


def as_declared(callee: Any, args: Sequence[Term]) -> Sequence[Term]:
    return list(map(_as_type, args, _best_signature(callee, args).args)) if declared(callee) else args


def as_declared_result(callee: Any, args: Sequence[Term], result: Term) -> Term:
    wanted = _best_signature(callee, args).return_type if declared(callee) else None
    return result if wanted is None else _as_type(result, wanted)


def launch_argument(name: str, value: Any, read: Expression, line: Line) -> Term:
    """A term for an argument like `value`, which `read` finds in the running launch."""

    def item(position: int) -> Term:
        return launch_argument(f"{name}[{position}]", value[position], lambda group: read(group)[position], line)

    if value is None:
        return NONE
    if isinstance(value, tuple):
        return Tuple(tuple(map(item, range(len(value)))), type(value) if hasattr(value, "_fields") else tuple)
    if isinstance(value, np.ndarray) and value.dtype in rules.NUMBERS:
        layout = "C" if value.flags.c_contiguous else "F" if value.flags.f_contiguous else "A"
        return ArrayTerm(value.dtype, value.ndim, layout, lambda group: CheckedView.like(read(group)), parameter=True)
    if (number := scalar(value)) is not None:
        cause = Cause(line, f"the argument `{name}` is a float64", f"Pass np.float32({name}) at the launch")
        return Number(
            number.dtype, lambda group: scalar(read(group)), cause=cause if number.dtype == rules.F64 else None
        )
    if isinstance(value, np.ndarray | np.generic | complex):
        dtype = np.asarray(value).dtype
        if dtype.hasobject or not dtype.isnative:
            raise TypeError(f"{name} has dtype {dtype}, which a GPU cannot use: convert it with .astype()")
        raise UnsupportedError.of(f"{dtype}, the type of `{name}`")
    found = f"{value}, which does not fit in 64 bits" if isinstance(value, int) else f"a {type(value).__name__}"
    raise TypeError(f"{name} is {found}: a simulated kernel takes NumPy arrays, numbers, and tuples of them")
