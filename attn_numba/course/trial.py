"""Running a file through a task's cases on one device. This happens in the worker's process."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from attn_numba.course import answer, blame, diagnosis, evidence
from attn_numba.course.finding import Finding, Trial
from attn_numba.course.host_trial import run_host_case
from attn_numba.course.kernel_trial import Outcome, Runner
from attn_numba.course.process import PREPARATION_LIMIT, Job, Step
from attn_numba.course.stage import Stage, open_stage
from attn_numba.course.task import Case


def run_trial(job: Job, begin: Callable[[Step], None]) -> Trial:
    """`begin` is told of each step before it starts, so that a step that never ends can be named."""
    return _Session(job, begin).run()


class _Session:
    def __init__(self, job: Job, begin: Callable[[Step], None]) -> None:
        self.job, self.begin = job, begin
        self.cases = list(job.task.cases(np.random.default_rng(job.seed)))
        self.trial = Trial()
        self.title: str | None = None  # of the case that any findings belong to

    def run(self) -> Trial:
        try:
            if self.job.task.host:
                self._run_on_host()
            else:
                with open_stage(self.job.device, self.job.is_python) as stage:
                    self._run_kernels(Runner(self.job.file, stage, self._load(stage)))
        except BaseException as error:  # sys.exit() is a verdict too
            self.trial.findings = blame.explain(error, self.job.file)
        self.trial.findings = [replace(finding, case=self.title) for finding in self.trial.findings]
        return self.trial

    def _run_on_host(self) -> None:
        call = self._load_python()
        for case in self.cases:
            self._announce(case)
            if finding := run_host_case(self.job.file, call, case):
                self.trial.findings = [finding]
                return
            self.trial.cases_passed += 1

    def _run_kernels(self, runner: Runner) -> None:
        """Budgets come last: only an answer that is right in every case is told that it costs too much."""
        trial, outcomes = self.trial, []
        for case in self.cases:
            self._announce(case)
            outcomes.append(outcome := runner.run(case, first=not trial.cases_passed))
            trial.advice = _distinct([*trial.advice, *outcome.advice])
            if outcome.faults:
                break
            trial.cases_passed += 1
        else:
            outcome = next((one for one in outcomes if one.overspent), outcome)

        trial.findings, trial.right_by_luck = _distinct(outcome.faults) or outcome.overspent, outcome.right_by_luck
        if self.job.pictures:
            trial.evidence = evidence.gather(runner, outcome, next(iter(trial.findings), None))
        if trial.findings and trial.findings[0].kind == "wrong-result":
            trial.findings = [self._look_further(runner, outcome)]
        self.title = outcome.case.title

    def _look_further(self, runner: Runner, outcome: Outcome) -> Finding:
        """The smallest failing case is the one to debug, but it may take a larger one to tell which mistake it is."""
        ran = {line.file for report in outcome.reports for line in report.counters_by_line}
        own = sorted(name for name in ran | {str(self.job.file)} if blame.is_learners(name, self.job.file))
        finding = diagnosis.with_suspect_line(outcome.faults[0], outcome.out, own)
        if finding.mistake not in (None, diagnosis.NEVER_WRITTEN):
            return finding
        with suppress(Exception):
            for case in (case for case in self.cases[self.trial.cases_passed + 1 :] if case.mistakes):
                self._announce(case)
                again = runner.rerun(case)
                for later in again.faults if np.isfinite(again.out).any() else []:  # all NaN fits too many mistakes
                    if later.kind != "wrong-result":
                        return finding
                    if known := next((one for one in case.mistakes if one.name == later.mistake), None):
                        return diagnosis.named(
                            finding, known.name, f"{known.message} (A later case gives it away: {case.title}.)"
                        )
        return finding

    def _announce(self, case: Case) -> None:
        self.title = case.title
        self.begin(Step(self.job.task.time_limit, True, case.title, self.trial.cases_passed))

    def _load(self, stage: Stage) -> answer.Answer:
        if self.job.is_python:
            return self._load_python()
        self.begin(Step(PREPARATION_LIMIT, runs_file=True))
        if self.cases[0].launch:
            return answer.load_cuda_kernel(self.job.task, self.job.file, stage.device, self.cases[0])
        return answer.load_cuda_rung(self.job.file, stage.device)

    def _load_python(self) -> answer.Answer:
        self.begin(Step(self.job.task.time_limit, runs_file=True))
        return answer.load_python(self.job.task, self.job.file, list(self.cases[0].arguments), self.job.cell)


def _distinct(findings: Iterable[Finding]) -> list[Finding]:
    """The first of each kind at each line."""
    firsts: dict[tuple[str, str, int | None], Finding] = {}
    for finding in findings:
        firsts.setdefault((finding.kind, finding.file, finding.line), finding)
    return list(firsts.values())
