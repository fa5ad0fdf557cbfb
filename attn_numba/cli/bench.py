"""`attn bench`: check the kernels, then time them or predict their times."""

from __future__ import annotations

import json
import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from attn_numba.bench import SUITES, Run, results
from attn_numba.cli.arguments import AsJson, DeviceName, Keys, KvHeads, parse_card, parse_point
from attn_numba.cli.bench_runs import measured_run, predicted_run, recorded_run, with_our_answers
from attn_numba.cli.errors import UsageError
from attn_numba.device import UnavailableError

_PLOT_TYPES = (".png", ".svg", ".pdf")
SuiteName = StrEnum("SuiteName", list(SUITES))  # type: ignore[misc]
TypeName = StrEnum("TypeName", ["float16", "bfloat16", "float32"])


def bench(
    suite: Annotated[SuiteName, typer.Option(help="Which problems and kernels.")] = SuiteName["ladder"],
    shapes: Annotated[
        list[str] | None, typer.Option("--shape", metavar="BxHxNxD", help="In place of the suite's. May be repeated.")
    ] = None,
    causal: Annotated[bool, typer.Option("--causal", help="Mask the problems that --shape gives.")] = False,
    keys: Keys = None,
    kv_heads: KvHeads = None,
    dtype: Annotated[TypeName | None, typer.Option(help="With --shape: the element type, if not the suite's.")] = None,
    versions: Annotated[
        list[str] | None, typer.Option("--version", metavar="RUNG", help="Only these of ours. May be repeated.")
    ] = None,
    kernels: Annotated[
        list[Path] | None, typer.Option("--kernel", metavar="FILE", help="Add a kernel of your own. May be repeated.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --suite real: a model, its folder, or a captured .npz.")
    ] = None,
    device: Annotated[DeviceName, typer.Option(help="With cpu, do as if there were no GPU.")] = DeviceName.auto,
    recorded: Annotated[bool, typer.Option("--recorded", help="Show the recorded run, and measure nothing.")] = False,
    predict: Annotated[bool, typer.Option("--predict", help="Give the time model's times. Needs no GPU.")] = False,
    card: Annotated[
        str | None, typer.Option("--gpu", metavar="NAME", help="With --predict: the card, if not an H100.")
    ] = None,
    budget: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="For one kernel at one shape. By default 15.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw a chart: .png, .svg or .pdf.")] = None,
    saves: Annotated[
        list[Path] | None, typer.Option("--save", metavar="FILE", help="As .json, .csv or .md. May be repeated.")
    ] = None,
    compare: Annotated[
        tuple[Path, Path] | None, typer.Option(metavar="BEFORE AFTER", help="Set two runs saved as JSON side by side.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check each kernel's result, then time it beside PyTorch's. With no GPU, predict, or show a recorded run."""
    from rich.console import Console

    from attn_numba import gpu
    from attn_numba.backward import PASSES
    from attn_numba.bench import files, tables
    from attn_numba.ladder import VERSIONS

    if compare:
        if any((shapes, causal, keys, kv_heads, dtype, versions, kernels, model, recorded, predict, card, plot, saves)):
            raise UsageError("--compare reads two saved runs, and goes with no other option but --json.")
        return _compare(*compare, as_json)
    measuring = {"--recorded": recorded, "--device gpu": device == DeviceName.gpu, "--budget": budget is not None}
    if predict and (clash := next(filter(measuring.get, measuring), None)):
        raise UsageError(f"--predict measures nothing, so it goes without {clash}.")
    if recorded and kernels:
        raise UsageError(f"No recorded run has {kernels[0]}. Leave out --recorded, and it is timed or predicted.")
    if budget is not None and not 0 < budget <= 86_400:
        raise UsageError(f"--budget must be above 0 and at most 86400 seconds, not {budget:g}.")
    for path in saves or []:
        _check_target("--save", path, tuple(files.WRITERS))
    if plot:
        _check_target("--plot", plot, _PLOT_TYPES)
    chosen = SUITES[suite.value]
    if (kernels and not chosen.takes_files) or ((shapes or versions) and not chosen.points):
        raise UsageError(f"The {suite} suite has kernels of its own, and cannot take the ones or the shapes given.")
    if model is not None and not chosen.model:
        raise UsageError("--model names the model whose Q, K and V are the inputs, so it goes with --suite real.")
    if shapes and chosen.model:
        raise UsageError(f"The {suite} suite takes its shapes from the model, so it goes without --shape.")
    chosen = chosen._replace(model=model or chosen.model)
    shaping = {"--causal": causal, "--keys": keys, "--kv-heads": kv_heads, "--dtype": dtype}
    if shapes:
        points = (parse_point(text, causal, str(dtype or chosen.points[0].dtype), keys, kv_heads) for text in shapes)
        chosen = chosen._replace(points=tuple(dict.fromkeys(points)))
    elif flag := next(filter(shaping.get, shaping), None):
        raise UsageError(f"{flag} goes with --shape: a suite says itself what its problems are.")
    if versions:
        names = [name.strip() for text in versions for name in text.split(",")]
        known, which = (PASSES, ", which have a backward pass") if chosen.backward else (VERSIONS, "")
        if unknown := [name for name in names if name not in known]:
            raise UsageError(f"--version is {unknown[0]!r}: choose from {', '.join(known)}{which}.")
        chosen = chosen._replace(versions=tuple(name for name in known if name in names))
        if chosen.versions == ("decode",) and not shapes and not any(point.is_decoding for point in chosen.points):
            raise UsageError(
                f"decode is for up to {results.FEW_QUERIES} query rows, and the {suite} suite has no such problem. "
                "Give --suite decode, or a problem such as --shape 8x32x1x128 --keys 8192 --kv-heads 8."
            )
    elif chosen.name == "ladder" and any(point.is_decoding for point in chosen.points):
        chosen = chosen._replace(versions=(*chosen.versions, "decode"))

    def keep(run: Run) -> None:
        for path in saves or []:
            files.save(run, path)

    no_gpu = predict or recorded or device == DeviceName.cpu or (device == DeviceName.auto and not gpu.is_available())
    if chosen.name == "climb" and not recorded:
        chosen = with_our_answers(chosen)
        if predict and not (chosen.steps or kernels):
            raise UsageError("--predict needs our answers, which a class's bundle lacks. Give --recorded in its place.")
        no_gpu = no_gpu or not (chosen.steps or kernels)  # with no answers to time, the record stands in
    if predict or (no_gpu and kernels):
        places_only = bool(kernels) and chosen.name == "ladder" and not versions and "decode" not in chosen.versions
        if places_only and not shapes:
            chosen = chosen._replace(points=chosen.points[:1])
        run = predicted_run(chosen, kernels or [], parse_card("H100" if card is None else card), places_only, keep)
    elif card is not None:
        raise UsageError("--gpu names the card to predict for, so it goes with --predict.")
    elif no_gpu and model:
        raise UsageError(f"Only a GPU can time the inputs of {model}. Leave out --model to see the recorded run.")
    elif no_gpu:
        run = recorded_run(chosen)
    elif reason := gpu.why_unavailable():
        raise UnavailableError(f"There is no GPU to time: {reason}. Give --predict or --recorded in place of --device.")
    else:
        run = measured_run(chosen, kernels or [], budget, keep)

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
        pair = files.load(before), files.load(after)
    except ValueError as error:
        raise UsageError(f"{error}.") from None
    if pair[0].backward != pair[1].backward:
        one, other = (before, after) if pair[0].backward else (after, before)
        raise UsageError(f"{one} times the backward pass and {other} the forward pass, so they cannot be compared.")
    if not as_json:
        return Console().print(tables.render_comparison(*pair))
    rows = [
        {"kernel": change.kernel, **change.point._asdict(), "speedup": change.speedup}
        | {"before_ms": change.before and change.before.ms, "after_ms": change.after and change.after.ms}
        for change in results.changes(*pair)
    ]
    sides = {
        side: run.machine | {"predicted": run.predicted} for side, run in (("before", pair[0]), ("after", pair[1]))
    }
    print(json.dumps({"format": 1, **sides, "rows": rows}))
