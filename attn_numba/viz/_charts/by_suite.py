"""The charts that suites name. Each says whose figures it shows, and a prediction is hatched or hollow."""

from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from operator import attrgetter
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

from attn_numba.bench import Point, Row, Run
from attn_numba.bench.results import MEMORY_CEILING, deterministic
from attn_numba.bench.suites import RIVALS
from attn_numba.ladder import RUNGS
from attn_numba.viz._charts import marks, serving
from attn_numba.viz._charts.climb import our_climb
from attn_numba.viz._render import style

_PEER_TITLES = {
    "numpy-cpu": "NumPy, on the CPU",
    "torch-unfused": "PyTorch, unfused",
    "sdpa-math": "SDPA math",
    "sdpa-efficient": "SDPA memory-efficient",
    "sdpa-flash": "SDPA FlashAttention-2",
    "sdpa-cudnn": "SDPA cuDNN",
}
_PANELS_A_ROW = 3
_COLOURS = (style.BLUE, style.RED, style.GREEN, style.PINK, style.ORANGE, style.SKY, style.INK)
_MARKERS = "os^Dv<>Ph*X"
_PLAIN = FuncFormatter(lambda value, _: f"{value:,g}")


def ladder(run: Run, method: str = marks.METHOD) -> Figure:
    """A bar for each kernel, in a panel for each problem."""
    columns = min(len(run.points), _PANELS_A_ROW)
    rows = -(-len(run.points) // columns)
    figure = style.figure(max(6.5, 2 + 3.2 * columns), 0.6 + rows * (0.9 + 0.27 * len(run.kernels)))
    panels = figure.subplots(rows, columns, sharey=True, sharex=True, squeeze=False).ravel()
    speeds = [row.tflops for row in run.rows if row.tflops] or [1.0]
    for axes, point in zip(panels, run.points, strict=False):
        _bars(axes, run, point, min(speeds), max(speeds))
    for axes in panels[len(run.points) :]:
        axes.set_visible(False)
    return _signed(figure, run, method)


def load(run: Run) -> Figure:
    return ladder(run, "Median device time under an unbroken load, once the clock has settled.")


def _bars(axes: Axes, run: Run, point: Point, slowest: float, fastest: float) -> None:
    style.tidy(axes)
    wide = fastest > 30 * slowest
    left, right = (slowest / 3, fastest * 8) if wide else (0, fastest * 1.2)
    axes.set_xscale("log" if wide else "linear")
    axes.set(xlim=(left, right), ylim=(len(run.kernels) - 0.4, -0.6))
    for row in run.at(point):
        place, end = run.kernels.index(row.kernel), row.tflops or left
        axes.barh(place, end - left, 0.7, left, **marks.bar(style.GREY if row.is_peer else style.BLUE, run.predicted))
        label = f"{row.tflops:.3g}" if row.tflops else row.status.replace("-", " ")
        colour = style.INK if row.tflops else style.GREY
        axes.annotate(label, (end, place), (3, 0), textcoords="offset points", va="center", fontsize=8, color=colour)
    axes.set_yticks(range(len(run.kernels)), [_title(kernel) for kernel in run.kernels], parse_math=False)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.set_xlabel(run.heading(_unit(run)) + (", log scale" if wide else ""), fontsize=9, color=style.INK)
    axes.set_title(str(point), fontsize=10, color=style.INK)


def climb(run: Run) -> Figure:
    return our_climb(run)


def decode(run: Run) -> Figure:
    return serving.decode(run)


def cliffs(run: Run) -> Figure:
    return serving.cliffs(run)


def against_rivals(run: Run) -> Figure:
    """Speed against length, in a panel for each dim and mask. A rung is solid, and its rival dashed."""
    looks: dict[str, tuple[str, str, str]] = {}
    for (ours, rival), colour in zip(reversed(RIVALS.items()), _COLOURS, strict=False):
        looks |= {ours: (colour, "o", "-"), deterministic(ours): (colour, "^", "-."), rival: (colour, "x", "--")}
    others = (kernel for kernel in run.kernels if kernel not in looks)
    looks |= {kernel: (colour, "s", "-") for kernel, colour in zip(others, cycle(_COLOURS[len(RIVALS) :]))}
    kinds = list(dict.fromkeys((point.shape[3], point.causal) for point in run.points))
    figure = style.figure(max(6.5, 2.8 * len(kinds)), 3.9)
    panels = figure.subplots(1, len(kinds), sharey=True, squeeze=False)[0]
    lines = {}
    for axes, (dim, causal) in zip(panels, kinds, strict=True):
        style.tidy(axes)
        points = [point for point in run.points if (point.shape[3], point.causal) == (dim, causal)]
        for kernel, look in looks.items():
            if timed := [(points.index(row.point), row.tflops) for row in run.only([kernel], points).rows if row.ms]:
                line = marks.line(*look, run.predicted)
                (lines[kernel],) = axes.plot(*zip(*timed, strict=True), markersize=4, label=_title(kernel), **line)
        lengths = (point.shape[2] for point in points)
        axes.set_xticks(range(len(points)), [f"{n // 1024}k" if n % 1024 == 0 else str(n) for n in lengths])
        axes.set_title(f"dim {dim}{', causal' if causal else ''}", fontsize=10, color=style.INK)
        axes.set_xlabel("length", fontsize=9, color=style.INK)
        axes.grid(axis="y", color=style.FAINT)
    panels[0].set_ylim(bottom=0)
    panels[0].set_ylabel(run.heading(_unit(run)), fontsize=9, color=style.INK)
    _legend(figure, list(lines.values()), "outside upper center", 2 if run.backward else 4)
    return _signed(figure, run)


def backward(run: Run) -> Figure:
    """Bars, where no dim and mask has two lengths to draw a line through."""
    kinds = {(point.shape[3], point.causal) for point in run.points}
    return ladder(run) if len(kinds) == len(run.points) else against_rivals(run)


def sweep(run: Run) -> Figure:
    """Latency, TFLOP/s and GB/s against length, in a column for each dim, and against batch in one more."""
    first_batch = run.points[0].shape[0]
    by_length = [point for point in run.points if point.shape[0] == first_batch]
    dims = dict.fromkeys(point.shape[3] for point in by_length)
    columns = [(f"dim {dim}", 2, [point for point in by_length if point.shape[3] == dim]) for dim in dims]
    for rest in dict.fromkeys(point.shape[1:] for point in run.points if point not in by_length):
        columns.append((f"length {rest[1]:,}, dim {rest[2]}", 0, [p for p in run.points if p.shape[1:] == rest]))

    figure = style.figure(max(6.5, 2.7 * len(columns)), 7.2)
    panels = figure.subplots(3, len(columns), sharex="col", sharey="row", squeeze=False)
    for row_of_panels, (unit, field) in zip(
        panels, (("ms", "ms"), ("TFLOP/s", "tflops"), ("GB/s", "gbps")), strict=True
    ):
        for axes, (heading, axis, points) in zip(row_of_panels, columns, strict=True):
            _lines(axes, run, points, axis, attrgetter(field))
            if unit == "ms":
                axes.set_yscale("log")
                axes.yaxis.set_major_formatter(_PLAIN)
                axes.set_title(heading, fontsize=10, color=style.INK)
            if unit == "GB/s":
                axes.set_xlabel("length" if axis else "batch", fontsize=9, color=style.INK)
        row_of_panels[0].set_ylabel(run.heading(unit), fontsize=9, color=style.INK)
    _legend(figure, panels[0, 0].get_lines(), "outside upper center", 5)
    return _signed(figure, run)


def memory(run: Run) -> Figure:
    figure = style.figure(8, 4.2)
    axes = figure.subplots()
    _lines(axes, run, run.points, 2, lambda row: row.peak_bytes and row.peak_bytes / 2**20)
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter(_PLAIN)
    axes.set_xlabel("length", fontsize=9, color=style.INK)
    axes.set_ylabel("peak MiB", fontsize=9, color=style.INK)
    for length in {row.point.shape[2] for row in run.rows if row.status == "out-of-memory"}:
        place: dict[str, Any] = {"xycoords": ("data", "axes fraction"), "ha": "center", "va": "top"}
        axes.annotate("out of\nmemory", (length, 0.99), fontsize=8, color=style.RED, **place)
    _legend(figure, axes.get_lines(), "outside right center", 1)
    return _signed(figure, run, "Inputs and output included. Equal peaks overlap.")


def roofline(run: Run) -> Figure:
    figure = style.figure(9, 5.6)
    axes = figure.subplots()
    style.tidy(axes)
    intensities = [row.intensity for row in run.rows]
    left, right = min(intensities) / 3, max(intensities) * 4
    arithmetic = sorted((value, name) for name, value in run.ceilings.items() if name != MEMORY_CEILING)
    if arithmetic:
        slope = run.ceilings[MEMORY_CEILING] / 1e3
        x = np.geomspace(left, right, 400)
        for (value, name), dashes in zip(reversed(arithmetic), cycle(("-", "--", "-.", ":"))):
            label = f"{name}: {value:,.0f} TFLOP/s"
            axes.plot(x, np.minimum(value, slope * x), dashes, color=style.GREY, linewidth=1, label=label)
        words = f"memory: {run.ceilings[MEMORY_CEILING]:,.0f} GB/s"
        corner = arithmetic[-1][0] / slope
        axes.annotate(
            words, (corner / 3, slope * corner / 3), (-4, 4), textcoords="offset points", ha="right", fontsize=8
        )
    for kernel, look in _looks(run):
        rows = [row for row in run.only([kernel]).rows if row.ms]
        look["label"] += f" ({ceiling})" if (ceiling := run.ceiling_of(kernel)) else ""
        axes.plot([row.intensity for row in rows], np.array([row.tflops for row in rows]), linewidth=0.6, **look)
    axes.set(xscale="log", yscale="log", xlim=(left, right))
    axes.xaxis.set_major_formatter(_PLAIN)
    axes.yaxis.set_major_formatter(_PLAIN)
    axes.set_xlabel("operations a byte that the kernel must move", fontsize=9, color=style.INK)
    axes.set_ylabel(run.heading("TFLOP/s"), fontsize=9, color=style.INK)
    _legend(figure, axes.get_lines(), "outside right center", 1)
    return _signed(figure, run, "The ceilings are measured too. Each kernel's own is in brackets.")


def mistakes(run: Run) -> Figure:
    claims = [
        (claim.kernel, ratio)
        for point in run.points
        for claim in run.at(point)[1:]
        if (ratio := run.ratio(run.at(point)[0].kernel, claim.kernel, point))
    ]
    figure = style.figure(7.5, 1.2 + 0.4 * len(claims))
    axes = figure.subplots()
    style.tidy(axes)
    for place, (_, ratio) in enumerate(claims):
        axes.barh(place, ratio - 1, 0.6, 1, color=style.RED if ratio > 1 else style.BLUE)
        axes.annotate(
            f"{ratio:,.3g}×" if ratio < 999 else f"{ratio:,.0f}×",
            (max(ratio, 1), place),
            (4, 0),
            textcoords="offset points",
            va="center",
            fontsize=8,
        )
    axes.axvline(1, color=style.INK, linewidth=0.8)
    axes.set_xscale("log")
    axes.margins(x=0.15)
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter(_PLAIN)
    axes.set_yticks(range(len(claims)), [name for name, _ in claims])
    axes.set_xlabel("the time claimed, over the time measured with care", fontsize=9, color=style.INK)
    return _signed(figure, run, "")


def _looks(run: Run) -> Iterator[tuple[str, dict[str, Any]]]:
    for kernel, colour, marker in zip(run.kernels, cycle(_COLOURS), cycle(_MARKERS)):
        dashes = "--" if run.only([kernel]).rows[0].is_peer else "-"
        yield kernel, marks.line(colour, marker, dashes, run.predicted) | {"markersize": 5, "label": _title(kernel)}


def _lines(axes: Axes, run: Run, points: Sequence[Point], axis: int, value: Callable[[Row], float | None]) -> None:
    """A line for each kernel, against one axis of the shape."""
    style.tidy(axes)
    for kernel, look in _looks(run):
        rows = [row for row in run.only([kernel], list(points)).rows if value(row)]
        axes.plot([row.point.shape[axis] for row in rows], np.array([value(row) for row in rows]), **look)
    axes.set_xscale("log", base=2)
    sizes = sorted({point.shape[axis] for point in points})
    axes.set_xticks(sizes, [f"{size // 1024}k" if size % 1024 == 0 else str(size) for size in sizes])
    axes.set_xlim(sizes[0] / 1.3, sizes[-1] * 1.3)
    axes.grid(axis="y", color=style.FAINT)


def _legend(figure: Figure, lines: list[Line2D], place: Any, columns: int) -> None:
    legend = figure.legend(
        lines, [str(line.get_label()) for line in lines], loc=place, ncols=columns, frameon=False, fontsize=9
    )
    for text in legend.get_texts():
        text.set_parse_math(False)  # a file's name may hold dollar signs


def _unit(run: Run) -> str:
    return "TFLOP/s, backward" if run.backward else "TFLOP/s"


def _title(kernel: str) -> str:
    return f"{kernel}: {RUNGS[kernel].title}" if kernel in RUNGS else _PEER_TITLES.get(kernel, kernel)


def _signed(figure: Figure, run: Run, method: str = marks.METHOD) -> Figure:
    settings = (pair for point in run.points for pair in point.others.items())
    others = dict.fromkeys(f"{name}={value}" for name, value in settings if name not in ("layer", "gain"))  # in titles
    marks.caption(figure, " ".join([f"{run.source}.", *[method] * (not run.predicted), *others]))
    return figure
