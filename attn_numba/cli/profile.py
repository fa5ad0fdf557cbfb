"""`attn profile`: Nsight Compute's figures for several kernels, side by side, or else the time model's."""

from __future__ import annotations

import re
import shlex
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from attn_numba.bench import Point
from attn_numba.cards import CARDS, Card
from attn_numba.cli.arguments import AsJson, DeviceName, Keys, KvHeads, parse_card, parse_point
from attn_numba.cli.errors import CANNOT_RUN, UsageError
from attn_numba.device import UnavailableError

if TYPE_CHECKING:
    from attn_numba.bench.profile import Profile
    from attn_numba.bench.profile.listing import ChosenLine
    from attn_numba.bench.profile.subjects import Subject


class Dtype(StrEnum):
    float16 = "float16"
    float32 = "float32"


def profile(
    versions: Annotated[
        list[str] | None, typer.Argument(metavar="VERSION", help="Such as: unfused fused4x4", show_default=False)
    ] = None,
    files: Annotated[
        list[Path] | None, typer.Option("--kernel", metavar="FILE", help="Your own, .py or .cu. May be repeated.")
    ] = None,
    shape: Annotated[
        str | None, typer.Option(metavar="BxHxNxD", help="By default, one that suits the kernels.")
    ] = None,
    dtype: Annotated[Dtype | None, typer.Option(help="By default float16, or float32 with fused4x4.")] = None,
    causal: Annotated[bool, typer.Option("--causal", help="Mask the problem.")] = False,
    keys: Keys = None,
    kv_heads: KvHeads = None,
    device: Annotated[
        DeviceName, typer.Option(help="With cpu: predict, and count on the simulator.")
    ] = DeviceName.auto,
    card: Annotated[
        str | None, typer.Option("--gpu", metavar="NAME", help="Predict for this card, and measure nothing.")
    ] = None,
    lines: Annotated[
        list[str] | None,
        typer.Option("--line", metavar="[FILE:]N", help="Predict, and show a line's machine code. May be repeated."),
    ] = None,
    recorded: Annotated[bool, typer.Option("--recorded", help="Show a recorded profile, and measure nothing.")] = False,
    as_markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
    as_json: AsJson = False,
) -> None:
    """Set kernels side by side under Nsight Compute, and say what limits each. With no counters, predict."""
    from rich.console import Console

    from attn_numba import gpu
    from attn_numba.bench.profile import report
    from attn_numba.bench.profile.subjects import SMALL, default_point, find_recorded

    if as_json and as_markdown:
        raise UsageError("Give --json or --markdown, and not both.")
    if flag := "--gpu" if card is not None else "--line" if lines else "":
        if clash := "--recorded" if recorded else "--device gpu" if device == DeviceName.gpu else "":
            raise UsageError(f"{flag} asks for a prediction, so it goes without {clash}.")
        device = DeviceName.cpu
    chosen, named_card = list(map(_parse_line, lines or [])), None if card is None else parse_card(card)
    subjects = _subjects(versions or [], files or [])
    point = default_point(subjects, dtype and dtype.value)._replace(causal=causal)
    if shape is not None:
        point = parse_point(shape, causal, point.dtype, keys, kv_heads)
    elif keys or kv_heads:
        raise UsageError("--keys and --kv-heads go with --shape.")
    _check_fit(subjects, point)

    # SMALL is chosen only to spare the profiler time, so a larger record serves as well.
    shipped = find_recorded(subjects, point, any_shape=shape is None and (recorded or point.shape == SMALL.shape))
    if recorded or (shipped and device == DeviceName.auto and not gpu.is_available()):
        found = shipped or _refuse_recorded()
    else:
        found = _profiled(subjects, point, device, named_card, flag)
        if found.no_counters and not as_json and find_recorded(subjects, point, any_shape=shape is None):
            print("With --recorded, this command shows a whole profile from another machine.", file=sys.stderr)

    if as_json or as_markdown:
        print(report.to_json(found) if as_json else report.markdown(found, chosen))
    else:
        Console().print(report.render(found, chosen))
    statuses = {version.status for version in found.versions}
    raise typer.Exit(1 if statuses & {"wrong", "failed"} else 0 if "ok" in statuses else CANNOT_RUN)


def _parse_line(text: str) -> ChosenLine:
    from attn_numba.bench.profile.listing import ChosenLine

    if not (found := re.fullmatch(r"(?:(.+):)?([1-9][0-9]{0,8})", text.strip())):
        raise UsageError(f"--line is {text!r}: give a line's number, or a file and one, as in 42 or mine.py:42.")
    return ChosenLine(int(found[2]), found[1] or "")


def _subjects(versions: list[str], files: list[Path]) -> list[Subject]:
    from attn_numba.bench.profile.subjects import Subject
    from attn_numba.ladder import VERSIONS

    names = list(dict.fromkeys(name.strip() for text in versions for name in text.split(",") if name.strip()))
    if not names and not files:
        raise UsageError("Name what to profile, as in `attn profile unfused fused4x4`, or give --kernel FILE.")
    if unknown := [name for name in names if name not in VERSIONS]:
        raise UsageError(f"{unknown[0]!r} is not one of {', '.join(VERSIONS)}. A file goes after --kernel.")
    for file in files:
        if not file.is_file():
            raise UsageError(f"--kernel is {file}, and there is no such file.")
        if file.suffix.lower() not in (".py", ".cu"):
            raise UsageError(f"--kernel is {file}: its name must end in .py or .cu.")
    unique = {file.resolve(): file for file in files}
    short = len({file.name for file in unique.values()}) == len(unique)
    return [*map(Subject, names), *(Subject(file.name if short else str(file), str(at)) for at, file in unique.items())]


def _check_fit(subjects: list[Subject], point: Point) -> None:
    """What no device could change is refused before anything slow starts."""
    from attn_numba.ladder import VERSIONS

    for rung in (VERSIONS[subject.name] for subject in subjects if not subject.file):
        if point.dtype not in rung.dtypes:
            raise UsageError(
                f"{rung.name} takes {' or '.join(rung.dtypes)}, and this profile is in {point.dtype}. "
                "Kernels side by side share one type: profile the two kinds apart, or set --dtype."
            )
        if point.shape[3] > rung.dims[-1]:
            raise UsageError(f"--shape has dim {point.shape[3]}, and {rung.name} takes {rung.dims[-1]} at most.")


def _refuse_recorded() -> Profile:
    from attn_numba.bench.profile import results

    shipped = map(results.recorded, results.recorded_names())
    each = (f"{' '.join(version.name for version in one.versions)} at {one.point}" for one in shipped)
    raise UnavailableError(f"No recorded profile covers this. They are of {'; '.join(each)}.")


def _profiled(subjects: list[Subject], point: Point, device: DeviceName, card: Card | None, flag: str) -> Profile:
    """`flag` is the option that asks for a prediction, if one does."""
    from rich.console import Console
    from rich.text import Text

    from attn_numba import gpu
    from attn_numba.bench.profile.estimate import estimate
    from attn_numba.bench.profile.measure import measure
    from attn_numba.bench.profile.ncu import NoCounters

    command, console = shlex.join(["attn", *sys.argv[1:]]), Console(stderr=True)
    absent = gpu.why_unavailable()
    if absent and device == DeviceName.gpu:
        raise UnavailableError(f"There is no GPU to profile on: {absent}. Leave out --device to see what can be had.")
    why = f"{flag} asks for a prediction" if flag else "--device is cpu" if device == DeviceName.cpu else absent
    if not why:
        try:
            with console.status(f"profiling at {point}; if it takes too long, give a smaller --shape"):
                return measure(subjects, point, command)
        except NoCounters as refusal:
            why = str(refusal)
    if card or absent:
        card = card or CARDS["H100"]
        card = card._replace(name=f"NVIDIA {card.name}")
    with console.status("compiling") as status:
        return estimate(subjects, point, card or gpu.Gpu().card, why, command, lambda doing: status.update(Text(doing)))
