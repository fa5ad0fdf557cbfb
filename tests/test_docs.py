"""The manual's links lead somewhere, its examples run, and its figures are those of the recorded runs."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from attn_numba import sim
from attn_numba.bench import headlines, recorded
from attn_numba.kernels import ptx
from tests.sim.python.cells import run_cell

ROOT = Path(__file__).parents[1]


def text(name):
    return (ROOT / name).read_text(encoding="utf-8")


def prose(lesson):
    return "\n".join("".join(cell["source"]) for cell in json.loads(text(lesson))["cells"])


def examples(name):
    return re.findall(r"```python\n(.*?)```", text(name), re.DOTALL)


def test_links():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", re.sub(r"(?s)```.*?```|`[^`]*`", "", text(page))):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def where(run, wanted):
    return run.only(run.kernels, list(filter(wanted, run.points)))


def test_figures():
    ladder, peers, backward, edges, gflops = map(recorded, ("ladder", "peers", "backward", "edges", "gflops"))
    v7, v8, v7_back, v8_back = (
        (run.mean_ratio(*pair), min(run.ratios(*pair)))
        for run in (peers, backward)
        for pair in (("v7", "sdpa-flash"), ("v8", "sdpa-cudnn"))
    )
    decode, cliffs, load, real = map(recorded, ("decode", "cliffs", "load", "real"))
    decoding, of_copy = headlines.lead(decode, "decode"), headlines.share_of_copy(decode, "decode")
    one_query = headlines.lead(where(decode, lambda point: point.shape[2] == 1), "decode")
    odd_dims = where(cliffs, lambda point: point.shape[3] not in (64, 128))
    on_the_model = where(real, lambda point: "layer" in point.others)
    expected = [
        min(filter(None, map(ladder.speedup, ladder.at(ladder.points[0])))),
        *ladder.ratios("v6", "sdpa-efficient")[1:],
        *v7,
        *v8,
        *v7_back,
        *v8_back,
        *(max(backward.ratios(name, f"{name} deterministic")) for name in ("v7", "v8")),
        min(edges.ratios("v8", "sdpa-cudnn")),
        *decoding[:2],
        one_query.mean,
        *of_copy[:2],
        headlines.lead(odd_dims, "v8").worst,
        min(odd_dims.ratios("v7", "sdpa-flash")),
        *where(cliffs, lambda point: point.shape[2] == 512).ratios("v8", "sdpa-cudnn"),
        max(headlines.padding_cost(cliffs, name).worst for name in ("v7", "v8", "decode")),
        *headlines.lead(load, "v8")[:2],
        headlines.lead(on_the_model, "v8").mean,
        headlines.lead(real, "v8").worst,
        headlines.error_over_peer(real, "v8", "sdpa-cudnn").worst,
        *gflops.ratios("fused4x4", "numpy-cpu"),
    ]
    assert re.findall(r"\| ([\d.]+)× \|", text("docs/method.md")) == [f"{value:.2f}" for value in expected]
    shown = recorded("climb").mean_ratio("overlapped_softmax", "sdpa-cudnn"), v8[0], v7[0], v8[1], v7[1]
    shown += v8_back[0], v7_back[0], v8_back[1], v7_back[1], *decoding[:2], one_query.mean
    assert re.findall(r"(\d\.\d\d)×", text("README.md")) == [f"{value:.2f}" for value in shown]
    assert f"**{of_copy.mean:.0%}**" in text("README.md")


def test_the_climbs_figures():
    climb, last = recorded("climb"), "overlapped_softmax"
    gains = {step: climb.mean_ratio(step, before) for step, before in climb.steps.items() if before}
    assert min(gains, key=gains.get) == "tma_tiles" and gains["tma_tiles"] > 1
    expected = [
        gains["tma_tiles"],
        climb.mean_ratio("large_tiles", "sdpa-flash"),
        climb.mean_ratio("tma_tiles", "sdpa-flash"),
        climb.mean_ratio(last, "sdpa-cudnn"),
        min(climb.ratios(last, "sdpa-cudnn")),
        climb.mean_ratio("v8", last),
    ]
    assert re.findall(r"\| ([\d.]+)× \|", text("docs/climb.md")) == [f"{value:.2f}" for value in expected]


@pytest.mark.slow
def test_the_readmes_example():
    assert run_cell(*examples("README.md"))["out"].shape == (1, 2, 64, 64)


def test_the_wrappers_page():
    product, opting_in, _, bulk, wrapper = examples("docs/ptx.md")
    a, b = np.split(np.random.default_rng(0).integers(-4, 5, (24, 16)).astype(np.float16), [16])
    out = np.zeros((16, 8), np.float32)
    assert sim.launch(run_cell(product)["product"], 1, 32, a.view(np.uint32), b.view(np.uint32), out).ok
    np.testing.assert_array_equal(out, a @ b.T)
    with sim.intercept.intercepted():
        assert run_cell(opting_in)["x"][0] == 14_999
        assert run_cell(bulk)["total"].tolist() == [8] * 64
    assert run_cell(wrapper)["sine"].ptx.pure
    assert [name for name in ptx.__all__ if not name.isupper() and f"`{name}" not in text("docs/ptx.md")] == []


def test_the_glossary_gives_each_term_a_lesson_that_uses_it():
    lessons = dict(re.findall(r"(?m)^\[(\w+)\]: \.\./(\S+)", text("docs/glossary.md")))
    assert sorted(lessons.values()) == sorted(f"lessons/{path.name}" for path in ROOT.glob("lessons/*.ipynb"))
    words = {number: " ".join(prose(path).lower().split()) for number, path in lessons.items()}
    entries = re.findall(r"(?m)^\| (\*\*.+?) \| .* \| \[(\w+)\] \|$", text("docs/glossary.md"))
    assert len(entries) > 100
    stems = {names: [name.strip("*`").lower()[:8] for name in names.split(", ")] for names, _ in entries}
    assert [names for names, number in entries if not any(stem in words[number] for stem in stems[names])] == []
