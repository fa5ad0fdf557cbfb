"""Holding a right answer to the lesson: what its launches cost, against what the case allows."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from attn_numba.course.finding import CheckFinding, Overspend
from attn_numba.course.task import Budget, Case
from attn_numba.sim.report import Line, Report


def overspent(file: Path, case: Case, reports: list[Report]) -> Iterator[CheckFinding]:
    for budget in case.budgets:
        by_line = _by_line(budget.counter, reports)
        count = len(reports) if budget.counter == "launches" else by_line.total()
        if not budget.at_least <= count <= budget.at_most:
            yield _finding(file, budget, count, by_line)


def _by_line(counter: str, reports: list[Report]) -> Counter[Line]:
    counts: Counter[Line] = Counter()
    for report in reports if counter != "launches" else []:
        counts.update({line: getattr(counters, counter) for line, counters in report.counters_by_line.items()})
    return counts


def _finding(file: Path, budget: Budget, count: int, by_line: Counter[Line]) -> CheckFinding:
    too_many = count > budget.at_most
    limit = int(budget.at_most if too_many else budget.at_least)
    what = budget.counter.replace("_", " ")
    message = f"The numbers are right, but the count of {what} is {count:,}, and "
    message += f"the budget is {limit:,}." if too_many else f"the exercise asks for at least {limit:,}."
    place: tuple[str, int | None] = str(file), None
    if too_many and by_line:
        ((place, most),) = by_line.most_common(1)
        message += f" Line {place[1]} costs the most: {most:,}."
    overspend = Overspend(budget.counter, count, limit)
    return CheckFinding("over-budget", *place, f"{message} {budget.why}", budget=overspend)
