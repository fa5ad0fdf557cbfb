"""The tables of each suite."""

from collections.abc import Callable

from rich.console import RenderableType
from rich.text import Text

from attn_numba.bench.results import BACKWARD_WORK, CPU_REFERENCE, Point, Row, Run, deterministic
from attn_numba.bench.suites import RIVALS
from attn_numba.bench.tables import predicted, serving
from attn_numba.bench.tables.cells import NOISE, Columns, Parts, columns_at, figure, formatted, new_table
from attn_numba.bench.tables.climb import each_problem, summary

_COLUMNS: Columns = {
    "ms": lambda run, row: figure(row.ms),
    "spread": lambda run, row: formatted(row.spread, "{:.1%}"),
    "TFLOP/s": lambda run, row: figure(row.tflops),
    "GB/s": lambda run, row: figure(row.gbps),
    "speed\nup": lambda run, row: _marked(run, row, run.before(row.kernel)) + formatted(run.speedup(row), "{:.2f}×"),
    "of best\npeer": lambda run, row: (
        _marked(run, row, _best_peer(run, row)) + formatted(run.share_of_best_peer(row), "{:.1%}")
    ),
    "regs": lambda run, row: formatted(row.registers, "{}") + ("*" if row.local_bytes else ""),
    "shared\nKiB": lambda run, row: formatted(row.shared_bytes and row.shared_bytes / 1024, "{:.0f}"),
    "error": lambda run, row: formatted(row.error, "{:.1e}"),
}
_TRAFFIC = (
    "Bytes are the least that a fused kernel must move: Q, K, V and the output, once each. "
    "For the unfused ones, they also count the scores, written and read twice."
)
FEW_POINTS = 3  # so few can each have a table

decode, cliffs, real = serving.decode, serving.cliffs, serving.real


def point_by_point(run: Run) -> Parts:
    for point in run.points:
        columns = columns_at(point, _COLUMNS)
        table = new_table(str(point), "kernel", *columns)
        for row in run.at(point):
            cells = [cell(run, row) for cell in columns.values()] if row.status == "ok" else ["–"]
            table.add_row(Text(row.kernel), *cells, style="cyan" if row.is_peer else "")
        yield table
    legend = "Speed-up is over the rung before. Error is the largest distance from the float64 result. " + NOISE
    yield Text(legend + (" * also uses local memory." if any(row.local_bytes for row in run.rows) else ""), "dim")


def against_rivals(run: Run, title: str = "TFLOP/s") -> Parts:
    pairs = _rivalries(run)
    paired = {name for pair in pairs for name in pair}
    if others := [kernel for kernel in run.kernels if kernel not in paired]:
        yield _grid(run.only(others), title, lambda row: figure(row.tflops))
    if not pairs:
        return
    table = new_table(title, "problem", *(name for pair in pairs for name in (*pair, "ratio")))
    for point in run.points:
        tflops = {row.kernel: figure(row.tflops) for row in run.at(point)}
        cells = [
            (tflops.get(ours), tflops.get(rival), _ratio(run, ours, rival, point, "{:.2f}×")) for ours, rival in pairs
        ]
        table.add_row(point.brief, *(cell for group in cells for cell in group))
    yield table
    yield from _leads(run)
    if not run.predicted:
        yield Text(NOISE, "dim")


def backward(run: Run) -> Parts:
    pairs = [(ours, twin) for ours in run.kernels if run.ratios(ours, twin := deterministic(ours))]
    if len(run.points) <= FEW_POINTS:
        yield from (predicted.point_by_point if run.predicted else point_by_point)(run)
        yield from _leads(run)
    else:
        usual = [kernel for kernel in run.kernels if kernel not in map(deterministic, run.kernels)]
        yield from against_rivals(run.only(usual), "TFLOP/s of the backward pass")
        if pairs:
            yield from (Text(), _determinism(run, pairs))
    for ours, twin in pairs:
        mean, worst = run.mean_ratio(ours, twin) - 1, max(run.ratios(ours, twin)) - 1
        yield Text(f"What determinism costs {ours}: geometric mean {mean:+z.1%}, worst point {worst:+z.1%}", "bold")
    if "v1" not in run.kernels and {row.status for row in run.rows if row.kernel in RIVALS} == {"unsupported"}:
        yield Text(
            "v1's backward pass runs on any card, and in float32: give `--version v1`, and a small `--shape`.", "yellow"
        )
    yield Text(f"These are backward passes. Each counts as {BACKWARD_WORK} times the forward pass's operations.", "dim")


def climb(run: Run) -> Parts:
    if run.rows:
        yield from summary(run)
    if run.points[1:]:
        yield from each_problem(run)


def ablations(run: Run) -> Parts:
    headings = (f"{one.shape[2]:,}×{one.shape[3]}\n{' '.join(one.brief.split()[1:])}" for one in run.points)
    title = run.heading("How many times as fast each optimisation makes its rung, by length × dim")
    table = new_table(title, "optimisation", *headings)
    for label in run.kernels:
        version, _, ablation = label.partition(" without ")
        if ablation:
            gains = (_ratio(run, version, label, point, "{:.3f}") for point in run.points)
            table.add_row(Text(f"{version}: {ablation}"), *gains)
    yield table
    if not run.predicted:
        yield Text(NOISE, "dim")


def sweep(run: Run) -> Parts:
    yield _grid(run, "Latency, ms", lambda row: figure(row.ms))
    yield _grid(run, "TFLOP/s", lambda row: figure(row.tflops))
    yield _grid(run, "GB/s", lambda row: figure(row.gbps))
    yield Text(_TRAFFIC, "dim")


def memory(run: Run) -> Parts:
    yield _grid(
        run,
        "Peak MiB, inputs and output included",
        lambda row: formatted(row.peak_bytes and row.peak_bytes / 2**20, "{:,.0f}"),
    )


def roofline(run: Run) -> Parts:
    yield Text(f"{run.heading('Ceilings')}: {', '.join(run.ceiling_phrases) or 'not measured'}.\n", "bold")
    for point in run.points:
        headings = "kernel", "FLOP/byte", "TFLOP/s", "GB/s", "ceiling", "roof", "of roof"
        table = new_table(run.heading(str(point)), *headings)
        for row in run.at(point):
            roof = run.roof(row)
            share = formatted(row.tflops / roof if row.tflops and roof else None, "{:.1%}")
            rates = map(figure, (row.intensity, row.tflops, row.gbps))
            table.add_row(Text(row.kernel), *rates, Text(run.ceiling_of(row.kernel) or ""), figure(roof), share)
        yield table
    roof_is = "The roof is the lower of a kernel's own ceiling and what memory can feed. A file gets the highest one."
    yield Text(f"{roof_is} {_TRAFFIC}", "dim")


def gflops(run: Run) -> Parts:
    for point in run.points:
        rows = run.at(point)
        operations = point.problem.flops + 3 * point.problem.scores  # the softmax: subtract, exp and divide
        table = new_table(
            f"{point}: {operations / 1e9:.2f} GFLOP", "kernel", "verified", "error", "ms", "GFLOP/s", "× the CPU"
        )
        for row in rows:
            verified = {"ok": "yes", "wrong": "NO"}.get(row.status, "–")
            speedup = figure(run.ratio(row.kernel, CPU_REFERENCE, point))
            rate = figure(operations / row.ms / 1e6 if row.ms else None)
            table.add_row(Text(row.kernel), verified, formatted(row.error, "{:.1e}"), figure(row.ms), rate, speedup)
        yield table

        shown = [row for row in rows if row.first_outputs]
        outputs = new_table("The first outputs", "", *(row.kernel for row in shown))
        for index, values in enumerate(zip(*(row.first_outputs for row in shown), strict=False)):
            outputs.add_row(str(index), *(f"{value:.7f}" for value in values))
        yield outputs
        yield from (Text(f"{row.kernel} is {row.note}.") for row in rows if row.kernel == CPU_REFERENCE and row.ms)


def mistakes(run: Run) -> Parts:
    table = new_table("What each mistake claims, in ms", "mistake", "kernel", "problem", "claim", "careful", "ratio")
    for point in run.points:
        honest, *claims = run.at(point)
        for claim in claims:
            ratio = figure(run.ratio(honest.kernel, claim.kernel, point))
            table.add_row(
                Text(claim.kernel), Text(honest.kernel), point.brief, figure(claim.ms), figure(honest.ms), f"{ratio}×"
            )
    yield table


def _rivalries(run: Run) -> list[tuple[str, str]]:
    return [(ours, rival) for ours, rival in RIVALS.items() if run.ratios(ours, rival)]


def _leads(run: Run) -> Parts:
    for ours, rival in _rivalries(run):
        mean, worst = run.mean_ratio(ours, rival), min(run.ratios(ours, rival))
        yield Text(f"{ours} against {rival}: geometric mean {mean:.3f}×, worst point {worst:.3f}×", "bold")


def _determinism(run: Run, pairs: list[tuple[str, str]]) -> RenderableType:
    headings = (heading for ours, _ in pairs for heading in (f"{ours}\nTFLOP/s", "more\ntime"))
    table = new_table(run.heading("With deterministic=True"), "problem", *headings)
    for point in run.points:
        tflops = {row.kernel: figure(row.tflops) for row in run.at(point)}
        cells = [(tflops.get(twin), _cost(run, ours, twin, point)) for ours, twin in pairs]
        table.add_row(point.brief, *(cell for group in cells for cell in group))
    return table


def _ratio(run: Run, kernel: str, other: str, point: Point, pattern: str) -> str:
    return "~" * run.within_noise(kernel, other, point) + formatted(run.ratio(kernel, other, point), pattern)


def _cost(run: Run, kernel: str, twin: str, point: Point) -> str:
    ratio = run.ratio(kernel, twin, point)
    return "~" * run.within_noise(kernel, twin, point) + formatted(ratio and ratio - 1, "{:+z.1%}")


def _marked(run: Run, row: Row, other: str | None) -> str:
    return "~" if other and other != row.kernel and run.within_noise(row.kernel, other, row.point) else ""


def _best_peer(run: Run, row: Row) -> str:
    return best.kernel if (best := run.best_peer(row.point)) else ""


def _grid(run: Run, title: str, cell: Callable[[Row], str]) -> RenderableType:
    table = new_table(run.heading(title), "problem", *run.kernels)
    for point in run.points:
        cells = {row.kernel: cell(row) if row.status == "ok" else row.status.replace("-", " ") for row in run.at(point)}
        table.add_row(point.brief, *map(cells.get, run.kernels))
    return table
