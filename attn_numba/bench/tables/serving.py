"""The tables of the suites on real use: decoding, odd shapes and padded batches, and a model's own inputs."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from attn_numba.bench import doubts, headlines
from attn_numba.bench.results import MEMORY_CEILING, Change, Point, Row, Run, folded
from attn_numba.bench.suites import RIVALS
from attn_numba.bench.tables.cells import NOISE, Parts, figure, formatted, new_table

_SHORT_NAMES = {"sdpa-flash": "FA-2", "sdpa-cudnn": "cuDNN"}


def decode(run: Run) -> Parts:
    peers, ours = _peers(run), _ours(run)
    for kernel in ours:
        headings = ["Q\nrows", "keys", "dim", "cache\nMB", "µs", "GB/s", "of\ncopy"]
        headings += [f"{_SHORT_NAMES[peer]}\nµs" for peer in peers] + ["lead"] * bool(peers)
        table = new_table(run.heading(f"Decoding with {kernel}"), "batch ×\nheads", *headings)
        for row in run.only([kernel]).rows:
            point, problem = row.point, row.point.problem
            rates = _microseconds(row), formatted(row.gbps, "{:,.0f}"), formatted(run.share_of_copy(row), "{:.0%}")
            table.add_row(
                f"{problem.batch}×{problem.heads}:{problem.kv_heads}",
                f"{problem.n_q}{'u' * (problem.n_q > 1 and not point.causal)}",
                length(problem.n_k),
                f"{problem.dim}{'b' * (point.dtype == 'bfloat16')}{'s' * (point.dtype == 'float32')}",
                formatted(point.cache_bytes / 1e6, "{:,.0f}" if point.cache_bytes >= 1e6 else "{:.1g}"),
                *rates,
                *(_peers_time(run, run.best_peer(point, peer)) for peer in peers),
                *[_lead(run, row)] * bool(peers),
            )
        yield table
    yield from (Text(sentence, "bold") for sentence in decoding_sentences(run))
    legend = "Heads are those of Q, then those of K and V. Several query rows are causal, unless marked u. "
    legend += "b marks bfloat16, and s float32. " if any(one.dtype != "float16" for one in run.points) else ""
    legend += "GB/s counts Q, K, V and the output once. Reading is quicker than copying, so a share can pass 100%."
    if peers:
        legend += (
            " FA-2 is FlashAttention-2. Lead is the faster peer's time over ours. f marks a call with a group's heads "
            f"folded into the query rows. m marks a doubt about cuDNN's time: {doubts.MASK_ARRAY}. {NOISE}"
        )
    yield Text(legend, "dim")


def decoding_sentences(run: Run) -> Iterator[str]:
    yield from lead_sentences(run)
    if copy := run.ceilings.get(MEMORY_CEILING):
        yield f"A plain copy {'is taken to move' if run.predicted else 'moved'} {copy:,.0f} GB/s on this card."
    for kernel in _ours(run):
        if share := headlines.share_of_copy(run, kernel):
            yield (
                f"{kernel}'s share of that, at the {_points(share)} with caches of {headlines.LARGE_CACHE / 1e6:.0f} "
                f"MB and up: geometric mean {share.mean:.1%}, worst point {share.worst:.1%}."
            )


def lead_sentences(run: Run) -> Iterator[str]:
    for kernel in _ours(run):
        if lead := headlines.lead(run, kernel):
            yield (
                f"{kernel} against the faster peer, at {_points(lead)}: geometric mean {lead.mean:.3f}×, "
                f"worst point {lead.worst:.3f}× ({lead.at.brief})."
            )


def cliffs(run: Run) -> Parts:
    padded = [point for point in run.points if point.problem.ranged]
    yield _beside_peers(without_padding(run), "TFLOP/s at odd dims and small shapes")
    yield from (Text(sentence, "bold") for sentence in lead_sentences(run))
    if padded:
        yield from (Text(), _padding(run, padded))
        yield from (Text(sentence, "bold") for sentence in padding_sentences(run))
    legend = '"auto" runs v8 on Hopper and v7 on other cards.'
    legend += f" Lead is the faster peer's time over ours. FA-2 is FlashAttention-2. {NOISE}" * bool(_peers(run))
    legend += " The unpadded problem has the same visible keys, and no others." * bool(padded)
    yield Text(legend, "dim")


def without_padding(run: Run) -> Run:
    """Less the padded batches and their unpadded twins, if that leaves anything."""
    padded = {twin for point in run.points if point.problem.ranged for twin in (point, point.unpadded)}
    return run.only(points=[point for point in run.points if point not in padded])


def padding_sentences(run: Run) -> Iterator[str]:
    for kernel in _ours(run):
        if cost := headlines.padding_cost(run, kernel):
            yield f"The time that hidden keys add to {kernel}, at the worst of {_points(cost)}: {cost.worst - 1:+z.1%}."


def real(run: Run) -> Parts:
    if model := run.machine.get("model"):
        yield Text(f"A problem with a layer has the Q, K and V of {model}. The others have random inputs.\n")
    yield _beside_peers(run, "TFLOP/s")
    errors = new_table("The largest error, against float64", "problem", *map(_short, run.kernels))
    for point in run.points:
        cells = {row.kernel: formatted(row.error, "{:.1e}") for row in run.at(point)}
        errors.add_row(point.brief, *map(cells.get, run.kernels))
    yield errors
    yield from (Text(sentence, "bold") for sentence in real_sentences(run))
    yield Text(f"Gain multiplies Q and K. Lead is the faster peer's time over ours. {NOISE}", "dim")


def real_sentences(run: Run) -> Iterator[str]:
    if not (layers := [point for point in run.points if "layer" in point.others]):
        return
    run = run.only(points=layers)
    for kernel in _ours(run):
        lead, error = headlines.lead(run, kernel), headlines.error_over_peer(run, kernel, "sdpa-cudnn")
        if lead:
            yield (
                f"On the model's own inputs, {kernel} against the faster peer: geometric mean {lead.mean:.3f}×, worst "
                f"layer {lead.worst:.3f}×." + (f" Its error is at most {error.worst:.2f}× cuDNN's." if error else "")
            )


def length(count: int) -> str:
    return f"{count // 1024}k" if count % 1024 == 0 else str(count)


def _beside_peers(run: Run, title: str) -> RenderableType:
    peers, ours = _peers(run), _ours(run)
    leading = ours if peers else []
    headings = *ours, *map(_short, peers), *(f"{kernel}\nlead" for kernel in leading)
    table = new_table(run.heading(title), "problem", *headings)
    for point in run.points:
        rows = {row.kernel: row for row in run.at(point)}
        shown = [*map(rows.get, ours), *(run.best_peer(point, peer) for peer in peers)]
        speeds = (figure(row.tflops) if row and row.ms else "–" for row in shown)
        table.add_row(point.brief, *speeds, *(_lead(run, rows[name]) if name in rows else "" for name in leading))
    return table


def _padding(run: Run, points: list[Point]) -> RenderableType:
    headings = "visible\nkeys", "kernel", "padded\nµs", "unpadded\nµs", "more\ntime"
    table = new_table(run.heading("Padded batches"), "problem", *headings)
    for row in run.only(points=points).rows:
        point, ratio = row.point, headlines.padded_over_unpadded(run, row)
        twin = next((one for one in run.at(point.unpadded) if one.kernel == row.kernel), None)
        is_noise = ratio and Change(row.kernel, point, before=row, after=twin).within_noise
        table.add_row(
            point._replace(kv_start=0, kv_end=None).brief.replace(" ", "\n", 1),
            f"{point.visible_keys.start}–{point.visible_keys.stop}",
            Text(row.kernel),
            *map(_microseconds, (row, twin)),
            "~" * bool(is_noise) + formatted(ratio and ratio - 1, "{:+z.1%}"),
        )
    return table


def _ours(run: Run) -> list[str]:
    return list(dict.fromkeys(row.kernel for row in run.rows if not row.is_peer))


def _peers(run: Run) -> list[str]:
    return [peer for peer in RIVALS.values() if peer in run.kernels]


def _short(kernel: str) -> str:
    return _SHORT_NAMES.get(kernel, kernel)


def _points(headline: headlines.Headline) -> str:
    return f"{headline.points} point{'s' * (headline.points > 1)}"


def _microseconds(row: Row | None) -> str:
    return figure(row.ms * 1e3) if row and row.ms else "–"


def _peers_time(run: Run, row: Row | None) -> str:
    if row is None:
        return "–"
    is_folded = row.kernel in map(folded, RIVALS.values())
    return _microseconds(row) + "f" * is_folded + "m" * (doubts.MASK_ARRAY in run.doubts(row))


def _lead(run: Run, row: Row) -> str:
    best = run.best_peer(row.point)
    is_noise = best is not None and run.within_noise(row.kernel, best.kernel, row.point)
    return "~" * is_noise + formatted(run.share_of_best_peer(row), "{:.2f}×")
