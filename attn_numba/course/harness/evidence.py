"""What a notebook draws its pictures from, as JSON: the costs, an access and the errors of the case that decided."""

from contextlib import suppress
from dataclasses import asdict
from typing import Any

import numpy as np

from attn_numba.course.finding import CheckFinding
from attn_numba.course.harness import diagnosis
from attn_numba.course.harness.kernel_cases import Outcome, Runner
from attn_numba.sim.report import Access, Counters, Line


def gather(runner: Runner, outcome: Outcome, finding: CheckFinding | None) -> dict[str, Any]:
    costs: dict[Line, Counters] = {}
    for report in outcome.reports:
        for line, counters in report.counters_by_line.items():
            costs[line] = costs.get(line, Counters()) + counters
    evidence: dict[str, Any] = {
        "case": outcome.case.title,
        "output": outcome.name,
        "costs": [[*line, {name: int(count) for name, count in asdict(one).items()}] for line, one in costs.items()],
    }
    if finding and finding.kind == "wrong-result":
        wrong = diagnosis.wrong_elements(outcome.out, outcome.case.outputs[outcome.name])
        evidence["errors"] = (wrong.astype(np.int8) + diagnosis.unwritten(outcome.out)).tolist()  # 2 is never written
    if finding and finding.budget and finding.line:
        accesses = _accesses(runner, outcome, Line(finding.file, finding.line))
        evidence["accesses"] = [asdict(access) for access in accesses]
    return evidence


def _accesses(runner: Runner, outcome: Outcome, line: Line) -> list[Access]:
    runner.harness.device.record = line
    with suppress(Exception):  # a picture is not worth a verdict
        return [access for report in runner.rerun(outcome.case).reports for access in report.accesses]
    return []
