"""Which of a notebook's code answers an exercise."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from attn_numba.classroom import same_code
from attn_numba.classroom.course_file import Item
from attn_numba.classroom.intake.in_notebooks.cells import NotebookCell
from attn_numba.classroom.intake.in_notebooks.extraction import NotebookCode, UnsureError
from attn_numba.classroom.intake.in_notebooks.statements import CellStatement, magic
from attn_numba.classroom.intake.sources import Refused
from attn_numba.course.task import Exercise
from attn_numba.course.workspace.catalogue import EXERCISES
from attn_numba.course.workspace.own import OwnCases
from attn_numba.device import INCLUDE_DIR, UnavailableError
from attn_numba.toolchain import CompileError, read_source
from attn_numba.workshop import materials

MAX_STATEMENTS = 5000  # over ten times our longest lesson

_SEVERAL_FUNCTIONS = {"my_backward": ("attention", "attention_backward"), "my_decode": ("attention", "attend_to_parts")}
_ATTENTION_PARAMETERS = 6  # a lesson's own attention, in NumPy, has fewer
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"', re.MULTILINE)

Roots = dict[str, CellStatement]  # for each function that the checker calls, the statement that sets it


class CellAnswer(NamedTuple):
    text: str  # a whole file
    cells: tuple[int, ...]
    gist: str  # what is compared: in Python, without the imports, and whatever its function is called


class AnswerFinder:
    """Finds the answers to a course's exercises in one notebook."""

    def __init__(self, cells: Sequence[NotebookCell], stem: str, items: Sequence[Item]) -> None:
        self._code, self._items = NotebookCode(cells), items
        statements = self._code.statements
        if len(statements) > MAX_STATEMENTS:
            raise Refused(f"it has more than the limit of {MAX_STATEMENTS:,} statements")
        self._checks = [(one, *check) for one in statements for call in one.calls if (check := _checked(call))]
        self._claimed = {self._handed(function, one) for one, name, function in self._checks if name}
        self._texts = [(one, *text) for one in statements if (text := _whole_text(one))]
        self._strings = [text for one in statements for text in one.strings]
        self._words = set(re.findall(r"\w+", "\n".join(cell.source for cell in cells)))
        quoted = (text for one in statements if one.node for text in one.strings)
        self._named = {stem, *(re.split(r"\W", text, maxsplit=1)[0] for text in quoted)}  # as in carry("name")

    def answer(self, item: Item) -> CellAnswer | None:
        """None if there is no work on it here. An UnsureError if there is, but it cannot be taken for certain."""
        exercise = item.exercise
        found = [*self._files(item), *(self._functions(item) if exercise.suffix == ".py" else ())]
        work = [one for one in found if not _is_starter(one, item)]
        if any(not same_code.same(one.gist, work[0].gist, exercise.suffix) for one in work):
            raise UnsureError("there are several answers, which differ")
        if not work:
            self._look_for_traces(item)
        return work[-1] if work else None

    def _files(self, item: Item) -> Iterator[CellAnswer]:
        """What `%%writefile` writes, and C++ in a string, as the lessons give it to `cpp.simulate`."""
        exercise = item.exercise
        for statement, line, text in self._texts:
            is_named = re.split(r"[/\\ ]", line.strip("\"' "))[-1] == exercise.name + exercise.suffix
            if is_named or (exercise.suffix == ".cu" and _trace(exercise).search(text)):
                if {"-a", "--append"} & set(line.split()):
                    raise UnsureError("`%%writefile -a` adds to a file whose start is unknown")
                _need_no_neighbours(text, exercise)
                yield CellAnswer(text, (statement.cell.number,), text)

    def _functions(self, item: Item) -> Iterator[CellAnswer]:
        given = {one.meaning for one in _starter_code(item.starter_text).statements}
        for roots in self._roots(item, given):
            yield _extracted(self._code, roots, given)

    def _roots(self, item: Item, given: set[str]) -> Iterator[Roots]:
        functions = _functions_of(item.exercise)
        found = dict.fromkeys(self._candidates(item))
        if len(functions) == 1:
            yield from ({functions[0]: one} for one in found)
            return
        for one in found:
            if missing := [name for name in functions if not self._code.setters(name)]:
                raise UnsureError(f"it lacks the function {missing[0]}")
            yield {name: one if name in one.sets else self._code.meant(name, one, given)[0] for name in functions}

    def _candidates(self, item: Item) -> Iterator[CellStatement]:
        """What is handed to `check` for the exercise, and what has the right name and is not checked as another."""
        exercise, functions = item.exercise, _functions_of(item.exercise)
        checked = self._checked_as(exercise.name)
        if None in checked:
            raise UnsureError(f'what is given to check("{exercise.name}", ...) is not plainly one function')
        aliases = {name for one in checked if one for name in one.sets}
        unclaimed = [
            (name, one)
            for name in sorted({*functions, exercise.name, *aliases})
            for one in self._code.setters(name)
            if one not in self._claimed and _may_answer(one, name) and not same_code.is_starter(one.cell.source, item)
        ]
        if "attention" in functions:
            nameless = (one for one in self._checked_as("") if one and one not in self._claimed)
            unclaimed += [("attention", one) for one in nameless if _takes_attentions_parameters(one)]
        yield from (one for name, one in unclaimed if name != "attention" or self._is_about(exercise, bool(checked)))
        yield from filter(None, checked)

    def _checked_as(self, exercise: str) -> list[CellStatement | None]:
        return [self._handed(function, one) for one, name, function in self._checks if name == exercise]

    def _handed(self, function: ast.expr, check: CellStatement) -> CellStatement | None:
        setters = self._code.setters(function.id) if isinstance(function, ast.Name) else []
        return one if setters and len((one := self._code.nearest(setters, check)).sets) == 1 else None

    def _is_about(self, exercise: Exercise, is_checked: bool) -> bool:
        """Every milestone's function is `attention`. A lesson that names only one of them says whose it is."""
        if exercise.name in self._subjects and len(self._subjects) > 1 and not is_checked:
            raise UnsureError(f'nothing says which exercise it is for, as check("{exercise.name}", attention) would')
        return exercise.name in self._subjects

    @cached_property
    def _subjects(self) -> set[str]:
        """The exercises of the course that a function called `attention` here could be for."""
        course = [item.exercise for item in self._items]
        sharing = {one.name for one in (*EXERCISES.values(), *course) if _is_python_attention(one)}
        return (sharing & self._named or sharing) & {one.name for one in course}

    def _look_for_traces(self, item: Item) -> None:
        """Work that is no whole answer: a kernel alone, or code in prose, in a string or under an unknown magic."""
        exercise = item.exercise
        given = {one.meaning for one in _starter_code(item.starter_text).statements}
        kernels = self._code.setters(f"{exercise.name}_kernel")
        if any(one.meaning not in given and not same_code.is_starter(one.cell.source, item) for one in kernels):
            raise UnsureError(f"it has a kernel, but no function {exercise.function} that is sure to launch it")
        may_be_here = exercise.name in (self._subjects if _is_python_attention(exercise) else self._words)
        if may_be_here and any(
            _trace(exercise).search(one) and not same_code.is_starter(one, item) for one in self._strings
        ):
            raise UnsureError("it is in prose, a string, a magic or a cell that is not valid Python")


def is_barely_begun(text: str, item: Item, carried: Sequence[str]) -> bool:
    """Whether an edited file is plainly no answer yet: it has a blank, is not Python, or has only what was carried."""
    exercise, code = item.exercise, NotebookCode([NotebookCell(1, text)])
    if exercise.kind == "milestone":  # which a carried kernel cannot pass
        carried = [*carried, *_our_step_before(exercise)]
    elif exercise.kind == "capstone":
        carried = []
    if exercise.suffix != ".py":
        return any(same_code.same(text, one, exercise.suffix) for one in carried)
    blanks = set(_blanks(item.starter_text or ""))
    if not all(map(code.setters, _functions_of(exercise))) or any(
        not one.node or one.meaning in blanks for one in code.statements
    ):
        return True
    gist = _gist_of(text, exercise)
    earlier = (_gist_of(one, exercise) for one in (item.starter_text or "", *carried))
    return any(gist and one and same_code.same(gist, one, ".py") for one in earlier)


def is_in_file(answer: CellAnswer, text: str, exercise: Exercise) -> bool:
    """As when it was tried in a cell, and then copied there."""
    gist = _gist_of(text, exercise) if exercise.suffix == ".py" else None
    return any(one and same_code.same(answer.gist, one, exercise.suffix) for one in (text, gist))


def _blanks(starter: str) -> Iterator[str]:
    """The meaning of each function with a TODO in it, which may be its last line."""
    for one in _starter_code(starter).statements:
        if one.is_definition and ("# TODO" in one.text or re.match(r"\n+ +# TODO", starter.partition(one.text)[2])):
            yield one.meaning


def _our_step_before(exercise: Exercise) -> Iterator[str]:
    """What `attn carry --ours` brings. A student's bundle has no solutions."""
    with suppress(KeyError, UnavailableError, CompileError):
        yield read_source(materials() / EXERCISES[exercise.after or ""].solution)


def _whole_text(statement: CellStatement) -> tuple[str, str] | None:
    """The arguments and the body of `%%writefile`, or no arguments and a string that is given a name."""
    match magic(statement.node), statement.node:
        case ("writefile" | "file", line, text), _:
            return line, text
        case _, ast.Assign(value=ast.Constant(str(text))):
            return "", text
    return None


def _checked(call: ast.Call) -> tuple[str, ast.expr] | None:
    """The exercise and the function of `check("name", function)`. `check(function)` names none."""
    keywords = {one.arg: one.value for one in call.keywords}
    arguments = [*call.args, *(keywords[name] for name in ("what", "answer") if name in keywords)]
    match call.func:
        case ast.Name("check") | ast.Attribute(ast.Name("exercises") | ast.Attribute(attr="exercises"), "check"):
            match arguments:
                case [ast.Constant(str(name)), function] if not isinstance(function, ast.Constant):
                    return PurePosixPath(name).stem, function
                case [ast.Name() as function]:
                    return "", function
    return None


def _may_answer(statement: CellStatement, name: str) -> bool:
    """Not so a variable that happens to have the name, as in `differences = a - b`."""
    match statement.node:
        case ast.FunctionDef() if name == "attention" or (name in EXERCISES and EXERCISES[name].is_attention):
            return _takes_attentions_parameters(statement)
        case ast.Assign(value=ast.Name() | ast.Lambda()):
            return True
    return bool(re.search(rf"\bdef\s+{re.escape(name)}\b", statement.text))


def _takes_attentions_parameters(statement: CellStatement) -> bool:
    match statement.node:
        case ast.FunctionDef(args=ast.arguments(only_by_place, either, rest)):
            return len([*only_by_place, *either]) >= _ATTENTION_PARAMETERS or bool(rest)
    return False


def _extracted(code: NotebookCode, roots: Roots, given: set[str]) -> CellAnswer:
    needed = code.needed_by(roots.values(), given)
    own_names = {function: min(root.sets, key=function.__ne__) for function, root in roots.items()}
    renamed = {function: name for function, name in own_names.items() if name != function}
    if clash := [function for function in renamed if any(function in one.sets for one in needed)]:
        raise UnsureError(f"`{clash[0]}` is defined in more than one way")
    imports, rest = [one.text for one in needed if one.is_import], [one for one in needed if not one.is_import]
    parts = ["\n".join(imports), *(one.text for one in rest), *(f"{new} = {old}" for new, old in renamed.items())]
    gist = "\n".join([*(one.text for one in rest), *(f"answer({name})" for name in own_names.values())])
    cells = tuple(sorted({one.cell.number for one in needed}))
    return CellAnswer("\n\n\n".join(filter(None, parts)) + "\n", cells, gist)


def _is_starter(answer: CellAnswer, item: Item) -> bool:
    gist = _gist_of(item.starter_text or "", item.exercise) if item.exercise.suffix == ".py" else None
    return same_code.is_starter(answer.text, item) or bool(gist and same_code.same(answer.gist, gist, ".py"))


def _gist_of(file: str, exercise: Exercise) -> str | None:
    code = NotebookCode([NotebookCell(1, file)])
    try:
        return _extracted(code, {name: code.setters(name)[-1] for name in _functions_of(exercise)}, set()).gist
    except (IndexError, UnsureError):
        return None


def _need_no_neighbours(text: str, exercise: Exercise) -> None:
    if exercise.suffix == ".py":
        code = NotebookCode([NotebookCell(1, text)])
        code.needed_by(one for one in code.statements if one.is_import)
    elif own := set(_INCLUDE.findall(text)) - {header.name for header in INCLUDE_DIR.iterdir()}:
        raise UnsureError(f"it includes {min(own)[:60]}, which may be a file of its author's")


@cache
def _starter_code(starter: str | None) -> NotebookCode:
    return NotebookCode([NotebookCell(1, starter or "")])


@cache
def _functions_of(exercise: Exercise) -> tuple[str, ...]:
    """All that the checker calls. Making our cases takes long, so only an instructor's are asked."""
    if isinstance(exercise.cases, OwnCases):
        called = (case.function or exercise.function for case in exercise.cases(np.random.default_rng(0)))
        return tuple(dict.fromkeys(called))
    return _SEVERAL_FUNCTIONS.get(exercise.name, (exercise.function,))


def _is_python_attention(exercise: Exercise) -> bool:
    return exercise.suffix == ".py" and "attention" in _functions_of(exercise)


@cache
def _trace(exercise: Exercise) -> re.Pattern[str]:
    """The line with which an answer starts."""
    name = re.escape(exercise.name)
    if exercise.suffix == ".cu":
        return re.compile(rf"\bEXPORT_ATTENTION\(\s*{name}\s*\)|\bvoid\s+(\w+\([^()]*\)\s+)?{name}\s*\(")
    many = r"(?=(?:[^,()]*,){5})" * exercise.is_attention
    return re.compile(rf"\bdef {re.escape(_functions_of(exercise)[-1])}\({many}")
