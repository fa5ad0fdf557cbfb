"""`attn bench`: check the kernels, then time them."""

from __future__ import annotations

import ctypes
import json
import os
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from attn_numba.bench import SUITES, Run, results
from attn_numba.bench.suites import Suite
from attn_numba.cli.arguments import AsJson, DeviceName, Keys, KvHeads, parse_point
from attn_numba.cli.errors import UsageError
from attn_numba.device import UnavailableError
from attn_numba.toolchain import CompileError

if TYPE_CHECKING:
    from attn_numba.ladder import Rung

_PLOT_TYPES = (".png", ".svg", ".pdf")
SuiteName = StrEnum("SuiteName", list(SUITES))  # type: ignore[misc]


def bench(
    suite: Annotated[SuiteName, typer.Option(help="Which problems and kernels.")] = SuiteName["ladder"],
    shapes: Annotated[
        list[str] | None, typer.Option("--shape", metavar="BxHxNxD", help="In place of the suite's. May be repeated.")
    ] = None,
    causal: Annotated[bool, typer.Option("--causal", help="Mask the problems that --shape gives.")] = False,
    keys: Keys = None,
    kv_heads: KvHeads = None,
    versions: Annotated[
        list[str] | None, typer.Option("--version", metavar="RUNG", help="Only these of ours. May be repeated.")
    ] = None,
    kernels: Annotated[
        list[Path] | None, typer.Option("--kernel", metavar="FILE", help="Add a kernel of your own. May be repeated.")
    ] = None,
    device: Annotated[DeviceName, typer.Option(help="With cpu, the recorded run is shown.")] = DeviceName.auto,
    recorded: Annotated[bool, typer.Option("--recorded", help="Show the recorded run, and measure nothing.")] = False,
    budget: Annotated[float, typer.Option(metavar="SECONDS", help="For one kernel at one shape.")] = 15,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw a chart: .png, .svg or .pdf.")] = None,
    saves: Annotated[
        list[Path] | None, typer.Option("--save", metavar="FILE", help="As .json, .csv or .md. May be repeated.")
    ] = None,
    compare: Annotated[
        tuple[Path, Path] | None, typer.Option(metavar="BEFORE AFTER", help="Set two runs saved as JSON side by side.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check each kernel's result, then time it beside PyTorch's. With no GPU, show a recorded run."""
    from rich.console import Console

    from attn_numba import gpu
    from attn_numba.bench import files, tables
    from attn_numba.ladder import VERSIONS

    if compare:
        if shapes or causal or keys or kv_heads or versions or kernels or recorded or plot or saves:
            raise UsageError("--compare reads two saved runs, and goes with no other option but --json.")
        return _compare(*compare, as_json)
    if not 0 < budget <= 86_400:
        raise UsageError(f"--budget must be above 0 and at most 86400 seconds, not {budget:g}.")
    for path in saves or []:
        _check_target("--save", path, tuple(files.WRITERS))
    if plot:
        _check_target("--plot", plot, _PLOT_TYPES)
    chosen = SUITES[suite.value]
    if (kernels and not chosen.takes_files) or ((shapes or versions) and not chosen.points):
        raise UsageError(f"The {suite} suite has kernels of its own, and cannot take the ones or the shapes given.")
    if shapes:
        points = (parse_point(text, causal, chosen.points[0].dtype, keys, kv_heads) for text in shapes)
        chosen = chosen._replace(points=tuple(dict.fromkeys(points)))
    elif flag := "--causal" if causal else "--keys" if keys else "--kv-heads" if kv_heads else "":
        raise UsageError(f"{flag} goes with --shape: a suite says itself what its problems are.")
    if versions:
        names = [name.strip() for text in versions for name in text.split(",")]
        if unknown := [name for name in names if name not in VERSIONS]:
            raise UsageError(f"--version is {unknown[0]!r}: choose from {', '.join(VERSIONS)}.")
        chosen = chosen._replace(versions=tuple(name for name in VERSIONS if name in names))

    def keep(run: Run) -> None:
        for path in saves or []:
            files.save(run, path)

    if recorded or device == DeviceName.cpu or (device == DeviceName.auto and not gpu.is_available()):
        if kernels:
            raise UnavailableError(
                f"Only a GPU can time {kernels[0]}: the simulator's speed says nothing about a kernel's. "
                "`attn check --kernel` checks it here, and `attn profile --kernel` counts its costs."
            )
        run = _recorded(chosen)
    elif reason := gpu.why_unavailable():
        raise UnavailableError(f"There is no GPU to time: {reason}. `attn bench --recorded` shows a recorded run.")
    else:
        run = _measured(chosen, kernels or [], budget, keep)

    if as_json:
        print(run.to_json())
    else:
        Console().print(tables.render(run))
    if run.rows:
        keep(run)
    if run.rows and plot:
        from attn_numba.viz.charts import chart

        chart(run).savefig(plot, dpi=150)
    raise typer.Exit(1 if run.stopped or any(row.status in ("wrong", "failed") for row in run.rows) else 0)


def _check_target(option: str, path: Path, suffixes: tuple[str, ...]) -> None:
    """Before the run, which may take minutes."""
    if path.suffix.lower() not in suffixes:
        raise UsageError(f"{option} is {path}: its name must end in {', '.join(suffixes)}.")
    if not path.parent.is_dir():
        raise UsageError(f"{option} is {path}, but there is no folder {path.parent}.")
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise UsageError(f"{option} is {path}, which cannot be written.")


def _compare(before: Path, after: Path, as_json: bool) -> None:
    from rich.console import Console

    from attn_numba.bench import files, tables

    try:
        runs = files.load(before), files.load(after)
    except ValueError as error:
        raise UsageError(f"{error}.") from None
    if not as_json:
        return Console().print(tables.render_comparison(*runs))
    rows = [
        {"kernel": change.kernel, **change.point._asdict(), "speedup": change.speedup}
        | {"before_ms": change.before and change.before.ms, "after_ms": change.after and change.after.ms}
        for change in results.changes(*runs)
    ]
    print(json.dumps({"format": 1, "before": runs[0].machine, "after": runs[1].machine, "rows": rows}))


def _recorded(suite: Suite) -> Run:
    run = results.recorded(suite.name)
    absent = [str(point) for point in suite.points if point not in run.points]
    absent += [version for version in suite.versions if version not in run.kernels]
    if absent:
        raise UnavailableError(
            f"Only a GPU can time {absent[0]}: the simulator's speed says nothing about a kernel's. The recorded run "
            f"of the {suite.name} suite has {', '.join(run.kernels)} at {', '.join(map(str, run.points))}."
        )
    kernels = [kernel for kernel in run.kernels if kernel.split()[0] in (*suite.versions, *suite.peers)]
    return run.only(kernels, list(suite.points))


def _measured(suite: Suite, kernels: list[Path], budget: float, keep: Callable[[Run], None]) -> Run:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    from attn_numba.bench.measure.runner import Settings
    from attn_numba.bench.studies import conduct

    console, command = Console(stderr=True), shlex.join(["attn", *sys.argv[1:]])
    columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task("compiling", total=1)

    def progress(doing: str, share: float) -> None:
        bar.update(task, completed=share, description=doing)

    with _output_to_stderr():
        own = _own_rungs(kernels)
        with bar:
            return conduct(suite, Settings(command, budget, progress, keep), own)


def _own_rungs(paths: list[Path]) -> list[Rung]:
    from attn_numba import ladder

    rungs = []
    for path in dict.fromkeys(paths):
        try:
            rung = ladder.from_file(path)
        except (UnavailableError, CompileError):
            raise
        except (Exception, SystemExit) as error:  # the file's own code has run
            raise UsageError(f"Cannot load {path}: {error}. `attn check --kernel` says more.") from None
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
        yield
    finally:
        sys.stdout.flush()
        if os.name == "posix":
            ctypes.CDLL(None).fflush(None)  # the driver prints through C's buffer
        os.dup2(saved, 1)
        os.close(saved)
