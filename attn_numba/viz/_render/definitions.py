"""Where the functions of a source file begin and end."""

import ast
import re
from typing import NamedTuple

from attn_numba.viz._render.listing import Source

_CPP_HEAD = re.compile(
    r"\s*(?:struct (?:alignas\(\d+\) )?(\w+)|.*\b(?:__device__|__global__|extern \"C\") [^(]*?(\w+)\()"
)
_CPP_PREAMBLE = ("//", "template")


class Definition(NamedTuple):
    name: str
    lines: range  # with its decorators, or in C++ the comment above it


def definitions(source: Source) -> list[Definition]:
    return _in_cpp(source.lines) if source.is_cpp else _in_python(source.lines)


def _in_python(lines: list[str]) -> list[Definition]:
    try:
        tree = ast.parse("\n".join(lines))
    except (SyntaxError, ValueError):
        return []
    return [
        Definition(node.name, range(min(part.lineno for part in (node, *node.decorator_list)), node.end_lineno + 1))
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.end_lineno
    ]


def _in_cpp(lines: list[str]) -> list[Definition]:
    """Structs and CUDA functions that are laid out in the usual way. This is no parser, and may miss others."""
    code = [line.partition("//")[0].rstrip() for line in lines]
    found = []
    for head, line in enumerate(code):
        if not (match := _CPP_HEAD.match(line)):
            continue
        first, depth = head, 0
        while first and lines[first - 1].lstrip().startswith(_CPP_PREAMBLE):
            first -= 1
        for last in range(head, len(code)):
            depth += code[last].count("{") - code[last].count("}")
            if depth == 0 and code[last].endswith(("}", ";")):
                found.append(Definition(match[1] or match[2], range(first + 1, last + 2)))
                break
    return found
