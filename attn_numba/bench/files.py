"""Runs as files: JSON, which can be read back, and CSV and Markdown, which are for other tools and for people."""

import csv
import io
from dataclasses import replace
from pathlib import Path

from attn_numba.bench.results import Run
from attn_numba.escaping import for_markdown, for_spreadsheet
from attn_numba.system import write_whole

MAX_BYTES = 16 * 2**20
_CSV_COLUMNS = (
    *("kernel", "batch", "heads", "length", "dim", "causal", "dtype", "status", "ms", "spread", "samples", "tflops"),
    *("gbps", "speedup", "share_of_best_peer", "peak_bytes", "registers", "shared_bytes", "local_bytes", "error"),
    *("error_limit", "note", "doubts", "gpu", "recorded", "n_k", "kv_heads", "stale"),
    *("predicted", "label", "limit", "occupancy", "waves", "backward", "kv_start", "kv_end", "layer", "gain"),
)
_MARKDOWN_COLUMNS = {
    "ms": "ms",
    "spread": "spread",
    "tflops": "TFLOP/s",
    "gbps": "GB/s",
    "peak_bytes": "peak bytes",
    "error": "error",
    "occupancy": "occupancy",
    "waves": "waves",
}
_FROM_TIME = ("ms", "tflops", "gbps")


def to_csv(run: Run) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_CSV_COLUMNS)
    for row in run.rows:
        flat = run.flattened(row) | dict(zip(("batch", "heads", "length", "dim"), row.point.shape, strict=True))
        flat |= {"doubts": "; ".join(run.doubts(row)), "gpu": run.machine["gpu"], "recorded": run.recorded}
        flat |= {"n_k": row.point.problem.n_k, "kv_heads": row.point.problem.kv_heads}
        flat |= {"stale": bool(replace(run, rows=[row]).stale)}
        cells = (flat.get(column) for column in _CSV_COLUMNS)
        writer.writerow(for_spreadsheet(cell) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue()


def to_markdown(run: Run) -> str:
    flats = [run.flattened(row) for row in run.rows]
    columns = [name for name in _MARKDOWN_COLUMNS if any(flat[name] is not None for flat in flats)]
    headings = _MARKDOWN_COLUMNS | {name: run.heading(_MARKDOWN_COLUMNS[name]) for name in _FROM_TIME}
    lines = [["kernel", "problem", *(headings[name] for name in columns), "remarks"]]
    lines.append(["---", "---", *["---:"] * len(columns), "---"])
    for row, flat in zip(run.rows, flats, strict=True):
        remarks = [row.status] * (row.status != "ok") + [f"limit: {row.limit}"] * bool(row.limit)
        remarks += [row.note] * bool(row.note) + flat["doubts"]
        numbers = (_number(flat[name]) for name in columns)
        lines.append(
            [for_markdown(row.kernel), for_markdown(str(row.point)), *numbers, for_markdown("; ".join(remarks))]
        )
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    ceilings = ", ".join(run.ceiling_phrases)
    after = [f"Ceilings: {ceilings}."] * bool(ceilings) + [f"Incomplete: {run.stopped}."] * bool(run.stopped)
    after += [run.left_out] * bool(run.left_out)
    paragraphs = [f"{run.source}.", run.facts, run.machine["command"]]
    return "\n\n".join([*map(for_markdown, paragraphs), table, *map(for_markdown, [*after, run.method])]) + "\n"


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.4g}"


# Excel takes a CSV file for UTF-8 only if it begins with a byte order mark.
WRITERS = {".json": (Run.to_json, "utf-8"), ".csv": (to_csv, "utf-8-sig"), ".md": (to_markdown, "utf-8")}


def save(run: Run, path: Path) -> None:
    write, encoding = WRITERS[path.suffix.lower()]
    write_whole(path, write(run).encode(encoding, errors="replace"))


def load(path: Path) -> Run:
    with path.open("rb") as file:
        text = file.read(MAX_BYTES + 1)
    if len(text) > MAX_BYTES:
        raise ValueError(f"{path} is larger than the limit for a saved run, {MAX_BYTES // 2**20} MiB")
    try:
        return Run.from_json(text)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
