"""A run as tables, for a terminal or a notebook."""

from collections.abc import Callable, Iterator

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from attn_numba.bench.results import Point, Row, Run
from attn_numba.bench.suites import RIVALS

_COLUMNS: dict[str, Callable[[Run, Row], str]] = {
    "ms": lambda run, row: _figure(row.ms),
    "spread": lambda run, row: _formatted(row.spread, "{:.1%}"),
    "TFLOP/s": lambda run, row: _figure(row.tflops),
    "speed\nup": lambda run, row: _formatted(run.speedup(row), "{:.2f}×"),
    "of best\npeer": lambda run, row: _formatted(run.share_of_best_peer(row), "{:.1%}"),
    "regs": lambda run, row: _formatted(row.registers, "{}") + ("*" if row.local_bytes else ""),
    "shared\nKiB": lambda run, row: _formatted(row.shared_bytes and row.shared_bytes / 1024, "{:.0f}"),
    "error": lambda run, row: _formatted(row.error, "{:.1e}"),
}


def render(run: Run) -> Group:
    """Everything that a reader needs: whose figures these are, the figures, and the method."""
    machine = run.machine
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    facts = f"{machine['date']}, driver {machine['driver'] or 'unknown'} (CUDA {machine['driver_cuda']}), {versions}"
    body = {"peers": _against_rivals, "tricks": _tricks}.get(run.suite, _point_by_point)
    return Group(
        Text(f"{run.source}.", "bold"),
        Text(f"{facts}\n{machine['command']}\n", "dim"),
        *body(run),
        *_notes(run),
        Text(run.method, "dim"),
    )


def point_table(run: Run, point: Point) -> Table:
    table = _table(str(point), "kernel", *_COLUMNS)
    for row in run.at(point):
        if row.status == "ok":
            table.add_row(
                Text(row.kernel), *(cell(run, row) for cell in _COLUMNS.values()), style="cyan" if row.is_peer else ""
            )
        else:
            table.add_row(Text(row.kernel), "–", style="red" if row.status == "wrong" else "dim")
    return table


def _point_by_point(run: Run) -> Iterator[RenderableType]:
    yield from (point_table(run, point) for point in run.points)
    legend = "Speed-up is over the rung before. Error is the largest distance from the float64 result."
    yield Text(legend + (" * also uses local memory." if any(row.local_bytes for row in run.rows) else ""), "dim")


def _against_rivals(run: Run) -> Iterator[RenderableType]:
    pairs = [(ours, rival) for ours, rival in RIVALS.items() if run.ratios(ours, rival)]
    if not pairs:
        yield from _point_by_point(run)
        return
    table = _table("TFLOP/s", "problem", *(name for pair in pairs for name in (*pair, "ratio")))
    for point in run.points:
        tflops = {row.kernel: _figure(row.tflops) for row in run.at(point)}
        cells = [
            (tflops[ours], tflops[rival], _formatted(run.ratio(ours, rival, point), "{:.2f}×")) for ours, rival in pairs
        ]
        table.add_row(str(point).replace(" float16", ""), *(cell for group in cells for cell in group))
    yield table
    for ours, rival in pairs:
        mean, worst = run.mean_ratio(ours, rival), min(run.ratios(ours, rival))
        yield Text(f"{ours} against {rival}: geometric mean {mean:.3f}×, worst point {worst:.3f}×", "bold")


def _tricks(run: Run) -> Iterator[RenderableType]:
    headings = (f"{length:,}×{dim}\n{'causal' if causal else ''}" for (_, _, length, dim), causal, _ in run.points)
    table = _table("How many times as fast each trick makes its rung, by length × dim", "trick", *headings)
    for label in run.kernels:
        version, _, trick = label.partition(" without ")
        if trick:
            gains = (_formatted(run.ratio(version, label, point), "{:.3f}") for point in run.points)
            table.add_row(Text(f"{version}: {trick}"), *gains)
    yield table


def _notes(run: Run) -> Iterator[Text]:
    for row in run.rows:
        if row.status != "ok":
            why = row.note or f"its error is {row.error:.2e}, and the limit {row.error_limit:.2e}"
            yield Text(
                f"{row.kernel} at {row.point}: {row.status.replace('-', ' ')} ({why}).",
                "red" if row.status == "wrong" else "",
            )


def _table(title: str, first: str, *others: str) -> Table:
    table = Table(
        title=Text(title, "bold"), title_justify="left", box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False
    )
    table.add_column(first, no_wrap=True)
    for heading in others:
        table.add_column(heading, justify="right", overflow="fold")
    return table


def _formatted(value: float | None, pattern: str) -> str:
    return "" if value is None else pattern.format(value)


def _figure(value: float | None) -> str:
    """Three significant figures, or down to the fourth decimal, and never an exponent."""
    if value is None:
        return ""
    decimals = sum(value < bound for bound in (100, 10, 1, 0.1))
    return f"{value:,.{decimals}f}"
