"""Running a file through a task's cases on one device. This happens in the worker's process."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from attn_numba import reference
from attn_numba.course import answer, blame
from attn_numba.course.finding import Finding, Trial
from attn_numba.course.process import PREPARATION_LIMIT, Job, Step
from attn_numba.course.stage import Stage, open_stage
from attn_numba.course.task import Case, Exercise
from attn_numba.sim.device import KernelFault


def run_trial(job: Job, begin: Callable[[Step], None]) -> Trial:
    """`begin` is told of each step before it starts, so that a step that never ends can be named."""
    cases = list(job.task.cases(np.random.default_rng(job.seed)))
    trial, title = Trial(), None
    try:
        with open_stage(job.device, python=job.file.suffix.lower() == ".py") as stage:
            call = _load(job, stage, cases[0], begin)
            for case in cases:
                title = case.title
                begin(Step(job.task.time_limit, runs_file=True, case=title))
                _run_case(job.file, stage, call, case, trial)
                if trial.findings:
                    break
                trial.cases_passed += 1
    except BaseException as error:  # sys.exit() is a verdict too
        trial.findings = blame.explain(error, job.file)
    trial.findings = [replace(finding, case=title) for finding in trial.findings]
    return trial


def _load(job: Job, stage: Stage, example: Case, begin: Callable[[Step], None]) -> answer.Answer:
    if job.file.suffix.lower() == ".py":
        begin(Step(job.task.time_limit, runs_file=True))
        return answer.load_python(job.task, job.file, list(example.arguments))
    begin(Step(PREPARATION_LIMIT, runs_file=True))
    if isinstance(job.task, Exercise):
        return answer.load_cuda_kernel(job.task, job.file, stage.device, example)
    return answer.load_cuda_rung(job.file, stage.device)


def _run_case(file: Path, stage: Stage, call: answer.Answer, case: Case, trial: Trial) -> None:
    arguments = [
        stage.place(name, value) if isinstance(value, np.ndarray) else value for name, value in case.arguments.items()
    ]
    stage.take_reports()  # launches that the file made while it was imported do not count
    with suppress(KernelFault):  # its report is among the others, as it is when the file itself catches the fault
        call(case, arguments)
    reports = stage.take_reports()

    for found in (found for report in reports or [] for found in report.findings):
        finding, known = blame.from_simulator(found), trial.advice if found.advice else trial.findings
        if all((finding.kind, finding.file, finding.line) != (old.kind, old.file, old.line) for old in known):
            known.append(finding)

    if trial.findings:
        trial.right_by_luck = all(report.finished for report in reports or []) and not any(_judge(file, stage, case))
    elif reports == []:
        message = "No kernel was launched. The answer has to come from one: kernel[blocks, threads](...)."
        trial.findings = [Finding("no-launch", str(file), None, message)]
    else:
        trial.findings = list(_judge(file, stage, case))[:1]


def _judge(file: Path, stage: Stage, case: Case) -> Iterator[Finding]:
    """What is wrong with the arrays after the call, causes before effects."""
    for name, before in case.arguments.items():
        if not isinstance(before, np.ndarray):
            continue
        if stage.overrun(name):
            yield Finding("out-of-bounds", str(file), None, f"Memory just outside {name} was written to.")
        if name != "out" and not np.array_equal(stage.fetch(name), before):
            yield Finding("input-changed", str(file), None, f"{name} was changed. Only out may be written to.")

    out = stage.fetch("out")
    verdict = reference.compare(out, case.exact, case.plain)
    if not verdict.ok:
        yield Finding("wrong-result", str(file), None, _describe_errors(out, case.exact, verdict.limit))


def _describe_errors(out: np.ndarray, exact: np.ndarray, limit: float) -> str:
    wrong = ~(np.abs(out - exact) <= limit)
    first = tuple(np.argwhere(wrong)[0])
    text = f"out[{', '.join(map(str, first))}] is {out[first]:.6g}, and should be {exact[first]:.6g} ± {limit:.2g}."
    if out.size > 1:
        text += f" Wrong elements: {wrong.sum():,} of {out.size:,}."
    if np.isnan(out[first]):
        text += " out starts full of NaN, so either nothing was stored there or the arithmetic gave NaN"
        text += " (0 / 0, inf / inf, inf - inf)."
    return text
