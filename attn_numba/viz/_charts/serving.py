"""The charts of decoding and of odd shapes: a row of bars for each problem, ours above the two peers'."""

from collections.abc import Callable
from operator import attrgetter

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from attn_numba.bench import Point, Row, Run
from attn_numba.bench.results import MEMORY_CEILING
from attn_numba.bench.suites import PEER_NAMES
from attn_numba.bench.tables.serving import length, without_padding
from attn_numba.viz._charts import marks
from attn_numba.viz._render import style

_OUR_COLOURS = (style.BLUE, style.SKY, style.GREEN, style.PINK, style.RED)
_PEER_COLOURS = {"sdpa-cudnn": style.ORANGE, "sdpa-flash": style.GREY}


def decode(run: Run) -> Figure:
    figure, axes = _bars(run, _decoding_label, attrgetter("gbps"))
    if copy := run.ceilings.get(MEMORY_CEILING):
        axes.axvline(copy, color=style.INK, linewidth=0.9, linestyle="--", label=f"a plain copy: {copy:,.0f} GB/s")
    method = f"{marks.METHOD} Each peer has its faster call; with several queries, cuDNN reads its mask from an array."
    return _finished(figure, axes, run, "GB/s", method, "32:8 is the heads of Q to those of K and V.")


def cliffs(run: Run) -> Figure:
    """The padded batches are left to the table."""
    run = without_padding(run)
    figure, axes = _bars(run, attrgetter("brief"), attrgetter("tflops"))
    return _finished(figure, axes, run, "TFLOP/s", marks.METHOD)


def _decoding_label(point: Point) -> str:
    problem = point.problem
    words = [f"batch {problem.batch}", f"{problem.heads}:{problem.kv_heads}", f"{length(problem.n_k)} keys"]
    words += [f"dim {problem.dim}", *[f"{problem.n_q} queries"] * (problem.n_q > 1)]
    return ", ".join(words + [point.dtype] * (point.dtype != "float16"))


def _bars(run: Run, label: Callable[[Point], str], value: Callable[[Row], float]) -> tuple[Figure, Axes]:
    """At the right stands the last of our kernels' lead over the faster peer."""
    ours = list(dict.fromkeys(row.kernel for row in run.rows if row.ms and not row.is_peer))[::-1]
    series = [
        (name, _OUR_COLOURS[number % len(_OUR_COLOURS)], run.only([name]).rows) for number, name in enumerate(ours)
    ]
    for peer, colour in _PEER_COLOURS.items():
        if rows := [row for point in run.points if (row := run.best_peer(point, peer))]:
            series.append((PEER_NAMES[peer], colour, rows))
    points, height = run.points, 0.78 / max(1, len(series))
    figure = style.figure(9, 1.9 + len(points) * max(0.2, 0.085 * len(series)))
    axes = figure.subplots()
    style.tidy(axes)
    for number, (name, colour, rows) in enumerate(series):
        timed = [row for row in rows if row.ms]
        places = [points.index(row.point) + (number - (len(series) - 1) / 2) * height for row in timed]
        axes.barh(places, list(map(value, timed)), height, label=name, **marks.bar(colour, run.predicted))
    axes.set_yticks(range(len(points)), list(map(label, points)), fontsize=8)
    axes.set_ylim(len(points) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axes.grid(axis="x", color=style.FAINT)
    leads = {row.point: run.share_of_best_peer(row) for row in series[0][2]} if ours else {}
    if any(leads.values()):
        right = axes.secondary_yaxis("right")
        right.set_yticks(range(len(points)), [f"{lead:.2f}×" if (lead := leads.get(one)) else "" for one in points])
        right.tick_params(length=0, labelsize=8, labelcolor=style.INK)
        right.spines["right"].set_visible(False)
        right.set_ylabel(f"{ours[0]} against the faster peer", fontsize=9, color=style.INK, parse_math=False)
    return figure, axes


def _finished(figure: Figure, axes: Axes, run: Run, unit: str, method: str, *more: str) -> Figure:
    axes.set_xlabel(run.heading(unit), fontsize=9, color=style.INK)
    if axes.get_legend_handles_labels()[0]:
        for text in figure.legend(loc="outside upper center", ncols=5, frameon=False, fontsize=9).get_texts():
            text.set_parse_math(False)  # a file's name may hold dollar signs
    marks.caption(figure, " ".join([f"{run.source}.", *[method] * (not run.predicted), *more]))
    return figure
