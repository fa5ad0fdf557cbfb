"""Charts of benchmark runs. Each says whose figures it shows."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from attn_numba.bench import Point, Run
from attn_numba.bench.suites import RIVALS
from attn_numba.viz._charts import studies
from attn_numba.viz._charts.labels import signed, title
from attn_numba.viz._render import style

_PANELS_A_ROW = 3


def chart(run: Run) -> Figure:
    return {"peers": peers_chart, **studies.BY_SUITE}.get(run.suite, ladder_chart)(run)


def ladder_chart(run: Run) -> Figure:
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
    return signed(figure, run)


def _bars(axes: Axes, run: Run, point: Point, slowest: float, fastest: float) -> None:
    style.tidy(axes)
    wide = fastest > 30 * slowest
    left, right = (slowest / 3, fastest * 8) if wide else (0, fastest * 1.2)
    axes.set_xscale("log" if wide else "linear")
    axes.set(xlim=(left, right), ylim=(len(run.kernels) - 0.4, -0.6))
    for row in run.at(point):
        place, end = run.kernels.index(row.kernel), row.tflops or left
        axes.barh(place, end - left, 0.7, left, color=style.GREY if row.is_peer else style.BLUE)
        label = f"{row.tflops:.3g}" if row.tflops else row.status.replace("-", " ")
        colour = style.INK if row.tflops else style.GREY
        axes.annotate(label, (end, place), (3, 0), textcoords="offset points", va="center", fontsize=8, color=colour)
    axes.set_yticks(range(len(run.kernels)), [title(kernel) for kernel in run.kernels], parse_math=False)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.set_xlabel("TFLOP/s" + (", log scale" if wide else ""), fontsize=9, color=style.INK)
    axes.set_title(str(point), fontsize=10, color=style.INK)


def peers_chart(run: Run) -> Figure:
    """Speed against length, in a panel for each dim and mask. A rung is solid, and its rival dashed."""
    kinds = list(dict.fromkeys((point.shape[3], point.causal) for point in run.points))
    figure = style.figure(max(6.5, 2.8 * len(kinds)), 3.9)
    panels = figure.subplots(1, len(kinds), sharey=True, squeeze=False)[0]
    for axes, (dim, causal) in zip(panels, kinds, strict=True):
        style.tidy(axes)
        points = [point for point in run.points if (point.shape[3], point.causal) == (dim, causal)]
        for (ours, rival), colour in zip(reversed(RIVALS.items()), (style.BLUE, style.RED), strict=True):
            for kernel, look in ((ours, "o-"), (rival, "x--")):
                timed = [(points.index(row.point), row.tflops) for row in run.only([kernel], points).rows if row.ms]
                if timed:
                    axes.plot(*zip(*timed, strict=True), look, color=colour, markersize=4, label=title(kernel))
        lengths = (point.shape[2] for point in points)
        axes.set_xticks(range(len(points)), [f"{n // 1024}k" if n % 1024 == 0 else str(n) for n in lengths])
        axes.set_title(f"dim {dim}{', causal' if causal else ''}", fontsize=10, color=style.INK)
        axes.set_xlabel("length", fontsize=9, color=style.INK)
        axes.grid(axis="y", color=style.FAINT)
    panels[0].set_ylim(bottom=0)
    panels[0].set_ylabel("TFLOP/s", fontsize=9, color=style.INK)
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False, fontsize=9
    )
    return signed(figure, run)
