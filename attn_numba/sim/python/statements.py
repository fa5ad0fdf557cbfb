"""Lowering statements. Every call of a device function is lowered in place, in a frame of its own."""

import ast
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import FunctionType
from typing import Any

from attn_numba.sim.ir.program import Label
from attn_numba.sim.python import decorators, loops, prelude, signatures, source
from attn_numba.sim.python.assignments import Assignments
from attn_numba.sim.python.code import Code, Join, Unsure, Variables
from attn_numba.sim.python.errors import KernelError, RefusedError, UnsupportedError
from attn_numba.sim.python.expressions import Expressions
from attn_numba.sim.python.liveness import Liveness, Names, assigned, read
from attn_numba.sim.python.objects import Closure, python_function
from attn_numba.sim.python.source import text_of
from attn_numba.sim.python.terms import (
    NONE,
    ArrayTerm,
    Number,
    Static,
    Term,
    Tuple,
    amended,
    is_none,
    known,
    leaves,
)
from attn_numba.sim.python.typecheck import describe

_RESULT = "the result"
_DEEPEST = 40  # calls within calls
_INSTEAD: dict[type, str] = {
    ast.Match: "Use `if` and `elif`",
    ast.Nonlocal: "Return the new value, and assign it outside",
}
_LIBRARIES = (prelude.__name__, "numba.cuda.random")


@dataclass(frozen=True)
class _Loop:
    head: Join
    bottom: Label  # the one backward jump
    after: Join


@lru_cache(maxsize=512)
def _analysed(definition: source.Definition) -> tuple[list[ast.stmt], Liveness, Names]:
    body = definition.body
    if isinstance(body, ast.expr):
        body = [ast.copy_location(ast.Return(body), body)]
    outer = {name for node in ast.walk(definition) if isinstance(node, ast.Global) for name in node.names}
    return body, Liveness(body), assigned(*body) - outer


class Frame(Assignments):
    """One call of a function."""

    def __init__(
        self,
        code: Code,
        callee: Any,
        function: FunctionType,
        definition: source.Definition,
        arguments: Mapping[str, Term],
        call: Hashable = None,
        enclosing: Expressions | None = None,
    ) -> None:
        self.code, self.function, self.enclosing = code, function, enclosing
        self._body, self._liveness, names = _analysed(definition)
        self.variables, self.local_names = dict(arguments), names | frozenset(arguments)
        types = tuple(map(signatures.numba_type, arguments.values()))
        self.specialisation = (function, definition, *types)
        self.introduced = dict(arguments)
        self._dispatcher, self._definition = callee, definition
        if code.frames and (not python_function(callee) or decorators.is_inlined(code, callee)):
            caller = code.frames[-1]  # it is compiled as a part of that
            self.snapshot, self.debug = caller.snapshot, caller.debug
        else:
            self.snapshot, self.debug = code.survey.snapshots.of(callee, types), decorators.option(callee, "debug")
        self.path = code.survey.paths.setdefault((call, self.specialisation), len(code.survey.paths))
        self._result: Join | None = None
        self.pinned = code.line if code.frames and function.__module__ in _LIBRARIES else None
        self._depth = len(code.frames)
        self._loops: list[_Loop] = []

    def lower(self, result: Join | None = None) -> None:
        """For the kernel itself there is no `result`: returning ends the thread."""
        self._result = result
        self.code.frames.append(self)
        try:
            self._block(self._body)
            if self.variables is not None and self._result:
                self._result.arrive({})
        finally:
            self.code.frames.pop()

    def check_alone(self) -> None:
        """Lower a device function that nothing calls, for its errors."""
        assert self.variables is not None
        args = [self.introduced[name] for name in self.variables]
        result = Join(self.code, self.path, {_RESULT: _RESULT}, f"the result of {self.function.__name__}()")
        self.lower(result)
        returned = result.variables().get(_RESULT, NONE)
        if not (self.code.error or self.code.survey.changed or isinstance(returned, Unsure)):
            decorators.as_declared_result(self._dispatcher, args, returned)

    def require_constant_captures(self, closure: Closure) -> None:
        """An inner function that is passed to a device function is compiled by itself, without this one's variables."""
        _, _, own = _analysed(closure.node)
        parameters = {node.arg for node in ast.walk(closure.node.args) if isinstance(node, ast.arg)}
        for name in sorted(read(closure.node) & self.local_names - own - parameters):
            writes = [n for n in ast.walk(self._definition) if isinstance(n, ast.Name) and name in assigned(n)]
            value = (self.variables or {}).get(name)
            if len(writes) > 1 or value is None or isinstance(value, Unsure) or not _is_constant(value):
                raise RefusedError(
                    f"{closure}() is passed to another function, so Numba lets it use `{name}` only if that is a "
                    "constant that is assigned once. Make it a parameter."
                )

    def inline(self, node: ast.AST, callee: Any, args: Sequence[Term], keywords: Mapping[str, Term]) -> Term | Unsure:
        code, register = self.code, self.code.temporary()
        name = str(callee) if isinstance(callee, Closure) else callee.__name__
        with code.scratch():
            if isinstance(callee, Closure):
                home = code.frames[callee.depth]
                function, definition = home.function, callee.node
                arguments = signatures.bind_closure(home, definition, args, keywords)
            else:
                home, function = None, python_function(callee) or callee
                definition = code.survey.definition(function)
                arguments = signatures.bind_function(code, callee, function, args, keywords)
            arguments = {parameter: code.settle(term) for parameter, term in arguments.items()}
            widenings = None
            while widenings != code.survey.widenings:  # Numba settles a function's types before its caller sees any
                widenings = code.survey.widenings
                frame = Frame(code, callee, function, definition, arguments, (self.path, node), home)
                if len(code.frames) > _DEEPEST or any(f.specialisation == frame.specialisation for f in code.frames):
                    raise source.recursion(definition)
                result = Join(code, frame.path, {_RESULT: register}, f"the result of {name}()")
                frame.lower(result)
        returned = result.variables().get(_RESULT, NONE)
        term = code.keep(returned.term if isinstance(returned, Unsure) else returned)
        if isinstance(returned, Unsure):
            code.keep(returned.assigned)
        code.place(result.label)
        if home is None and not decorators.is_inlined(code, callee):
            if isinstance(term, ArrayTerm) and not term.parameter:
                raise RefusedError(f"{name}() returns an array, and Numba allows that only for one that was passed in.")
            term = decorators.as_declared_result(callee, args, amended(term, ArrayTerm, parameter=False))
        return Unsure(term, returned.assigned) if isinstance(returned, Unsure) else term

    def _block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            if self.variables is None:
                return
            before = dict(self.variables)
            try:
                with self.at(statement), self.code.scratch():
                    self._statement(statement)
            except KernelError as error:  # it may come of a type that a later statement widens, so go on
                self.code.error = self.code.error or error
                self.variables = _without(before, assigned(statement))

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr(ast.Call() as call):
                with self.at(call):
                    self.call(call, used=False)
            case ast.Expr(value):
                self.value(value)
            case ast.Assign([ast.Name(name)], ast.List()) if name not in self._liveness.after[node]:
                pass  # Numba drops a list that is never used, and refuses any other
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                self._assign(target, self.value(value, target.id if isinstance(target, ast.Name) else None))
            case ast.Assign(targets, value):
                held = self.code.copy(self.value(value))
                for target in targets:
                    self._assign(target, held)
            case ast.AugAssign():
                self._update(node)
            case ast.If():
                self._if(node)
            case ast.While() | ast.For():
                self._loop(node)
            case ast.Break():
                self._leave(self._loops[-1].after)
            case ast.Continue():
                self._continue(self._loops[-1])
            case ast.Return(value):
                self._return(self.value(value) if value else NONE)
            case ast.Assert(test, message):
                self._require_constants([message] if message else [])
                self.code.expect(self.condition(test), f"fails `assert {text_of(test)}`")
            case ast.Raise(exception):
                self._require_exception(exception)
                self.code.expect(known(False), f"reaches `{text_of(node)}`")
                self.variables = None
            case ast.FunctionDef(name, decorator_list=[]):
                self._assign(ast.Name(name), Static(Closure(node, self._depth)))
            case ast.Pass() | ast.AnnAssign() | ast.Global():
                pass
            case ast.Try() | ast.With() | ast.Import() | ast.ImportFrom() | ast.ClassDef() | ast.Delete():
                raise RefusedError(f"Numba cannot compile `{text_of(node).split()[0].rstrip(':')}` in a kernel.")
            case _:
                instead = _INSTEAD.get(type(node), "Define the function outside the kernel")
                raise UnsupportedError.of(f"`{text_of(node).splitlines()[0]}`", instead)

    def _require_exception(self, node: ast.expr | None) -> None:
        if node is None:
            return
        kind = self.value(node.func if isinstance(node, ast.Call) else node)
        if not (isinstance(kind, Static) and isinstance(kind.value, type) and issubclass(kind.value, BaseException)):
            raise RefusedError(f"A kernel can raise only an exception, not {describe(kind)}.")
        self._require_constants(getattr(node, "args", ()))

    def _require_constants(self, nodes: Sequence[ast.expr]) -> None:
        for node in nodes:
            if not _is_constant(self.value(node)):
                raise RefusedError(
                    f"An exception in a kernel can carry only constants. Use print() for `{text_of(node)}`."
                )

    def _join(self, node: ast.stmt, role: str, live: Names) -> Join:
        """Only the variables that a statement assigns can differ between its paths."""
        registers = {name: self._register(name) for name in sorted(assigned(node) & live)}
        return Join(self.code, (self.path, node, role), registers)

    def _leave(self, join: Join) -> None:
        if self.variables is not None:
            join.jump(self.variables)
        self.variables = None

    def _enter(self, join: Join, untouched: Variables) -> None:
        self.variables = untouched | join.variables() if join.reached else None
        self.code.place(join.label)

    def _if(self, node: ast.If) -> None:
        code, otherwise = self.code, Label()
        with code.scratch():
            test = self.condition(node.test)
            if not test.frozen:
                code.branch_unless(test, otherwise)
        if test.frozen:
            self._block(node.body if test.constant else node.orelse)
            return
        before = dict(self.variables or {})
        after = self._join(node, "after", self._liveness.after[node])
        self._block(node.body)
        self._leave(after)
        self.variables = dict(before)
        code.place(otherwise)
        self._block(node.orelse)
        self._leave(after)
        self._enter(after, _without(before, assigned(node)))

    def _loop(self, node: ast.For | ast.While) -> None:
        code, exhausted = self.code, Label()
        counter = (
            loops.Counter(code, self.iterable(node.iter), text_of(node.iter)) if isinstance(node, ast.For) else None
        )
        untouched = _without(self.variables or {}, assigned(node))
        head = self._join(node, "head", self._liveness.at_head[node])
        loop = _Loop(head, Label(), self._join(node, "after", self._liveness.after[node]))
        for name, value in _constants_at_end(node):  # Numba knows their types before it reaches them
            head.learn(name, self.value(value))
        head.arrive(self.variables or {})
        sweep = counter.sweep(exhausted) if counter and _is_innermost(node) else None
        self._enter(head, untouched)
        at_head = dict(self.variables or {})

        with code.scratch():
            endless = self._start_turn(node, counter, exhausted)
            self._loops.append(loop)
            try:
                self._block(node.body)
            finally:
                self._loops.pop()
            self._continue(loop)
        # Python repeats a while loop's test at the bottom, so Numba sees the body's types at the exit straight away.
        self.variables = at_head if counter else untouched | head.variables()
        code.place(loop.bottom)
        code.builder.jump(head.label)
        if sweep:
            meanings = [code.meanings.get(pc) for pc in range(head.label.pc + 1, code.length - 1)]
            sweep.cover(code.builder.program.steps[head.label.pc :], meanings, head.registers())

        code.place(exhausted)
        if endless:
            self.variables = None
        self._block(node.orelse)
        self._leave(loop.after)
        self._enter(loop.after, untouched)

    def _start_turn(self, node: ast.For | ast.While, counter: loops.Counter | None, exhausted: Label) -> bool:
        """Returns whether the loop is a `while True`."""
        if isinstance(node, ast.For):
            assert counter and self.variables is not None
            item = counter.advance(exhausted)
            if isinstance(node.target, ast.Name):
                self.variables[node.target.id] = item  # it stays where it is until the next turn
                self.introduced[node.target.id] = item
            else:
                self._assign(node.target, item)
            return False
        with self.code.scratch():
            test = self.condition(node.test)
            if test.frozen and test.constant:
                return True
            self.code.branch_unless(test, exhausted)
        if test.frozen:
            self.variables = None
        return False

    def _continue(self, loop: _Loop) -> None:
        if self.variables is not None:
            loop.head.arrive(self.variables)
            self.code.builder.jump(loop.bottom)
        self.variables = None

    def _return(self, value: Term) -> None:
        if self._result:
            self._result.jump({} if is_none(value) else {_RESULT: value})
        elif is_none(value):
            self.code.builder.exit()
        else:
            raise RefusedError("A kernel cannot return a value. Store it in an array that is passed as an argument.")
        self.variables = None


def _constants_at_end(loop: ast.For | ast.While) -> Iterator[tuple[str, ast.Constant]]:
    """The variables that a turn leaves holding a plain number. `while FLAG` may be dropped whole, so it has none."""
    body = [] if isinstance(loop, ast.While) and isinstance(loop.test, ast.Name) else loop.body
    for position, statement in enumerate(body):
        match statement:
            case ast.Assign([ast.Name(name)], ast.Constant(int() | float()) as value):
                if name not in assigned(*body[position + 1 :]):
                    yield name, value


def _is_constant(term: Term) -> bool:
    """Whether Numba knows its value without inferring types."""
    if isinstance(term, Tuple):
        return all(leaf.constant is not None for leaf in leaves(term))
    return isinstance(term, Static) or (isinstance(term, Number) and term.frozen)


def _is_innermost(loop: ast.For | ast.While) -> bool:
    return not any(isinstance(statement, ast.For | ast.While) for statement in loop.body)


def _without(variables: Variables, names: Names) -> Variables:
    return {name: value for name, value in variables.items() if name not in names}
