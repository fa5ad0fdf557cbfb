"""The three ways in which `attn bench` comes by a run: recorded, measured and predicted."""

from __future__ import annotations

import ctypes
import os
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from attn_numba.bench import Run, results
from attn_numba.bench.answers import ClimbStep, answer_file
from attn_numba.bench.suites import Suite
from attn_numba.cards import Card
from attn_numba.cli.errors import UsageError
from attn_numba.device import UnavailableError
from attn_numba.toolchain import CompileError
from attn_numba.workshop import find_root

if TYPE_CHECKING:
    from attn_numba.backward import BackwardPass
    from attn_numba.bench.measure.runner import Settings
    from attn_numba.ladder import Rung

Keep = Callable[[Run], None]


def with_our_answers(suite: Suite) -> Suite:
    """The climb's suite, with a step for each milestone. In a class's bundle that lacks the answers, it has none."""
    from attn_numba.course.workspace import catalogue, selection

    with suppress(UnavailableError):  # outside a workshop
        if selection.read(root := find_root()) and not (root / "solutions").is_dir():
            return suite
    milestones = [one for one in catalogue.EXERCISES.values() if one.kind == "milestone" and answer_file(one.name)]
    milestones.sort(key=lambda one: one.suffix != ".py")
    return suite._replace(steps=tuple(ClimbStep(one.name, one.after, one.capability) for one in milestones))


def recorded_run(suite: Suite) -> Run:
    run = results.recorded(suite.name)
    absent = [str(point) for point in suite.points if point not in run.points]
    absent += [version for version in suite.versions if version not in run.kernels]
    if absent:
        raise UnavailableError(
            f"Only a GPU can time {absent[0]}, and --predict gives the time model's figure. The recorded run "
            f"of the {suite.name} suite has {', '.join(run.kernels)} at {', '.join(map(str, run.points))}."
        )
    kernels = [kernel for kernel in run.kernels if kernel.split()[0] in (*run.steps, *suite.versions, *suite.peers)]
    return run.only(kernels, list(suite.points))


def measured_run(suite: Suite, kernels: list[Path], budget: float | None, keep: Keep) -> Run:
    from attn_numba.bench.studies import conduct

    with _output_to_stderr():
        own = _own_kernels(suite, kernels)
        with _with_progress_bar(keep) as settings:
            return conduct(suite, replace(settings, budget=budget or settings.budget), own)


def predicted_run(suite: Suite, kernels: list[Path], card: Card, places_only: bool, keep: Keep) -> Run:
    from attn_numba.bench.predict.runner import predict_places, predict_suite
    from attn_numba.sim.intercept import intercepted

    if reason := suite.why_not_predicted:
        raise UsageError(
            f"The {suite.name} suite cannot be predicted: {reason}. "
            f"`attn bench --recorded --suite {suite.name}` shows a run that was measured."
        )
    with _output_to_stderr():
        with intercepted(gpu=card.name):  # a file may ask about the GPU, or compile for it, as it is loaded
            own = _own_kernels(suite, kernels)
        with _with_progress_bar(keep) as settings:
            return (predict_places if places_only else predict_suite)(suite, card, settings, own)


@contextmanager
def _with_progress_bar(keep: Keep) -> Iterator[Settings]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    from attn_numba.bench.measure.runner import Settings

    console, command = Console(stderr=True), shlex.join(["attn", *sys.argv[1:]])
    columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("compiling", total=1)
        yield Settings(
            command, progress=lambda doing, share: bar.update(task, completed=share, description=doing), keep=keep
        )


def _own_kernels(suite: Suite, paths: list[Path]) -> list[Rung | BackwardPass]:
    from attn_numba import backward, ladder

    rungs = []
    for path in dict.fromkeys(paths):
        try:
            rung = backward.from_file(path) if suite.backward else ladder.from_file(path)
        except (UnavailableError, CompileError):
            raise
        except (Exception, SystemExit) as error:  # the file's own code has run
            raise UsageError(f"Cannot load {path}: {error}. `attn check --kernel` says more.") from None
        if rung is backward.PASSES["v1"]:  # which a file with none of its own borrows
            raise UsageError(
                f"{path} has no backward pass to time. That takes a Python file which defines "
                "attention_backward(grad, q, k, v, out, lse, dq, dk, dv, scale, causal)."
            )
        namesakes = sum(other.name == path.name for other in set(paths))
        rungs.append(replace(rung, name=str(path)) if namesakes > 1 else rung)
    return rungs


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """What someone's kernel prints, from the host or from the GPU, stays out of the report."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        if os.name == "posix":
            ctypes.CDLL(None).fflush(None)  # the driver prints through C's buffer
        os.dup2(saved, 1)
        os.close(saved)
