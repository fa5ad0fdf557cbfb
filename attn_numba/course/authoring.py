"""All that it takes to declare an exercise: its lesson, its cases, their budgets and the mistakes to name."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import DTypeLike

from attn_numba.course.task import Budget, Case, Cases, Exercise, Kind, Launch, Mistake

__all__ = ["Budget", "Case", "Launch", "Lesson", "Mistake", "host_case", "kernel_case", "normal", "running_sum"]


@dataclass
class Lesson:
    name: str  # its folder in exercises/ and solutions/
    exercises: list[Exercise] = field(default_factory=list)

    def exercise(
        self, kind: Kind, summary: str, *, lines: int, hints: Iterable[str], **more: Any
    ) -> Callable[..., Any]:
        """Decorates the function that yields the cases, whose name the exercise takes. `more` goes to `Exercise`."""

        def add(cases: Cases) -> Cases:
            described: dict[str, Any] = {"kind": kind, "summary": summary, "lines": lines, "hints": tuple(hints)}
            self.exercises.append(Exercise(cases.__name__, cases, lesson=self.name, **described, **more))
            return cases

        return add


def kernel_case(
    title: str,
    formula: Callable[..., np.ndarray | dict[str, np.ndarray]],
    inputs: dict[str, np.ndarray],
    launch: Launch | None = None,
    *,
    budgets: Iterable[Budget] = (),
    mistakes: Iterable[Mistake] = (),
    **scalars: Any,
) -> Case:
    """The answer takes the input arrays, then a float32 `out`, then the scalars. Each formula takes the arrays.

    A formula that returns a dict has an output of each name in it, in place of `out`.
    """
    narrow = [array.astype(np.float32) for array in inputs.values()]
    exact = formula(*(array.astype(np.float64) for array in inputs.values()))
    outputs = exact if isinstance(exact, dict) else {"out": exact}
    arguments = inputs | {name: np.full(one.shape, np.nan, np.float32) for name, one in outputs.items()} | scalars
    return Case(title, arguments, exact, formula(*narrow), launch, tuple(budgets), _given(mistakes, narrow))


def host_case(
    title: str,
    arguments: dict[str, Any],
    expected: Any,
    *,
    tolerance: float = 1e-6,
    mistakes: Iterable[Mistake] = (),
    review: Callable[[Any], str | None] | None = None,
) -> Case:
    """The answer takes the arguments, as does each mistake's formula, and returns numbers, truth values or words.

    `tolerance` is a share of the largest expected number. `review` sees what was returned, before it is compared.
    """
    exact = np.asarray(expected)
    plain = exact * (1 + tolerance / 2) if exact.dtype.kind == "f" else exact
    return Case(
        title, arguments, exact, plain, mistakes=_given(mistakes, deepcopy(list(arguments.values()))), review=review
    )


def normal(rng: Generator, *shape: int, dtype: DTypeLike = np.float32) -> np.ndarray:
    return rng.standard_normal(shape).astype(dtype)


def running_sum(terms: np.ndarray) -> np.ndarray:
    """Add along the last axis in order, as a loop does. NumPy's own sum is more accurate than a kernel need be."""
    return np.cumsum(terms, axis=-1)[..., -1]


def _given(mistakes: Iterable[Mistake], inputs: list[Any]) -> tuple[Mistake, ...]:
    return tuple(replace(mistake, formula=partial(mistake.formula, *inputs)) for mistake in mistakes)
