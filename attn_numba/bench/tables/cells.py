"""How the benchmark's tables and their numbers look."""

from collections.abc import Callable, Iterator

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from attn_numba.bench.results import Point, Row, Run

Parts = Iterator[RenderableType]
Columns = dict[str, Callable[[Run, Row], str]]

NOISE = "~ marks a ratio that lies within the two kernels' spreads, and so shows no difference."


def new_table(title: str, first: str, *others: str) -> Table:
    table = Table(
        title=Text(title, "bold"),
        title_justify="left",
        min_width=min(len(title), 78),
        box=box.SIMPLE_HEAD,
        collapse_padding=True,
        pad_edge=False,
    )
    table.add_column(first, no_wrap=True)
    for heading in others:
        table.add_column(Text(heading), justify="right", overflow="fold")
    return table


def columns_at(point: Point, columns: Columns) -> Columns:
    """With only one of the two speeds: GB/s for decoding, which memory limits, and otherwise TFLOP/s."""
    return {name: cell for name, cell in columns.items() if name != ("TFLOP/s" if point.is_decoding else "GB/s")}


def formatted(value: float | None, pattern: str) -> str:
    return "" if value is None else pattern.format(value)


def figure(value: float | None) -> str:
    """Three significant figures, or down to the fourth decimal, and never an exponent."""
    if value is None:
        return ""
    decimals = sum(value < bound for bound in (100, 10, 1, 0.1))
    return f"{value:,.{decimals}f}"
