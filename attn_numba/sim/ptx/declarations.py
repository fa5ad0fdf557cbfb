"""What C++ source says and PTX forgets: the names of parameters, and the types and shapes of arrays.

It only makes findings easier to read, so whatever these patterns miss falls back on bytes and numbers.
"""

import ast
import math
import operator
import re
from collections.abc import Callable

import numpy as np

from attn_numba.sim.ptx.syntax import Variable, split

_ELEMENTS = {"float": "f4", "double": "f8", "half": "f2", "__half": "f2", "int": "i4", "unsigned": "u4"}
_QUALIFIERS = "(?:shared|constant|device)"
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
}


class Declarations:
    def __init__(self, source: str = "") -> None:
        self._source = re.sub(r"//[^\n]*|/\*.*?\*/", " ", source, flags=re.DOTALL)

    @property
    def avoids_double(self) -> bool:
        return bool(self._source) and not re.search(r"\bdouble\b", self._source)

    def parameters(self, kernel: str) -> list[str]:
        found = re.search(rf"\b{re.escape(kernel)}\s*\(([^()]*)\)\s*\{{", self._source)
        names = [re.search(r"(\w+)\s*(?:\[\w*\]\s*)*$", part) for part in split(found[1])] if found else []
        return [name[1] for name in names if name] if all(names) else []

    def describe(self, variable: Variable) -> tuple[str, np.dtype | None, tuple[int, ...] | None]:
        """A variable's name in the source, and its element type and shape if they can be told."""
        if variable.space == "local":
            return "the thread's local memory", None, None
        owner, name = _unmangled(variable.name)
        before = rf"__{_QUALIFIERS}__[^;{{}}=]*?\b({'|'.join(_ELEMENTS)})\s+(?:\w+(?:\[[^\]]*\])*\s*,\s*)*"
        pattern = re.compile(rf"{before}{re.escape(name)}\s*((?:\[[^\]]*\]\s*)*)[;,=]")
        function = re.search(rf"\b{owner}\s*\(", self._source) if owner else None
        if not (found := pattern.search(self._source, function.start() if function else 0)):
            return name, None, None
        element, brackets = found.groups()
        dtype = np.dtype(_ELEMENTS[element])
        shape = tuple(self._size(text) for text in re.findall(r"\[([^\]]*)\]", brackets))
        return name, dtype, shape if math.prod(shape) * dtype.itemsize == variable.nbytes else None

    def _size(self, text: str, depth: int = 0) -> int:
        """The value of a small constant expression, or 0."""

        def value(node: ast.expr) -> int:
            match node:
                case ast.Constant(int(size)):
                    return size
                case ast.BinOp(left, sign, right):
                    return _OPERATORS[type(sign)](value(left), value(right))
                case ast.Name(name) if depth < 4:
                    found = re.search(rf"(?:#define\s+{name}\s+|\b{name}\s*=)([^;,\n]+)", self._source)
                    return self._size(found[1], depth + 1) if found else 0
            return 0

        try:
            return value(ast.parse(text.strip(), mode="eval").body)
        except (SyntaxError, KeyError, ZeroDivisionError):
            return 0


def _unmangled(name: str) -> tuple[str | None, str]:
    """`_ZZ6kernelE4tile` is the variable `tile` inside `kernel`."""
    owner = re.match(r"_ZZ(\d+)(\w+)", name)
    if name.startswith("_Z"):
        for found in re.finditer(r"(?=(\d+)([A-Za-z_]\w*))", name):
            length = int(found[1])
            if length <= len(found[2]) and re.fullmatch(r"E?|_\d+", found[2][length:]):
                return owner and owner[2][: int(owner[1])], found[2][:length]
    return None, name
