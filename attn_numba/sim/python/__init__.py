"""The Python front end: from a `@cuda.jit` kernel's syntax tree to a program, with the types that Numba would infer."""

import inspect
from collections.abc import Hashable, Sequence
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from attn_numba.sim.ir.program import Expression, Program
from attn_numba.sim.python import signatures, source
from attn_numba.sim.python.code import Code, Survey
from attn_numba.sim.python.errors import KernelError
from attn_numba.sim.python.objects import python_function
from attn_numba.sim.python.statements import Frame
from attn_numba.sim.python.terms import Term, Tuple
from attn_numba.sim.python.typecheck import type_of
from attn_numba.sim.report import Fault, Line

# Like Numba, compile once for each combination of argument types, and keep the globals' values as they were then.
_programs: WeakKeyDictionary[Any, dict[Hashable, Program]] = WeakKeyDictionary()


def compile_kernel(kernel: Any, args: Sequence[Any]) -> Program:
    """The program for arguments like these. Raises a `Fault` if Numba would refuse it or it cannot be simulated."""
    function = python_function(kernel)
    if function is None:
        raise TypeError(f"kernel must be a function decorated with @cuda.jit, not {kernel!r}")
    line = Line(function.__code__.co_filename, function.__code__.co_firstlineno)
    try:
        arguments = _arguments(kernel, function, args, line)
        programs = _programs.setdefault(kernel, {})
        key = tuple(map(type_of, arguments.values()))
        if key not in programs:
            with np.errstate(all="ignore"):
                programs[key] = _lower(function, arguments, line)
            programs[key].max_threads = _max_threads(kernel)
    except KernelError as error:
        raise Fault(error.kind, error.message, error.line or line) from None
    return programs[key]


def _arguments(kernel: Any, function: FunctionType, args: Sequence[Any], line: Line) -> dict[str, Term]:
    def reader(position: int) -> Expression:
        return lambda group: group.batch.arguments[position]

    signature = inspect.signature(function, follow_wrapped=False)
    names = [*signature.parameters, *(f"argument {n + 1}" for n in range(len(signature.parameters), len(args)))]
    terms = [signatures.launch_argument(names[i], arg, reader(i), line) for i, arg in enumerate(args)]
    try:
        given = signature.bind(*signatures.as_declared(kernel, terms)).arguments
    except TypeError as error:
        raise TypeError(
            f"{function.__name__}({', '.join(signature.parameters)}) got {len(args)} arguments: {error}"
        ) from None
    if missing := [name for name in signature.parameters if name not in given]:
        raise TypeError(f"{function.__name__}() was launched without {missing[0]}: a launch must give every argument")
    return {name: Tuple(term) if isinstance(term, tuple) else term for name, term in given.items()}


def _lower(function: FunctionType, arguments: dict[str, Term], line: Line) -> Program:
    definition, survey = source.definition_of(function), Survey(changed=True)
    while survey.changed:
        survey.changed = False
        code = Code(Line(line.file, definition.lineno), survey)
        held = code.copy(Tuple(tuple(arguments.values())))
        Frame(code, function, definition, dict(zip(arguments, held.items, strict=True))).lower()
    if code.error:
        raise code.error
    return code.finish()


def _max_threads(kernel: Any) -> int | None:
    bounds = getattr(kernel, "targetoptions", {}).get("launch_bounds")
    return bounds[0] if isinstance(bounds, tuple) else bounds
