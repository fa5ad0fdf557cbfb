"""The `__global__` functions that C++ source spells out. It reads text, so it misses those that a macro writes."""

import re
from dataclasses import dataclass
from functools import lru_cache

_NOT_CODE = re.compile(
    r"""//(?:\\\n|.)* | /\*(?s:.*?)\*/ | ^[ \t]*\#(?:\\\n|/\*(?s:.*?)\*/|.)*
    | R"(\w*)\((?s:.*?)\)\1" | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])'""",
    re.MULTILINE | re.VERBOSE,
)
_ATTRIBUTE = re.compile(r"\b(?:__launch_bounds__|__cluster_dims__|__maxnreg__|__attribute__|noexcept|requires)\s*\(")
_NAMESPACE = re.compile(r"\bnamespace\s+([\w:\s]+)$")
_CALLED = re.compile(r"((?:\w+\s*::\s*)*\w+)\s*(?:<[^()]*>\s*)?(?=\()")
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_TYPE_WORDS = re.compile(r"(un)?signed|char|short|int|long|float|double|bool|void|const|volatile|__restrict(__)?")


@dataclass(frozen=True)
class KernelDefinition:
    name: str  # with its namespaces, as in "blas::axpy"
    template: tuple[str, ...] | None  # a template's parameters, as in ("typename T", "int N")
    parameters: tuple[str, ...]
    lines: range
    span: tuple[int, int]  # in characters

    def __str__(self) -> str:
        return self.name if self.template is None else f"{self.name}<{', '.join(self.template)}>"

    @property
    def parameter_names(self) -> list[str]:
        names = map(_declared_name, self.parameters)
        return [name or f"argument {number}" for number, name in enumerate(names, start=1)]


def kernel_names(text: str) -> list[str]:
    """The names of the `__global__` functions that CUDA C++ text defines."""
    return list(dict.fromkeys(definition.name for definition in definitions(text)))


@lru_cache(maxsize=32)
def definitions(text: str) -> tuple[KernelDefinition, ...]:
    code = _NOT_CODE.sub(_blanked, text)
    found, start = [], 0
    scopes: list[str] = []  # a namespace's name, or "" for any other pair of braces
    for mark in re.finditer(r"[{};]", code):
        head = code[start : mark.start()]
        if mark[0] == "{":
            if re.search(r"\b__global__\b", head) and (parts := _parts(head)):
                first, end = start + len(head) - len(head.lstrip()), _closing(code, mark.start()) + 1
                lines = range(code.count("\n", 0, first) + 1, code.count("\n", 0, end) + 2)
                name = "::".join(filter(None, [*scopes, parts[0]]))
                found.append(KernelDefinition(name, parts[1], parts[2], lines, (first, end)))
            namespace = _NAMESPACE.search(head)
            scopes.append("".join(namespace[1].split()) if namespace else "")
        elif mark[0] == "}":
            del scopes[-1:]
        start = mark.end()
    return tuple(found)


def as_compiled(text: str, definition: KernelDefinition, arguments: list[str]) -> str:
    """The text without its other kernels, and with a template's arguments in the place of its parameters."""
    template = definition.template or ()
    values = [*arguments, *(parameter.partition("=")[2] for parameter in template[len(arguments) :])]
    given = {name: value.strip() for name, value in zip(map(_declared_name, template), values, strict=False) if value}
    for other in reversed(definitions(text)):
        start, end = other.span
        if other == definition:
            text = text[:start] + re.sub(r"\w+", lambda word: given.get(word[0], word[0]), text[start:end]) + text[end:]
        elif end <= definition.span[0] or start >= definition.span[1]:  # under #if, two heads may share a body
            text = text[:start] + text[end:]
    return text


def defined_at(text: str, line: int) -> KernelDefinition | None:
    """The kernel that a line belongs to, if only one begins where it does."""
    around = [one for one in definitions(text) if line in one.lines]
    innermost = [one for one in around if one.lines.start == around[-1].lines.start]
    return innermost[0] if len(innermost) == 1 else None


def split_list(text: str) -> list[str]:
    """The items of a list of parameters or arguments."""
    items, depth, start = [], 0, 0
    for mark in re.finditer(r"<<|[(\[{<>}\]),]", f"{text},"):
        depth += (mark[0] in _CLOSERS) - (mark[0] in _CLOSERS.values() and depth > 0)
        if mark[0] == "," and not depth:
            items.append(" ".join(text[start : mark.start()].split()))
            start = mark.end()
    return [item for item in items if item]


def _parts(head: str) -> tuple[str, tuple[str, ...] | None, tuple[str, ...]] | None:
    """A function's name, template parameters and parameters, from what comes before its body."""
    template = None
    if opening := re.search(r"\btemplate\s*<", head):
        end = _closing(re.sub(r"\([^()]*\)", _blanked, head), opening.end() - 1)
        template, head = tuple(split_list(head[opening.end() : end])), head[end + 1 :]
    while attribute := _ATTRIBUTE.search(head):
        head = head[: attribute.start()] + head[_closing(head, attribute.end() - 1) + 1 :]
    last = None  # whatever else looks like a call is a macro, and comes first
    while called := _CALLED.search(head, _closing(head, last.end()) if last else 0):
        last = called
    if last is None:
        return None
    parameters = split_list(head[last.end() + 1 : _closing(head, last.end())])
    return "".join(last[1].split()), template, tuple(parameter for parameter in parameters if parameter != "void")


def _blanked(found: re.Match[str]) -> str:
    return re.sub(r".", " ", found[0])


def _closing(code: str, position: int) -> int:
    """Where the bracket at `position` is closed."""
    opener, depth = code[position], 0
    for mark in re.compile(f"[{re.escape(opener + _CLOSERS[opener])}]").finditer(code, position):
        depth += 1 if mark[0] == opener else -1
        if not depth:
            return mark.start()
    return len(code)


def _declared_name(declaration: str) -> str:
    """`rows` in `const float (*rows)[4] = nullptr`, or "" if it names nothing."""
    found = re.search(r"\w.*[\s*&>.](\w+)[\s)]*$", re.sub(r"=.*|\[[^\]]*\]", "", declaration))
    return found[1] if found and not _TYPE_WORDS.fullmatch(found[1]) else ""
