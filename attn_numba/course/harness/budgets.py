"""Holding a right answer to the lesson: what its launches cost, against what the case allows."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from attn_numba.course.finding import CheckFinding, Overspend
from attn_numba.course.task import Budget, Case
from attn_numba.sim.report import Counters, Line, Report


def _total(reports: list[Report]) -> Counters:
    return sum((report.counters for report in reports), Counters())


# The counts that belong to no line. A budget can bound these, and any other of the simulator's counters.
_OF_THE_CASE: dict[str, Callable[[list[Report]], int]] = {
    "launches": len,
    "shared_bytes": lambda reports: max(report.shared_bytes for report in reports),
    "local_bytes": lambda reports: max(report.local_bytes for report in reports),
    "storing_blocks": lambda reports: max(
        math.ceil(report.counters.storing_threads / math.prod(report.block)) for report in reports
    ),
    "storing_threads": lambda reports: _total(reports).storing_threads,
    "shared_bytes_used": lambda reports: _total(reports).shared_bytes_used,
    "block_barriers": lambda reports: _total(reports).barriers - _total(reports).mbarrier_arrivals,
    "bytes_per_load": lambda reports: _total(reports).global_load_bytes // max(1, _total(reports).global_load_requests),
}
_WORDS = {  # where the name does not say it to a beginner
    "arithmetic": "floating-point instructions",
    "async_copy_bytes": "bytes copied asynchronously",
    "block_barriers": "warps' arrivals at a syncthreads or a named barrier",
    "bytes_per_load": "bytes in a warp's average load",
    "global_load_bytes": "bytes loaded from global memory",
    "handed_over_bytes": "bytes handed from one warp to another at an mbarrier",
    "local_bytes": "bytes in a thread's local arrays",
    "overlapped_arithmetic": "floating-point instructions run while a copy is in flight",
    "overlapped_shared_stores": "stores to shared memory that can run while another warp reads",
    "shared_bytes": "bytes of shared memory that a block takes",
    "shared_bytes_used": "different bytes read from shared memory",
    "storing_blocks": "blocks that the working threads fill",
    "storing_threads": "threads that store a result",
}


def overspent(file: Path, case: Case, reports: list[Report]) -> Iterator[CheckFinding]:
    for budget in case.budgets:
        by_line: Counter[Line] = Counter()
        if budget.counter in _OF_THE_CASE:
            count = _OF_THE_CASE[budget.counter](reports)
        else:
            for report in reports:
                by_line.update({line: getattr(one, budget.counter) for line, one in report.counters_by_line.items()})
            count = by_line.total()
        if not budget.at_least <= count <= budget.at_most:
            yield _finding(file, budget, count, by_line)


def _finding(file: Path, budget: Budget, count: int, by_line: Counter[Line]) -> CheckFinding:
    too_many = count > budget.at_most
    limit = int(budget.at_most if too_many else budget.at_least)
    what = _WORDS.get(budget.counter, budget.counter.replace("_", " "))
    message = f"The numbers are right, but the count of {what} is {count:,}, and "
    message += f"the budget is {limit:,}." if too_many else f"the exercise asks for at least {limit:,}."
    place: tuple[str, int | None] = str(file), None
    if too_many and by_line:
        ((place, most),) = by_line.most_common(1)
        message += f" Line {place[1]} costs the most: {most:,}."
    overspend = Overspend(budget.counter, count, limit)
    return CheckFinding("over-budget", *place, f"{message} {budget.why}", budget=overspend)
