"""A function's syntax tree, and the objects that its names refer to."""

import ast
import builtins
import dis
import linecache
import threading
import warnings
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

from attn_numba.sim.python.errors import KernelError, RefusedError, UnsupportedError
from attn_numba.sim.report import Line

Definition = ast.FunctionDef | ast.Lambda


@lru_cache(maxsize=4096)
def text_of(node: ast.AST) -> str:
    return ast.unparse(node)


def definition_of(function: FunctionType) -> Definition:
    """Find the function in its file or notebook cell. Line numbers in the tree are the file's own."""
    code = function.__code__
    text = _text(function)
    found = _find(text, code)
    if found is None:  # the cached text may be older than the function
        linecache.checkcache(code.co_filename)
        text = _text(function)
        found = _find(text, code)
    if found is not None:
        return found
    if text:
        why = "its file has changed since it was imported. Import it again, or restart the notebook's kernel"
    else:
        why = "it has no source file. Define it in a file or a notebook cell, not with exec() or at the prompt"
    message = f"The simulator cannot read {function.__name__}(): {why}."
    raise UnsupportedError(message, Line(code.co_filename, code.co_firstlineno))


def look_up(function: FunctionType, name: str) -> Any:
    """What a name that the function does not assign means: a closure's variable, a global or a builtin."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    try:
        if name in cells:
            return cells[name].cell_contents
        return function.__globals__[name] if name in function.__globals__ else vars(builtins)[name]
    except (KeyError, ValueError):
        if name == function.__name__:  # its decorator is compiling it, so the name is not bound yet
            raise recursion(definition_of(function)) from None
        raise RefusedError(f"The name `{name}` is not defined.") from None


def recursion(definition: Definition) -> KernelError:
    """The error for a function that calls itself. Numba needs a path that does not, and a result of a fixed type."""
    name = getattr(definition, "name", "lambda")

    def is_own_call(node: ast.AST) -> bool:
        return isinstance(node, ast.Call) and text_of(node.func) == name

    results = [node.value for node in ast.walk(definition) if isinstance(node, ast.Return)]
    if results and all(result and any(map(is_own_call, ast.walk(result))) for result in results):
        return RefusedError(f"Numba needs a `return` in {name}() that does not call {name}() again, to know its type.")
    if any(isinstance(result, ast.Tuple) and any(map(is_own_call, result.elts)) for result in results):
        return RefusedError(f"{name}() returns a tuple that holds its own result, which can have no fixed type.")
    return UnsupportedError.of(f"recursion, as in {name}()", "Write it as a loop")


def _text(function: FunctionType) -> str:
    # linecache honours encoding declarations and byte order marks, and IPython keeps its cells there.
    return "".join(linecache.getlines(function.__code__.co_filename, function.__globals__))


def _find(text: str, code: CodeType) -> Definition | None:
    """The definition in `text` that compiles to `code`. Running an edited file's text would run another kernel."""
    parsed = _parse(text)
    if parsed is None:
        return None
    definitions, compiled = parsed
    place = (code.co_name, code.co_firstlineno)
    candidates = [node for node in definitions if _place(node) == place]
    same_place = [other for other in compiled if (other.co_name, other.co_firstlineno) == place]
    if len(candidates) != 1 or not any(_same(code, other, candidates[0]) for other in same_place):
        return None
    return candidates[0]


_PARSING = threading.Lock()  # Python 3.11's parser fails if two threads are in it, and the warning filters are shared


@lru_cache(maxsize=64)
def _parse(text: str) -> tuple[list[Definition], list[CodeType]] | None:
    try:
        with _PARSING, warnings.catch_warnings(action="ignore"):  # the import has already given them
            tree = ast.parse(text)
            module = compile(tree, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except (SyntaxError, ValueError):
        return None
    return [node for node in ast.walk(tree) if isinstance(node, Definition)], list(_nested(module))


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


def _place(node: Definition) -> tuple[str, int]:
    if isinstance(node, ast.Lambda):
        return "<lambda>", node.lineno
    return node.name, node.decorator_list[0].lineno if node.decorator_list else node.lineno


def _same(code: CodeType, other: CodeType, node: Definition) -> bool:
    if any(isinstance(inner, ast.Assert) for inner in ast.walk(node)):
        return True  # pytest and `python -O` rewrite assertions, so the bytecode says nothing
    return _fingerprint(code) == _fingerprint(other)


@lru_cache(maxsize=512)
def _fingerprint(code: CodeType) -> tuple[Any, ...]:
    """What an edit would change. Calls compile differently when a cell is run a statement at a time."""
    operations = [
        (step.opname, step.argrepr or step.argval)
        for step in dis.get_instructions(code)
        if step.opname.startswith(("BINARY", "COMPARE", "UNARY", "STORE", "LOAD_FAST", "LOAD_DEREF", "LOAD_SMALL"))
        or (step.opname in ("LOAD_CONST", "LOAD_COMMON_CONSTANT") and isinstance(step.argval, int | float | tuple))
    ]
    return code.co_names, code.co_varnames, operations
