"""A lesson's benchmark: measured if this machine can, and otherwise recorded. Either way it says which."""

import io
import statistics
from dataclasses import replace
from itertools import pairwise

from rich.console import Console

from attn_numba import bench, gpu, ladder
from attn_numba.bench import Point, Row, Run, tables
from attn_numba.bench.results import deterministic
from attn_numba.bench.suites import RIVALS, Suite
from attn_numba.bench.tables import serving
from attn_numba.viz import charts
from attn_numba.viz._render import markup
from attn_numba.viz._render.markup import Display

POINT = Point((1, 12, 4096, 64))
_POINT_FOR_V0 = Point((1, 12, 512, 64))  # at the full length, one call takes it seconds on the fastest GPU
_BUDGET_SECONDS = 4
_NO_GAIN = "within noise"
_PEER_NAMES = {
    "torch-unfused": "PyTorch's unfused chain",
    "sdpa-math": "PyTorch's math kernel",
    "sdpa-efficient": "PyTorch's memory-efficient kernel",
    "sdpa-flash": "FlashAttention-2",
    "sdpa-cudnn": "cuDNN",
}


def compare(*versions: str, peers: tuple[str, ...] = ("sdpa-flash",)) -> Display:
    """Time these rungs, and these peers if PyTorch is there. Each rung is compared with the one named before it.

    A lesson speaks of every bar that it asks for. So if this machine cannot time one, the recorded run is shown too.
    """
    if not versions:
        raise ValueError(f"name at least one rung: choose from {', '.join(ladder.RUNGS)}")
    if unknown := [name for name in versions if name not in ladder.RUNGS]:
        raise ValueError(f"{unknown[0]!r} is not a rung: choose from {', '.join(ladder.RUNGS)}")
    if unknown := [name for name in peers if name not in bench.suites.PEERS]:
        raise ValueError(f"{unknown[0]!r} is not a peer: choose from {', '.join(bench.suites.PEERS)}")
    pairs = [*((new, old) for old, new in pairwise(versions)), *((versions[-1], peer) for peer in peers)]

    def shown(run: Run) -> Display:
        return markup.stack(_sentences(run, pairs), _chart_and_table(run))

    record = bench.recorded("ladder").only([*versions, *peers], [POINT])
    if not gpu.is_available():
        return shown(record)
    if obstacle := _obstacle(versions):
        return markup.stack(markup.notice(f"This is the recorded run, because {obstacle}."), shown(record))
    run = _measured(versions, peers)
    timed = replace(run, rows=[row for row in run.rows if row.ms])
    parts = [shown(timed)] if timed.rows else []
    if gaps := _gaps(run, [name for name in (*versions, *peers) if name not in timed.kernels]):
        parts += [markup.notice(f"{gaps} So here is the recorded run, which has every bar."), shown(record)]
    return markup.stack(*parts)


def standing(version: str, peer: str = "sdpa-flash") -> Display:
    """Where a rung stands in the recorded run."""
    return _sentences(bench.recorded("ladder").only([version, peer], [POINT]), [(version, peer)])


def recorded(suite: str) -> Display:
    """A whole recorded run; of the ladder, its first problem."""
    run = bench.recorded(suite)
    if suite == "ladder":
        return _chart_and_table(run.only(points=[POINT]))
    if suite == "decode":
        return _decoding(run)
    if suite not in ("peers", "backward"):
        return _chart_and_table(run)
    means = [_on_average(run, ours, rival) for ours, rival in RIVALS.items() if run.ratios(ours, rival)]
    means += [_determinism(run, ours) for ours in RIVALS if run.ratios(ours, deterministic(ours))]
    return markup.stack(markup.heading(f"{run.source}."), *map(markup.paragraph, means), _chart_and_table(run))


def _decoding(run: Run) -> Display:
    sentences = map(markup.paragraph, serving.decoding_sentences(run))
    return markup.stack(markup.heading(f"{run.source}."), *sentences, _chart_and_table(run))


def report(run: Run) -> Display:
    """A run's tables, as `attn bench` prints them."""
    text = io.StringIO()
    Console(file=text, width=110, color_system=None, force_jupyter=False).print(tables.render(run))
    return markup.preformatted(text.getvalue())


def mistakes() -> Run:
    """Every timing mistake beside a careful timing: made on this GPU if it can make them all, or else recorded."""
    record = bench.recorded("mistakes")
    if not gpu.is_available():
        return record
    run = _conducted(bench.SUITES["mistakes"], "attn bench --suite mistakes")
    untimed = [row for row in run.rows if not row.ms]
    if not (untimed or run.stopped):
        return run
    why = run.stopped or f"{untimed[0].kernel} at {untimed[0].point} has no time ({_reason(untimed[0])})"
    print(f"This GPU's run of the mistakes is incomplete, because {why}. The recorded run stands in.")
    return record


def mistake(run: Run, name: str) -> Display:
    """What one mistake claimed, against the careful timing, and any doubt that the benchmark has about the claim."""
    claim = next((row for row in run.rows if row.kernel == name), None)
    if claim is None or not claim.ms:
        return markup.notice(f"This run has no claim by {name!r}: it has {', '.join(map(repr, run.kernels))}.")
    honest = run.at(claim.point)[0]
    assert honest.ms
    ratio = claim.ms / honest.ms
    if run.within_noise(name, honest.kernel, claim.point):
        size = f"no different: the careful times are spread over {honest.spread or 0:.1%} of their median"
    elif 0.5 < ratio < 2:
        size = f"{abs(ratio - 1):.1%} {'more' if ratio > 1 else 'less'}"
    else:
        size = f"{_number(max(ratio, 1 / ratio))} times too {'long' if ratio > 1 else 'short'}"
    return markup.stack(
        markup.heading(f"{run.source}: {honest.kernel} at {claim.point}."),
        markup.paragraph(f"With care: {_number(honest.ms)} ms. The claim: {_number(claim.ms)} ms, which is {size}."),
        *(markup.notice(f"The benchmark would doubt it: {doubt}.") for doubt in run.doubts(claim)),
    )


def gains(version: str, *tricks: str) -> Display:
    """What these tricks of a rung, or all of them, were worth in the recorded run."""
    run, prefix = bench.recorded("tricks"), f"{version} without "
    known = [kernel.removeprefix(prefix) for kernel in run.kernels if kernel.startswith(prefix)]
    if unknown := [ablation for ablation in tricks if ablation not in known]:
        raise ValueError(f"{version} has no recorded ablation {unknown[0]!r}: it has {', '.join(map(repr, known))}")
    rows = [["", *("×".join(map(str, shape)) + "\ncausal" * causal for shape, causal, *_ in run.points)]]
    for ablation in tricks or known:
        rows.append([ablation, *(_gain(run, version, prefix + ablation, point) for point in run.points)])
    about = f"How much faster {version} is with each than without, by batch × heads × length × dim. {run.source}."
    if any(_NO_GAIN in row for row in rows):
        about += f' "{_NO_GAIN}" is a difference no larger than the spread of the times.'
    return markup.stack(markup.table(rows), markup.aside(about))


def _gain(run: Run, kernel: str, other: str, point: Point) -> str:
    if run.within_noise(kernel, other, point):
        return _NO_GAIN
    return f"{ratio - 1:+z.1%}" if (ratio := run.ratio(kernel, other, point)) else "–"


def _on_average(run: Run, ours: str, rival: str) -> str:
    points = [point for point in run.points if run.ratio(ours, rival, point)]
    mean, ratios = run.mean_ratio(ours, rival), run.ratios(ours, rival)
    noise = statistics.mean(run.noise(ours, rival, point) for point in points)
    if noise and max(mean, 1 / mean) - 1 <= noise:
        average = "no different on average (geometric mean), given the spread of the times"
    else:
        average = f"{mean:.2f}× as fast on average (geometric mean)"
    worst, best = (
        "within the spread" if run.within_noise(ours, rival, points[ratios.index(ratio)]) else f"{ratio:.2f}×"
        for ratio in (min(ratios), max(ratios))
    )
    return f"{ours} against {_PEER_NAMES[rival]}: {average}, {worst} at the worst problem and {best} at the best."


def _determinism(run: Run, ours: str) -> str:
    mean, worst = run.mean_ratio(ours, deterministic(ours)), max(run.ratios(ours, deterministic(ours)))
    return (
        f"With deterministic=True, {ours} takes {mean:.2f}× as long on average (geometric mean), "
        f"and {worst:.2f}× at the worst problem."
    )


def _obstacle(versions: tuple[str, ...]) -> Exception | None:
    device = gpu.Gpu()
    return next(filter(None, (ladder.RUNGS[name].obstacle(POINT.problem, device) for name in versions)), None)


def _measured(versions: tuple[str, ...], peers: tuple[str, ...]) -> Run:
    point = _POINT_FOR_V0 if "v0" in versions else POINT
    command = f"attn bench --shape {'x'.join(map(str, point.shape))} --version {','.join(versions)}"
    return _conducted(Suite("ladder", (point,), versions, peers), command)


def _gaps(run: Run, untimed: list[str]) -> str:
    """Why these have no time in a run on this machine: a sentence for each reason."""
    rows = {row.kernel: row for row in run.rows}
    names: dict[str, list[str]] = {}
    for name in untimed:
        reason = _reason(rows[name]) if name in rows else run.stopped or "PyTorch for CUDA is not installed"
        names.setdefault(reason, []).append(_PEER_NAMES.get(name, name))
    return " ".join(f"This machine has no time for {' or '.join(these)}: {why}." for why, these in names.items())


def _reason(row: Row) -> str:
    status = {"unsupported": "", "wrong": "its result was wrong"}.get(row.status, row.status.replace("-", " "))
    return ", ".join(filter(None, [status, row.note]))


def _conducted(suite: Suite, command: str) -> Run:
    from attn_numba.bench import studies  # only a GPU has a use for it

    return studies.conduct(suite, studies.Settings(command, _BUDGET_SECONDS))


def _sentences(run: Run, pairs: list[tuple[str, str]]) -> Display:
    (point,) = run.points
    lines = []
    for pair in pairs:
        timed = sorted((ms, _PEER_NAMES.get(name, name)) for name in pair if (ms := run.ms(name, point)))
        if len(timed) == 2:
            quick, slow = (f"{name} ({_number(ms)} ms)" for ms, name in timed)
            ratio = timed[1][0] / timed[0][0]
            if run.within_noise(*pair, point):
                lines.append(
                    f"This run cannot tell {quick} from {slow}. They differ by {ratio - 1:.1%}, and their times vary "
                    f"from call to call by {run.noise(*pair, point):.1%}."
                )
            else:
                lines.append(f"{quick} is {_number(ratio)}× as fast as {slow}.")
    batch, heads, length, dim = point.shape
    about = f"{run.source}: batch {batch}, {heads} heads, length {length:,}, dim {dim}."
    return markup.stack(markup.heading(about), *map(markup.paragraph, lines))


def _number(value: float) -> str:
    """Three significant figures."""
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 99.95 else f"{value:#.3g}"


def _chart_and_table(run: Run) -> Display:
    return markup.stack(
        markup.image(charts.chart(run), f"A chart of the figures in the table below. {run.source}."),
        markup.folded("The full table, and how it was measured", report(run)),
    )
