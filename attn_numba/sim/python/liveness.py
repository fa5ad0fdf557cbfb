"""Which variables may still be read at each place where paths meet.

Numba unifies a variable's types only where a later read can see more than one assignment, so a name that is reused
for something else must be left out of the join.
"""

import ast
from functools import lru_cache

Names = frozenset[str]


def assigned(*nodes: ast.AST) -> Names:
    """The variables of the function itself that these nodes bind."""
    return frozenset().union(*map(_assigned, nodes))


@lru_cache(maxsize=4096)
def _assigned(node: ast.AST) -> Names:
    match node:
        case ast.Name(name, ast.Store()) | ast.FunctionDef(name):
            return frozenset([name])
        case ast.Lambda():
            return frozenset()
    return assigned(*ast.iter_child_nodes(node))


def read(*nodes: ast.AST) -> Names:
    """The names that these nodes use."""
    walked = (inner for node in nodes for inner in ast.walk(node))
    return frozenset(node.id for node in walked if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load))


class Liveness:
    """`after[statement]` is live once an `if` or a loop is over, and `at_head[loop]` before each turn."""

    def __init__(self, body: list[ast.stmt]) -> None:
        self.after: dict[ast.stmt, Names] = {}
        self.at_head: dict[ast.stmt, Names] = {}
        self._loops: list[ast.stmt] = []
        # An inner function reads its enclosing variables whenever it is called.
        inner = [n for statement in body for n in ast.walk(statement) if isinstance(n, ast.FunctionDef | ast.Lambda)]
        self._captured = read(*inner)
        self._before_block(body, frozenset())

    def _before_block(self, block: list[ast.stmt], live: Names) -> Names:
        for statement in reversed(block):
            live = self._before(statement, live | self._captured)
        return live

    def _before(self, statement: ast.stmt, live: Names) -> Names:
        self.after[statement] = live
        match statement:
            case ast.If(test, body, orelse):
                return read(test) | self._before_block(body, live) | self._before_block(orelse, live)
            case ast.While(test):
                return self._before_loop(statement, read(test), frozenset())
            case ast.For(target, iterable):
                return self._before_loop(statement, read(target), assigned(target)) | read(iterable)
            case ast.Break():
                return self.after[self._loops[-1]]
            case ast.Continue():
                return self.at_head[self._loops[-1]]
            case ast.Return() | ast.Raise():
                return read(statement)
            case ast.AugAssign(target):
                return live | read(statement) | assigned(target)
            case ast.Assign(targets):
                return live - assigned(*targets) | read(statement)
            case ast.AnnAssign(target, _, value) if value is not None:
                return live - assigned(target) | read(statement)
        return live | read(statement)

    def _before_loop(self, loop: ast.For | ast.While, header_reads: Names, header_writes: Names) -> Names:
        head = self.at_head.get(loop, frozenset()) | header_reads | self._before_block(loop.orelse, self.after[loop])
        self._loops.append(loop)
        while True:
            self.at_head[loop] = head
            head = head | (self._before_block(loop.body, head) - header_writes)
            if head == self.at_head[loop]:
                break
        self._loops.pop()
        return head
