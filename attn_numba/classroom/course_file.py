"""The course file: which lessons and exercises a class gets, what they are worth, and the seed of the marking."""

import re
import tomllib
import traceback
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, tzinfo
from functools import cached_property
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from attn_numba.classroom.toml_values import A_MOMENT, TomlValues
from attn_numba.course.exercises import LESSONS
from attn_numba.course.task import Case, Exercise
from attn_numba.course.workspace import selection
from attn_numba.course.workspace.carry import steps_before
from attn_numba.course.workspace.editions import EARLIER_PARTS, first_format
from attn_numba.course.workspace.fingerprint import fingerprint, fingerprint_of, starter_fingerprints
from attn_numba.course.workspace.own import OwnCases, own_exercises
from attn_numba.course.workspace.starters import starter_text
from attn_numba.device import UnavailableError
from attn_numba.toolchain import CompileError, read_source
from attn_numba.workshop import PACKAGE, materials

FORMAT = 4  # it also says which exercises there are, so a release that adds some raises it
OVER_BUDGET = 0.5
MOST_POINTS = 1_000_000
_GUESSABLE = 2**40  # a submission can find a hash of the seed, against which small ones can be tried
_LONGEST_EXTENSION = 1000  # days
_TERMS = ("over_budget", "partial_credit", "deadline")  # of the whole course, or of one exercise
_KEYS = (
    *("format", "title", "seed", "lessons", "own", "release", "exercises", "by_hand", *_TERMS),
    *("time_zone", "late_penalty", "late_penalty_limit", "extensions"),
)
_COLUMNS = ("student", "lms_id", "total", "late", "notes", "feedback")  # of grades.csv, beside the exercises
_BUILT_IN = {exercise.name: exercise for lesson in LESSONS for exercise in lesson.exercises}

Extension = datetime | timedelta  # until when, or by how long


class CourseError(UnavailableError):
    """The message names the file, and each key that is wrong in it."""


@dataclass(frozen=True)
class Item:
    exercise: Exercise
    points: float = 1
    over_budget: float = OVER_BUDGET  # the share of the points for an answer that is right, but over its budget
    own_starter: str | None = None  # its text, if the instructor's solution or bundle.json is there to give it
    partial_credit: float = 0  # the share of the points that is spread over the cases, for an answer that fails some
    deadline: datetime | None = None
    handed_out: str | None = None  # the starter's text, if the bundle's bundle.json lies beside the course file

    @cached_property
    def starter_text(self) -> str | None:
        """The file as it was handed out."""
        return self.own_starter if self.own else self.handed_out or starter_text(materials(), self.exercise)

    @cached_property
    def starter(self) -> str | None:
        """Its fingerprint."""
        if self.own:
            return None if self.own_starter is None else fingerprint(self.own_starter)
        return starter_fingerprints().get(self.exercise.name)

    @property
    def own(self) -> bool:
        return _is_own(self.exercise)


@dataclass(frozen=True)
class Course:
    """It can be pickled, and then needs none of its files for grading."""

    title: str
    seed: int
    lessons: tuple[str, ...]
    items: dict[str, Item]  # by the exercise's name, in the order of the course
    folder: Path | None = None  # the course file's, which holds the solutions/ and lessons/ of the instructor's own
    released: tuple[Exercise, ...] = ()  # those whose answers the students are given
    format: int = FORMAT
    by_hand: dict[str, float] = field(default_factory=dict)  # the points of each question that the instructor marks
    late_penalty: float = 0  # the share of an answer's points that each day begun costs
    late_penalty_limit: float = 1
    extensions: dict[str, Extension] = field(default_factory=dict)  # by whatever the file calls the student
    zone: tzinfo | None = None  # of times that state none; None for this machine's
    file: Path | None = None

    @property
    def points(self) -> dict[str, float]:
        """Of all that gets a mark: the exercises, then the questions."""
        return {name: item.points for name, item in self.items.items()} | self.by_hand

    @property
    def total(self) -> float:
        return sum(self.points.values())

    @property
    def own_sources(self) -> dict[str, str]:
        """The text of each file that declares one of its own exercises."""
        every = (item.exercise.cases for item in self.items.values())
        return {cases.filename: cases.source for cases in every if isinstance(cases, OwnCases)}


def default() -> Course:
    """Every exercise, a point each. The seed is not the one that `attn check` uses, but it is no secret."""
    items = {name: Item(one, over_budget=_usual_share(one, OVER_BUDGET)) for name, one in _BUILT_IN.items()}
    return Course("attn-numba", 1, tuple(lesson.name for lesson in LESSONS), items)


def load(path: Path) -> Course:
    try:
        table = tomllib.loads(read_source(path))
    except CompileError as error:
        raise CourseError(str(error)) from None
    except tomllib.TOMLDecodeError as error:
        raise CourseError(f"{path} is not TOML: {error}") from None
    if type(table.get("format")) is int and table["format"] > FORMAT:
        raise CourseError(f"{path}: format: {table['format']} is that of a newer attn-numba. Upgrade.")
    reader = _Reader(path.resolve().parent)
    course = reader.course(table)
    if reader.mistakes:
        raise CourseError("\n  ".join([f"{path} cannot be used:", *reader.mistakes]))
    return replace(course, file=path.resolve())


def leaks(course: Course) -> Iterator[str]:
    """Ways in which what should stay private could get out."""
    if course.seed < _GUESSABLE:
        yield "The seed is short enough to be guessed. docs/classroom.md says how to draw one."
    if course.folder and course.folder.is_relative_to(PACKAGE.parent):
        yield "The course lies inside the clone, where git or `pip install` can pick up its seed or its solutions."
    exercises = {name: item.exercise for name, item in course.items.items()}
    for one in course.released:
        solved = [step.name for step in (one, *steps_before(one, exercises))]
        if one.kind == "milestone" or one.takes_any_step:  # any right kernel passes a capstone
            solved += [
                name for name, other in exercises.items() if (other.kind, other.suffix) == ("capstone", one.suffix)
            ]
        if marked := [name for name in dict.fromkeys(solved) if name in course.items and course.items[name].points]:
            yield f"The released answer to {one.name} gives away work that earns points: {', '.join(marked)}."


def gaps(course: Course) -> Iterator[str]:
    """Milestones that a student cannot start from the step before."""
    there = {*course.items, *(one.name for one in course.released)}
    for name, item in course.items.items():
        if item.exercise.kind == "milestone" and (before := item.exercise.after) and before not in there:
            yield f"{name} grows from {before}, which the course leaves out. Add that, or name it under `release`."


def _usual_share(exercise: Exercise, share: float) -> float:
    """The step before a milestone is already right in every case, so only meeting the budget is new work."""
    return 0 if exercise.kind == "milestone" and exercise.after else share


def _is_own(exercise: Exercise) -> bool:
    return isinstance(exercise.cases, OwnCases)


def _formats_of(name: str, what: str) -> list[int]:
    """The first format of each built-in exercise that has this name, or whose lesson has."""
    return [
        first_format(one)
        for one in _BUILT_IN.values()
        if name == {"exercise": one.name, "lesson": one.lesson}.get(what)
    ]


def _spelt_out(names: list[str], lessons: list[str]) -> list[str]:
    """A lesson's number, such as "09", stands for all its parts."""
    parts = {name: [one for one in lessons if one.partition("_")[0] == name] for name in names if name not in lessons}
    return [lesson for name in names for lesson in parts.get(name) or [name]]


class _Reader(TomlValues):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.zone: tzinfo | None = None
        bundle = selection.read(folder)
        self.handed_out = bundle.starters if bundle else {}

    def course(self, table: dict[str, Any]) -> Course:
        self.only_known("", table, _KEYS, "key")
        title, seed = table.get("title", "attn-numba"), table.get("seed")
        if type(version := table.get("format")) is not int or version < 1:
            self.expected("format", f"a whole number from 1 to {FORMAT}", version)
            version = FORMAT
        if not isinstance(title, str) or not title.strip():
            self.expected("title", "text in quotes", title)
        if type(seed) is not int or not 0 < seed < 2**63:  # 0 draws the inputs that students see
            self.expected("seed", "a whole number above 0 and below 2^63", seed)
            seed = 0
        self.zone = self.time_zone(table)
        terms = self.terms("", {"over_budget": OVER_BUDGET} | table)

        known = {name: one for name, one in _BUILT_IN.items() if first_format(one) <= version}
        for filename in self.names("own", table.get("own", [])):
            known |= {exercise.name: exercise for exercise in self.own(filename, known)}
        own_lessons = [one.lesson for one in known.values() if _is_own(one)]
        all_lessons = sorted({one.lesson for one in known.values()})
        lessons = _spelt_out(self.names("lessons", table.get("lessons", all_lessons)), all_lessons)
        self.only_known("lessons: ", lessons, all_lessons, "lesson")

        offered = {name: 1 for name, one in known.items() if one.lesson in lessons or _is_own(one)}
        chosen = self.table("exercises", table.get("exercises", offered), "scaled_add = 2")
        if not chosen and not self.mistakes:
            self.mistakes.append(f"{'exercises' if 'exercises' in table else 'lessons'}: it chooses no exercise")
        self.only_known("exercises.", chosen, known, "exercise")
        in_order = sorted((one for name, one in known.items() if name in chosen), key=lambda one: one.lesson)
        for one in in_order:
            if one.name not in offered:
                self.mistakes.append(f"exercises.{one.name}: its lesson, {one.lesson}, is not among `lessons`")
        items = {one.name: self.item(one, chosen[one.name], terms) for one in in_order}
        lessons += [lesson for lesson in own_lessons if any(one.lesson == lesson for one in in_order)]
        lessons += [part for lesson in lessons for part in EARLIER_PARTS.get(lesson, ())]
        release = self.names("release", table.get("release", []))
        self.only_known("release: ", release, known, "exercise")
        released = tuple(known[name] for name in release if name in known)
        course = Course(str(title), seed, tuple(sorted(set(lessons))), items, self.folder, released, version)
        return replace(
            course,
            by_hand=self.by_hand(table.get("by_hand", {}), items),
            late_penalty=self.number("late_penalty", table.get("late_penalty", 0), 1),
            late_penalty_limit=self.number("late_penalty_limit", table.get("late_penalty_limit", 1), 1),
            extensions=self.extensions(table.get("extensions", {}), items.values()),
            zone=self.zone,
        )

    def item(self, exercise: Exercise, value: Any, terms: dict[str, Any]) -> Item:
        key, terms = f"exercises.{exercise.name}", terms | {"over_budget": _usual_share(exercise, terms["over_budget"])}
        if isinstance(value, dict):
            self.only_known(f"{key}.", value, ("points", *_TERMS), "key")
            points = self.number(f"{key}.points", value.get("points", 1), MOST_POINTS)
            terms |= self.terms(f"{key}.", value)
        else:
            points = self.number(key, value, MOST_POINTS)
        own_starter = self.starter(exercise) if _is_own(exercise) else None
        return Item(exercise, points, own_starter=own_starter, handed_out=self.handed_out.get(exercise.name), **terms)

    def terms(self, prefix: str, table: dict[str, Any]) -> dict[str, Any]:
        """Those of `_TERMS` that the table sets."""
        return {
            key: self.moment(prefix + key, value, self.zone)
            if key == "deadline"
            else self.number(prefix + key, value, 1)
            for key, value in table.items()
            if key in _TERMS
        }

    def time_zone(self, table: dict[str, Any]) -> tzinfo | None:
        if "time_zone" not in table:
            return getattr(table.get("deadline"), "tzinfo", None)
        try:
            return ZoneInfo(table["time_zone"])
        except (ZoneInfoNotFoundError, ValueError, TypeError, OSError):
            self.expected("time_zone", 'a name that this machine knows, such as "Europe/Paris"', table["time_zone"])
            return None

    def by_hand(self, value: Any, exercises: Collection[str]) -> dict[str, float]:
        questions, taken = self.entries("by_hand", value, "report = 5"), {*exercises, *_COLUMNS}
        for name in questions:
            if not re.fullmatch(r"[^\W\d]\w*", name):
                self.mistakes.append(f"by_hand.{name}: a name is a letter, then letters, digits and _")
            elif name.casefold() in taken:
                self.mistakes.append(f"by_hand.{name}: the name is taken")
            taken.add(name.casefold())
        return {name: self.number(f"by_hand.{name}", points, MOST_POINTS) for name, points in questions.items()}

    def extensions(self, value: Any, items: Collection[Item]) -> dict[str, Extension]:
        found: dict[str, Extension] = {}
        for who, until in self.entries("extensions", value, '"Ada Lovelace" = 2').items():
            if type(until) in (int, float):
                found[who] = timedelta(days=self.number(f"extensions.{who}", until, _LONGEST_EXTENSION))
            elif isinstance(until, dict):  # TOML reads a dot in a bare key so
                self.mistakes.append(f"extensions.{who}: put the whole of the student's name in quotes")
            elif moment := self.moment(f"extensions.{who}", until, self.zone, f"a number of days, or {A_MOMENT}"):
                found[who] = moment
        if found and not any(item.deadline for item in items) and not self.mistakes:
            self.mistakes.append("extensions: there is no `deadline` to extend")
        return found

    def entries(self, key: str, value: Any, example: str) -> dict[str, Any]:
        """A table whose names are the instructor's, and so would swallow a key that is written below its heading."""
        table = self.table(key, value, example)
        self.mistakes += [f"{key}.{name}: move this line above the first table." for name in table if name in _KEYS]
        return {name: entry for name, entry in table.items() if name not in _KEYS}

    def starter(self, exercise: Exercise) -> str | None:
        """Grading can do without the solution. It is `attn bundle` that says what is wrong with one."""
        if not (self.folder / exercise.solution).is_file():
            return self.handed_out.get(exercise.name)
        try:
            starter = starter_text(self.folder, exercise)
        except (CompileError, ValueError):
            return None
        return None if fingerprint(starter) == fingerprint_of(self.folder / exercise.solution) else starter

    def own(self, filename: str, known: Collection[str]) -> Iterator[Exercise]:
        try:
            exercises = own_exercises(filename, read_source(self.folder / filename))
            cases = {one.name: list(one.cases(np.random.default_rng(0))) for one in exercises}
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f", line {frame.lineno}" for frame in frames if frame.filename == filename]
            self.mistakes.append(f"own: {filename}{''.join(lines[-1:])}: {type(error).__name__}: {error}")
            return
        if not exercises:
            self.mistakes.append(f"own: {filename} declares no exercise with `@lesson.exercise`")
        for one in exercises:
            if one.name in known or one.name in _COLUMNS:
                self.mistakes.append(f"own: {filename}: the name {one.name} is taken")
            elif not re.fullmatch(r"\w[\w-]*", one.lesson):
                self.mistakes.append(f"own: {filename}: a lesson is named like 13_extra, not {one.lesson!r}")
            elif not cases[one.name] or not all(isinstance(case, Case) for case in cases[one.name]):
                self.mistakes.append(f"own: {filename}: {one.name} must yield cases, from kernel_case or host_case")
            elif not one.hints:
                self.mistakes.append(f"own: {filename}: {one.name} needs at least one hint")
            else:
                yield one

    def advice(self, prefix: str, name: str, known: Collection[str], what: str) -> str:
        if prefix == "exercises." and name in _KEYS:
            return " Move this line above [exercises]."
        if formats := _formats_of(name, what):
            return f" It is newer than this file's format: set `format = {min(formats)}`."
        return super().advice(prefix, name, known, what)
