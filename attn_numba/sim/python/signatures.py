"""Passing arguments: to a device function, to a closure, and from the host to a kernel."""

import ast
import enum
import inspect
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from types import FunctionType
from typing import TYPE_CHECKING, Any

import numpy as np

from attn_numba.sim.ir.program import Expression
from attn_numba.sim.python import callees, records, rules
from attn_numba.sim.python.code import Code
from attn_numba.sim.python.decorators import as_declared, is_inlined
from attn_numba.sim.python.errors import RefusedError, UnsupportedError
from attn_numba.sim.python.library import bind
from attn_numba.sim.python.objects import Closure, is_element_type, layout_of, python_function, scalar
from attn_numba.sim.python.terms import NONE, ArrayTerm, Cause, Number, Static, Term, Tuple, amended
from attn_numba.sim.python.typecheck import type_of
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


def bind_function(
    code: Code, callee: Any, function: FunctionType, args: Sequence[Term], keywords: Mapping[str, Term]
) -> dict[str, Term]:
    signature = code.once((function, "signature"), lambda: inspect.signature(function, follow_wrapped=False))
    given = bind(function.__name__, signature, args, keywords)
    if python_function(callee) and not is_inlined(code, callee):
        for term in given.values():
            if isinstance(term, Static) and isinstance(term.value, Closure):
                code.frames[term.value.depth].require_constant_captures(term.value)
    if not is_inlined(code, callee):
        given = {name: _passed(Tuple(term) if isinstance(term, tuple) else term) for name, term in given.items()}
    arguments: dict[str, Term] = {}
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            raise RefusedError(f"Numba cannot compile {function.__name__}(), because of its **{name}.")
        if parameter.kind is parameter.KEYWORD_ONLY:  # Numba compiles some calls of these and not others
            raise UnsupportedError.of(
                f"keyword-only parameters, such as `{name}` of {function.__name__}()", "Remove the * before it"
            )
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
        raise UnsupportedError.of("an inner function with *, ** or computed defaults", "Give it plain parameters")
    names = [parameter.arg for parameter in spec.posonlyargs + spec.args]
    defaults = dict(zip(reversed(names), map(home.value, reversed(spec.defaults)), strict=False))
    kind, empty = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    signature = inspect.Signature([inspect.Parameter(name, kind, default=defaults.get(name, empty)) for name in names])
    return defaults | bind(getattr(node, "name", "lambda"), signature, args, keywords)


def launch_argument(name: str, value: Any, read: Expression, line: Line) -> Term:
    """A term for an argument like `value`, which `read` finds in the running launch."""

    def item(position: int) -> Term:
        return launch_argument(f"{name}[{position}]", value[position], lambda group: read(group)[position], line)

    if value is None:
        return NONE
    if isinstance(value, tuple):
        return Tuple(tuple(map(item, range(len(value)))), type(value) if hasattr(value, "_fields") else tuple)
    if isinstance(value, enum.Enum) and not isinstance(value, enum.IntEnum):
        held = launch_argument(f"{name}.value", value.value, lambda group: read(group).value, line)
        return Tuple((held,), type(value))
    if isinstance(value, np.ndarray | np.void) and is_element_type(value.dtype):
        array = ArrayTerm(value.dtype, value.ndim, layout_of(value), lambda group: CheckedView.like(read(group)))
        if isinstance(value, np.void):
            return records.record(array)
        return replace(array, readonly=not value.flags.writeable, parameter=True)
    if (number := scalar(value)) is not None:
        cause = None
        if narrow := rules.NARROWED.get(number.dtype):
            cause = Cause(line, f"the argument `{name}` is a {number.dtype}", f"Pass np.{narrow}({name}) at the launch")
        members = type(value) if isinstance(value, enum.Enum) else None
        return Number(number.dtype, lambda group: scalar(read(group)), cause=cause, enum=members)
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.hasobject or not value.dtype.isnative:
            raise TypeError(f"{name} has dtype {value.dtype}, which a GPU cannot use: convert it with .astype()")
        raise UnsupportedError.of(f"{value.dtype}, the type of `{name}`", "Pass numbers: .view() gives the same bytes")
    if python_function(value):
        raise UnsupportedError.of(f"a function as a kernel's argument (`{name}`)", "Call it by its own name")
    found = f"{value}, which does not fit in 64 bits" if isinstance(value, int) else f"a {type(value).__name__}"
    raise TypeError(f"{name} is {found}: a simulated kernel takes NumPy arrays, numbers, and tuples of them")
