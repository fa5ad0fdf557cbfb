"""The Python front end: from a `@cuda.jit` kernel's syntax tree to a program, with the types that Numba would infer."""

import inspect
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from attn_numba.sim.ir.program import Expression, Program
from attn_numba.sim.python import decorators, signatures, source
from attn_numba.sim.python.code import Code, Survey
from attn_numba.sim.python.errors import KernelError, RefusedError, UnsupportedError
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
    if function is None or decorators.is_for_cpu(kernel):
        raise TypeError(f"kernel must be a function decorated with @cuda.jit, not {kernel!r}")
    with _as_fault(function) as line:
        if decorators.option(kernel, "device"):
            raise RefusedError(
                f"{function.__name__}() is a device function, which cannot be launched. "
                "Call it from a kernel, or remove device=True."
            )
        arguments = _bound(function, decorators.as_launched(kernel, _launch_arguments(function, args, line)))
        programs = _programs.setdefault(kernel, {})
        key = tuple(map(type_of, arguments.values()))
        if key not in programs:
            programs[key] = _lower(kernel, function, arguments)
            bounds = decorators.option(kernel, "launch_bounds")
            programs[key].max_threads = bounds[0] if isinstance(bounds, tuple) else bounds
    return programs[key]


def compile_signatures(dispatcher: Any) -> None:
    """Do what Numba does at a decorator with signatures: freeze the globals, and raise a `Fault` if it is refused.

    What cannot be simulated is left for a launch to report, so that the rest of the file still works.
    """
    function = dispatcher.py_func
    with _as_fault(function):
        for signature in decorators.declared(dispatcher):
            with suppress(UnsupportedError):
                given = list(map(decorators.term_like, signature.args))
                _lower(dispatcher, function, _bound(function, given))


@contextmanager
def _as_fault(function: FunctionType) -> Iterator[Line]:
    line = Line(function.__code__.co_filename, function.__code__.co_firstlineno)
    try:
        with np.errstate(all="ignore"):
            yield line
    except KernelError as error:
        raise Fault(error.kind, error.message, error.line or line) from None


def _launch_arguments(function: FunctionType, args: Sequence[Any], line: Line) -> list[Term]:
    def reader(position: int) -> Expression:
        return lambda group: group.batch.arguments[position]

    parameters = inspect.signature(function, follow_wrapped=False).parameters
    names = [*parameters, *(f"argument {n + 1}" for n in range(len(parameters), len(args)))]
    return [signatures.launch_argument(names[i], arg, reader(i), line) for i, arg in enumerate(args)]


def _bound(function: FunctionType, args: Sequence[Term]) -> dict[str, Term]:
    signature = inspect.signature(function, follow_wrapped=False)
    try:
        given = signature.bind(*args).arguments
    except TypeError as error:
        raise TypeError(
            f"{function.__name__}({', '.join(signature.parameters)}) got {len(args)} arguments: {error}"
        ) from None
    if missing := [name for name in signature.parameters if name not in given]:
        raise TypeError(f"{function.__name__}() was launched without {missing[0]}: a launch must give every argument")
    return {name: Tuple(term) if isinstance(term, tuple) else term for name, term in given.items()}


def _lower(dispatcher: Any, function: FunctionType, arguments: dict[str, Term]) -> Program:
    definition, survey = source.definition_of(function), Survey(changed=True)
    while survey.changed:
        survey.changed = False
        code = Code(Line(function.__code__.co_filename, definition.lineno), survey)
        held = code.copy(Tuple(tuple(arguments.values())))
        frame = Frame(code, dispatcher, function, definition, dict(zip(arguments, held.items, strict=True)))
        if decorators.option(dispatcher, "device"):
            frame.check_alone()
        else:
            frame.lower()
    if code.error:
        raise code.error
    survey.snapshots.keep()
    return code.finish()
