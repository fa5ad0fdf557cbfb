"""A run, or two side by side, for a terminal or a notebook."""

from collections.abc import Iterator

from rich.console import Group
from rich.text import Text

from attn_numba.bench import provenance
from attn_numba.bench.results import Change, Run, changes
from attn_numba.bench.suites import suite_of
from attn_numba.bench.tables import reports
from attn_numba.bench.tables.cells import figure, new_table


def render(run: Run) -> Group:
    """Everything that a reader needs: whose figures these are, the figures, what to doubt, and the method."""
    return Group(
        Text(f"{run.source}.", "bold"),
        Text(f"{run.facts}\n{run.machine['command']}\n", "dim"),
        *getattr(reports, suite_of(run).report)(run),
        *_notes(run),
        Text(run.method, "dim"),
    )


def _notes(run: Run) -> Iterator[Text]:
    for row in run.rows:
        if row.status != "ok":
            why = row.note or f"its error is {row.error:.2e}, and the limit {row.error_limit:.2e}"
            style = "red" if row.status in ("wrong", "failed") else ""
            yield Text(f"{row.kernel} at {row.point}: {row.status.replace('-', ' ')} ({why}).", style)
        for doubt in run.doubts(row):
            yield Text(f"Doubt {row.kernel} at {row.point}: {doubt}.", "yellow")
    if run.stopped:
        yield Text(f"Incomplete: {run.stopped}. These are the rows that were finished.", "bold yellow")


def render_comparison(before: Run, after: Run) -> Group:
    table = new_table("ms", "kernel", "problem", "before", "after", "speed-up", "")
    for change in changes(before, after):
        table.add_row(Text(change.kernel), Text(change.point.brief), *_sides(change))
    heads = [
        Text(f"{label}: {'recorded' if run.recorded else 'measured'} on an {run.machine['gpu']}, {run.facts}")
        + provenance.warning(run.stale)
        for label, run in (("Before", before), ("After", after))
    ]
    if before.machine["gpu"] != after.machine["gpu"]:
        heads.append(Text("The cards differ, so these ratios compare the cards as much as the kernels.", "yellow"))
    return Group(*heads, Text(), table)


def _sides(change: Change) -> tuple[str, ...]:
    before, after = ("absent" if row is None else figure(row.ms) or row.status for row in (change.before, change.after))
    if change.speedup is None:
        return before, after
    return before, after, f"{change.speedup:.3f}×", "within noise" if change.within_noise else ""
