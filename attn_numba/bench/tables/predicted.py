"""What only a predicted run shows: the reason beside each time, and a file's place on the ladder."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from attn_numba.bench.results import CLIMB, Point, Row, Run
from attn_numba.bench.tables.cells import Columns, columns_at, figure, formatted, new_table

_COLUMNS: Columns = {
    "ms": lambda run, row: figure(row.ms),
    "TFLOP/s": lambda run, row: figure(row.tflops),
    "GB/s": lambda run, row: figure(row.gbps),
    "speed-up": lambda run, row: formatted(run.speedup(row), "{:.2f}×"),
    "limit": lambda run, row: row.limit,
    "occupancy": lambda run, row: formatted(row.occupancy, "{:.0%}"),
    "waves": lambda run, row: formatted(row.waves, "{:,.2f}"),
}


def point_by_point(run: Run) -> Iterator[RenderableType]:
    for point in run.points:
        columns = columns_at(point, _COLUMNS)
        table = new_table(run.heading(str(point)), "kernel", *columns)
        for row in run.at(point):
            cells = [cell(run, row) for cell in columns.values()] if row.status == "ok" else ["–"]
            table.add_row(Text(row.kernel), *map(Text, cells))
        yield table
    if any(map(run.speedup, run.rows)):
        yield Text("Speed-up is over the rung before.", "dim")
    yield Text("Limits have Nsight Compute's names. Waves is how many times over the grid fills the GPU.", "dim")


def limits(run: Run) -> Iterator[RenderableType]:
    """For the reports whose own tables have no room for them."""
    table = new_table(run.heading("What limits each kernel"), "kernel", "limit", "at")
    table.columns[1].no_wrap = True
    for kernel in run.kernels:
        points: dict[str, list[Point]] = {}
        for row in run.only([kernel]).rows:
            if row.limit:
                points.setdefault(row.limit, []).append(row.point)
        for limit, some in points.items():
            at = "every problem" if some == run.points else "\n".join(point.brief for point in some)
            table.add_row(Text(kernel), Text(limit), Text(at))
    yield table


def remarks(run: Run) -> Iterator[Text]:
    """Each reason to trust a time less, once, and then how each of the user's files does."""
    kernels: dict[str, dict[str, None]] = {}
    for row in run.rows:
        if row.ms and row.note:
            kernels.setdefault(row.note, {})[row.kernel] = None
    yield from (Text(f"{', '.join(names)}: {note}", "yellow") for note, names in kernels.items())
    if run.left_out:
        yield Text(run.left_out)
    for row in run.rows:
        if row.ms and row.is_users:
            at = f" at {row.point}" if len(run.points) > 1 else ""
            yield Text(f"\n{row.kernel}{at}: {figure(row.ms)} ms, {row.label}.{_place(run, row)}", "bold")
            yield Text(f"Limit: {row.explanation}\n")


def _place(run: Run, own: Row) -> str:
    """Between the fastest rung that it beats and the slowest that it does not."""
    lead = {name: ratio for name in CLIMB if (ratio := run.ratio(own.kernel, name, own.point))}
    if not lead:
        return ""
    if level := [name for name in lead if round(lead[name], 2) == 1]:
        return f"\nOn the ladder it stands level with {level[-1]}."
    slowest_first = sorted(lead, key=lambda name: -lead[name])
    below = next((name for name in reversed(slowest_first) if lead[name] > 1), None)
    above = next((name for name in slowest_first if lead[name] < 1), None)
    place = f"between {below} and {above}" if below and above else f"above {below}" if below else f"below {above}"
    passed = f" It is {figure(lead[below])}× as fast as {below}." if below else ""
    ahead = f" {above} is {figure(1 / lead[above])}× as fast as it." if above else ""
    return f"\nOn the ladder it stands {place}.{passed}{ahead}"
