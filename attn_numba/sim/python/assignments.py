"""Lowering assignments: to variables, to elements and slices of arrays, and to fields of records."""

import ast
from collections.abc import Iterator, Sequence

from attn_numba.sim.python import indexing, loops, prelude, records
from attn_numba.sim.python.casts import compute
from attn_numba.sim.python.errors import RefusedError, UnsupportedError
from attn_numba.sim.python.expressions import Expressions
from attn_numba.sim.python.rules import BOOL
from attn_numba.sim.python.source import text_of
from attn_numba.sim.python.terms import (
    ArrayTerm,
    Number,
    Record,
    Static,
    Term,
    held_in,
    integer,
    is_kind,
    items_of,
)
from attn_numba.sim.python.typecheck import describe, is_homogeneous


class Assignments(Expressions):
    """The part of a function's frame that lowers assignments."""

    _depth: int  # in the stack of frames

    def _register(self, name: str) -> str:
        return f"{self._depth}:{name}"

    def _assign(self, target: ast.expr, value: Term) -> None:
        """Names are set together in one step, so that `a, b = b, a` works. Elements are stored one by one."""
        pairs = list(self._matched(target, value))
        if len(pairs) > 1 and not all(isinstance(part, ast.Name) for part, _ in pairs):
            pairs = [(part, self.code.copy(term)) for part, term in pairs]
            for part, term in pairs:
                self._assign(part, term)
        elif pairs and isinstance(element := pairs[0][0], ast.Subscript):
            self._store(element, self.value(element.value), self.value(element.slice), pairs[0][1])
        elif pairs and isinstance(field := pairs[0][0], ast.Attribute):
            self._store(field, self._fielded(field), Static(field.attr), pairs[0][1])
        else:
            self._bind(pairs)

    def _bind(self, pairs: Sequence[tuple[ast.expr, Term]]) -> None:
        assert self.variables is not None
        values = {}
        for target, term in pairs:
            if not isinstance(target, ast.Name) or target.id not in self.local_names:
                raise RefusedError(f"A kernel cannot assign to `{text_of(target)}`.")
            values[target.id] = term
        held = {name: held_in(term, self._register(name)) for name, term in values.items()}
        self.code.move(zip(held.values(), values.values(), strict=True))
        self.variables.update(held)
        self.introduced.update(held)

    def _matched(self, target: ast.expr, value: Term) -> Iterator[tuple[ast.expr, Term]]:
        if not isinstance(target, ast.Tuple | ast.List):
            yield target, value
            return
        count = len(target.elts)
        if any(isinstance(part, ast.Starred) for part in target.elts):
            raise RefusedError("Numba cannot unpack with *.")
        items = items_of(value)
        if isinstance(value, ArrayTerm) and value.ndim:
            rows = loops.sequence(self.code, self.code.settle(value), "the array")
            fits = compute(BOOL, lambda length: length == count, rows.length)
            self.code.expect(fits, f"unpacks an array whose length is not {count}")
            items = tuple(rows.item(integer(position)) for position in range(count))
        if items is None or len(items) != count:
            raise RefusedError(f"`{text_of(target)}` takes {count} values, but it is given {describe(value)}.")
        for part, item in zip(target.elts, items, strict=True):
            yield from self._matched(part, item)

    def _fielded(self, target: ast.Attribute) -> Term:
        """The record whose field is being assigned to."""
        owner = self.value(target.value)
        if not records.memory_of(owner):
            hint = " Make a new number with complex()." if target.attr in ("real", "imag") else ""
            raise RefusedError(f"A kernel cannot assign to `{text_of(target)}`.{hint}")
        return owner

    def _store(self, target: ast.Subscript | ast.Attribute, array: Term, index: Term, value: Term) -> None:
        name = text_of(target.value)
        if getattr(records.memory_of(array) or array, "readonly", False):
            raise RefusedError(
                f"`{name}` is read-only, as a global NumPy array always is. Pass a writeable array as an argument."
            )
        if key := records.key_of(array, index):
            records.store(self.code, array, key, value, name)
            if isinstance(target, ast.Attribute) and isinstance(value, ArrayTerm):  # Numba takes only some arrays
                raise UnsupportedError.of(f"assigning an array to `{text_of(target)}`", f'Write {name}["{key}"]')
            return
        if not isinstance(array, ArrayTerm):
            raise RefusedError(f"`{name}` is {describe(array)}, whose items cannot be assigned.")
        parts = indexing.parse(array, index, name)
        if indexing.is_element(array, parts):
            if array.dtype.names:
                records.copy(self.code, indexing.load(self.code, array, parts, name), value, text_of(target))
            else:
                indexing.store(self.code, array, parts, value, name)
            return
        view = self.code.settle(indexing.load(self.code, array, parts, name))
        assert isinstance(view, ArrayTerm)
        if isinstance(value, Number) or is_kind(value, Record):
            self.helper(target, prelude.fill, view, value)
        elif (items := items_of(value)) is not None and view.ndim == 1:
            if not is_homogeneous(items):
                raise RefusedError("Numba assigns a tuple to a slice only if its items have one type.")
            fits = compute(BOOL, lambda length: length == len(items), indexing.extent(view, 0))
            self.code.expect(fits, f"stores {len(items)} values in a slice of another length")
            for position, item in enumerate(items):
                indexing.store(self.code, view, [integer(position)], item, text_of(target))
        else:
            raise RefusedError(f"A kernel cannot assign {describe(value)} to a slice. Copy the elements in a loop.")

    def _update(self, node: ast.AugAssign) -> None:
        target = node.target
        if isinstance(target, ast.Subscript | ast.Attribute):
            if isinstance(target, ast.Subscript):
                array, index = self.code.settle(self.value(target.value)), self.code.settle(self.value(target.slice))
            else:
                array, index = self.code.settle(self._fielded(target)), Static(target.attr)
            old = self.subscript(array, index, text_of(target.value))
            self._store(target, array, index, self.binary(node.op, old, self.value(node.value)))
        else:
            result = self.binary(node.op, self.value(target), self.value(node.value))
            self._assign(target, self.code.remembered((self.path, node), result))
