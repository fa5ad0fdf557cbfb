"""The charts of the class report."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from attn_numba.classroom.reports.page import STATUSES
from attn_numba.classroom.reports.tally import Tally
from attn_numba.viz._render import style

MOST_MISTAKES = 12
_WIDTH = 9
_MOST_BINS = 20


def totals(points: list[float], most: float) -> style.Picture:
    picture = style.figure(_WIDTH, 2.3)
    axes = picture.subplots()
    style.tidy(axes)
    step = max(1, np.ceil(most / _MOST_BINS))
    axes.hist(points, list(np.arange(-step / 2, most + step, step)), color=style.BLUE, edgecolor="white")
    axes.set_xlabel("total points", fontsize=9)
    axes.set_ylabel("students", fontsize=9)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    return picture


def exercises(tally: Tally) -> style.Picture:
    names = tally.hardest_first()
    picture, axes = _bars(names, "students", extra_height=0.35)
    left = np.zeros(len(names))
    for status in sorted(STATUSES, key=lambda status: (status != "failed", status != "over-budget")):
        words, colour = STATUSES[status]
        counts = np.array([tally.statuses[name][status] for name in names])
        if counts.any():
            bars = axes.barh(range(len(names)), counts, left=left, color=colour, edgecolor="white", label=words)
            labels = [str(count) if count > len(tally.totals) / 40 else "" for count in counts]
            ink = "white" if colour in (style.BLUE, style.RED) else style.INK
            axes.bar_label(bars, labels, label_type="center", color=ink, fontsize=8)
            left += counts
    axes.set_xlim(0, len(tally.totals))
    picture.legend(loc="outside upper center", ncols=len(STATUSES), frameon=False, fontsize=9)
    return picture


def mistakes(tally: Tally) -> style.Picture:
    commonest = tally.commonest_mistakes()[:MOST_MISTAKES]
    picture, axes = _bars([name.replace("-", " ")[:40] for name, _ in commonest], "answers")
    bars = axes.barh(range(len(commonest)), [where.total() for _, where in commonest], color=style.RED)
    axes.bar_label(bars, padding=3, fontsize=9, color=style.INK)
    return picture


def _bars(names: list[str], unit: str, extra_height: float = 0) -> tuple[style.Picture, Axes]:
    picture = style.figure(_WIDTH, 0.65 + extra_height + 0.27 * len(names))
    axes = picture.subplots()
    style.tidy(axes)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.set_xlabel(unit, fontsize=9)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return picture, axes
