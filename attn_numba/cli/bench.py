"""`attn bench`: check the kernels, then time them."""

from __future__ import annotations

import re
import shlex
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from attn_numba.cli.check import DeviceName
from attn_numba.cli.errors import UsageError
from attn_numba.device import UnavailableError

if TYPE_CHECKING:
    from attn_numba.bench import Run
    from attn_numba.bench.suites import Suite

_PLOT_TYPES = (".png", ".svg", ".pdf")
_MAX_ELEMENTS = 2**35  # in each of q, k and v: 64 GiB


class SuiteName(StrEnum):
    ladder = "ladder"
    peers = "peers"
    edges = "edges"
    tricks = "tricks"


def bench(
    suite: Annotated[SuiteName, typer.Option(help="Which problems and kernels.")] = SuiteName.ladder,
    shapes: Annotated[
        list[str] | None, typer.Option("--shape", metavar="BxHxNxD", help="In place of the suite's. May be repeated.")
    ] = None,
    causal: Annotated[bool, typer.Option("--causal", help="Mask the problems that --shape gives.")] = False,
    versions: Annotated[
        list[str] | None, typer.Option("--version", metavar="RUNG", help="Only these of ours. May be repeated.")
    ] = None,
    device: Annotated[DeviceName, typer.Option(help="With cpu, the recorded run is shown.")] = DeviceName.auto,
    recorded: Annotated[bool, typer.Option("--recorded", help="Show the recorded run, and measure nothing.")] = False,
    budget: Annotated[float, typer.Option(metavar="SECONDS", help="For one kernel at one shape.")] = 15,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw a chart: .png, .svg or .pdf.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")] = False,
) -> None:
    """Check each kernel's result, then time it beside PyTorch's. With no GPU, show a recorded run."""
    from rich.console import Console

    from attn_numba import gpu
    from attn_numba.bench.table import render

    if not 0 < budget <= 86_400:
        raise UsageError(f"--budget must be above 0 and at most 86400 seconds, not {budget:g}.")
    if plot and plot.suffix.lower() not in _PLOT_TYPES:
        raise UsageError(f"--plot is {plot}: its name must end in {', '.join(_PLOT_TYPES)}.")
    if plot and not plot.parent.is_dir():
        raise UsageError(f"--plot is {plot}, but there is no folder {plot.parent}.")
    chosen = _chosen(suite.value, shapes or [], causal, versions or [])

    if recorded or device == DeviceName.cpu or (device == DeviceName.auto and not gpu.is_available()):
        run = _recorded(suite.value, chosen)
    elif reason := gpu.why_unavailable():
        raise UnavailableError(f"There is no GPU to time: {reason}. `attn bench --recorded` shows a recorded run.")
    else:
        run = _measured(suite.value, chosen, budget)

    if as_json:
        print(run.to_json())
    else:
        Console().print(render(run))
    if plot:
        from attn_numba.viz.charts import chart

        chart(run).savefig(plot, dpi=150)
    raise typer.Exit(1 if any(row.status == "wrong" for row in run.rows) else 0)


def _chosen(name: str, shapes: list[str], causal: bool, versions: list[str]) -> Suite:
    from attn_numba.bench import SUITES, Point
    from attn_numba.ladder import VERSIONS

    suite = SUITES[name]
    if causal and not shapes:
        raise UsageError("--causal goes with --shape: a suite says itself which of its problems are causal.")
    if shapes:
        suite = suite._replace(points=tuple(dict.fromkeys(Point(_shape(text), causal) for text in shapes)))
    if versions:
        names = [name.strip() for text in versions for name in text.split(",")]
        if unknown := [name for name in names if name not in VERSIONS]:
            raise UsageError(f"--version is {unknown[0]!r}: choose from {', '.join(VERSIONS)}.")
        suite = suite._replace(versions=tuple(name for name in VERSIONS if name in names))
    return suite


def _shape(text: str) -> tuple[int, int, int, int]:
    found = re.fullmatch(r"\s*[x×,]\s*".join([r"([1-9][0-9]{0,9})"] * 4), text.strip().lower())
    if not found:
        raise UsageError(f"--shape is {text!r}: give batch, heads, length and dim, each 1 or more, as in 1x12x4096x64.")
    batch, heads, length, dim = map(int, found.groups())
    if batch * heads * length * dim > _MAX_ELEMENTS:
        raise UsageError(f"--shape is {text}: that is more than the limit of {_MAX_ELEMENTS:,} elements.")
    return batch, heads, length, dim


def _recorded(name: str, suite: Suite) -> Run:
    from attn_numba.bench import recorded

    run = recorded(name)
    absent = [str(point) for point in suite.points if point not in run.points]
    absent += [version for version in suite.versions if version not in run.kernels]
    if absent:
        raise UnavailableError(
            f"Only a GPU can time {absent[0]}: the simulator's speed says nothing about a kernel's. The recorded run "
            f"of the {name} suite has {', '.join(run.kernels)} at {', '.join(map(str, run.points))}."
        )
    kernels = [kernel for kernel in run.kernels if kernel.split()[0] in (*suite.versions, *suite.peers)]
    return run.only(kernels, list(suite.points))


def _measured(name: str, suite: Suite, budget: float) -> Run:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    from attn_numba.bench.contestants import line_up
    from attn_numba.bench.runner import measure

    console = Console(stderr=True)
    columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("compiling", total=None)
        contestants = line_up(suite)
        bar.update(task, total=len(suite.points) * (len(contestants) + 1), completed=-1)
        command = shlex.join(["attn", *sys.argv[1:]])
        return measure(
            name,
            suite.points,
            contestants,
            command,
            budget,
            lambda doing: bar.update(task, advance=1, description=doing),
        )
