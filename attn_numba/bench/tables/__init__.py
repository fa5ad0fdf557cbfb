"""A run, or two side by side, for a terminal or a notebook."""

from collections import Counter
from collections.abc import Iterator

from rich.console import Group
from rich.text import Text

from attn_numba.bench import doubts, provenance
from attn_numba.bench.results import Change, Run, changes
from attn_numba.bench.suites import suite_of
from attn_numba.bench.tables import predicted, reports
from attn_numba.bench.tables.cells import figure, new_table


def render(run: Run) -> Group:
    """Everything that a reader needs: whose figures these are, the figures, what to doubt, and the method."""
    return Group(
        Text(f"{run.source}.", "bold"),
        Text(f"{run.facts}\n{run.machine['command']}\n", "dim"),
        *_tables(run),
        *_notes(run),
        *(predicted.remarks(run) if run.predicted else ()),
        Text(run.method, "dim"),
    )


def _tables(run: Run) -> reports.Parts:
    report = suite_of(run).report
    if run.predicted and report in ("point_by_point", "gflops"):  # most of their columns are of a run on a GPU
        yield from predicted.point_by_point(run)
        return
    yield from getattr(reports, report)(run)
    if run.predicted and not (report == "backward" and len(run.points) <= reports.FEW_POINTS):  # its tables have them
        yield from predicted.limits(run)


def _notes(run: Run) -> Iterator[Text]:
    said = Counter((row.kernel, row.note) for row in run.rows if row.status == "unsupported")
    everywhere = [key for key, count in said.items() if count == len(run.points) > 1]
    yield from (Text(f"{kernel} at every problem: unsupported ({why}).") for kernel, why in everywhere)
    for row in run.rows:
        if row.status != "ok" and (row.kernel, row.note) not in everywhere:
            why = row.note or f"its error is {row.error:.2e}, and the limit {row.error_limit:.2e}"
            style = "red" if row.status in ("wrong", "failed") else ""
            yield Text(f"{row.kernel} at {row.point}: {row.status.replace('-', ' ')} ({why}).", style)
        for doubt in run.doubts(row):
            if not (doubt == doubts.MASK_ARRAY and suite_of(run).report == "decode"):  # its table marks those
                yield Text(f"Doubt {row.kernel} at {row.point}: {doubt}.", "yellow")
    if run.stopped:
        yield Text(f"Incomplete: {run.stopped}. These are the rows that were finished.", "bold yellow")


def render_comparison(before: Run, after: Run) -> Group:
    headings = before.heading("before"), after.heading("after")
    table = new_table("ms", "kernel", "problem", *(text.replace(" ", "\n") for text in headings), "speed-up", "")
    for change in changes(before, after):
        table.add_row(Text(change.kernel), Text(change.point.brief), *_sides(change))
    heads = [Text(f"Before: {_origin(before)}"), Text(f"After: {_origin(after)}")]
    if before.predicted != after.predicted:
        why = "the ratio of a prediction and a measurement is as much the model's error as a change in the kernel"
        heads.append(Text(f"There is no speed-up to give: {why}.", "yellow"))
    elif before.machine["gpu"] != after.machine["gpu"]:
        heads.append(Text("The cards differ, so these ratios compare the cards as much as the kernels.", "yellow"))
    return Group(*heads, Text(), table)


def _origin(run: Run) -> str:
    how = run.labels if run.predicted else f"{'recorded' if run.recorded else 'measured'} on an {run.machine['gpu']}"
    return f"{how}, {run.facts}{provenance.warning(run.stale)}"


def _sides(change: Change) -> tuple[str, ...]:
    before, after = ("absent" if row is None else figure(row.ms) or row.status for row in (change.before, change.after))
    if change.speedup is None:
        return before, after
    return before, after, f"{change.speedup:.3f}×", "within noise" if change.within_noise else ""
