"""On a card that cannot run everything, each measuring cell still draws every bar that its lesson speaks of."""

import ast
import json
import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pytest

from attn_numba import bench, gpu, toolchain
from attn_numba.bench import Row, studies
from attn_numba.bench.measure import implementations
from attn_numba.sim.device import Simulator
from attn_numba.viz import charts, rungs, timing
from attn_numba.viz._render import markup
from tests.course.workshops import CHECKOUT
from tests.released.files import RELEASED


class Machine(NamedTuple):
    card: str
    pytorch: bool = True
    too_slow: tuple[str, ...] = ()  # for a lesson's budget


MACHINES = [Machine("T4"), Machine("T4", too_slow=("v0", "v1")), Machine("T4", pytorch=False)]
MACHINES += [Machine("A100"), Machine("RTX 4090", pytorch=False), Machine("H100")]


def calls(function):
    """Every different call of it in today's lessons and in the released ones."""
    with zipfile.ZipFile(RELEASED / "workshop.zip") as released:
        notebooks = [released.read(name) for name in released.namelist() if name.endswith(".ipynb")]
    notebooks += map(Path.read_bytes, CHECKOUT.glob("lessons/*.ipynb"))
    cells = [cell for notebook in notebooks for cell in json.loads(notebook)["cells"] if cell["cell_type"] == "code"]
    nodes = [node for cell in cells for node in ast.walk(ast.parse("".join(cell["source"])))]
    return sorted(
        {ast.unparse(one) for one in nodes if isinstance(one, ast.Call) and ast.unparse(one.func) == function}
    )


def pretend(monkeypatch, machine):
    """The real line-up and the real table of rungs, with a made-up time for whatever such a machine can run."""
    device = Simulator(gpu=machine.card)
    device.description = machine.card

    def row(name, point):
        if name in ("sdpa-flash", "sdpa-cudnn") and device.capability < (8, 0):
            return Row(name, point, "unsupported", "PyTorch has no such kernel for this problem and GPU")
        if name in machine.too_slow:
            return Row(name, point, "over-budget", "about 9 s a call")
        return Row(name, point, "ok", ms=5.0)

    def measure(suite, line_up, settings, timed):
        record = bench.recorded("ladder")
        rows = [row(one.name, point) for point in suite.points for one in line_up]
        return replace(record, machine=record.machine | {"gpu": machine.card}, rows=rows, recorded=False)

    monkeypatch.setattr(gpu, "is_available", lambda: True)
    monkeypatch.setattr(gpu, "why_unavailable", lambda: None)
    monkeypatch.setattr(gpu, "Gpu", lambda: device)
    monkeypatch.setattr(toolchain, "can_compile", lambda: True)
    monkeypatch.setattr(implementations, "torch", lambda: machine.pytorch)
    monkeypatch.setattr(studies, "measure", measure)


@pytest.fixture
def drawn(monkeypatch):
    """The runs that get a chart."""
    runs = []
    monkeypatch.setattr(charts, "chart", runs.append)
    monkeypatch.setattr(markup, "image", lambda figure, description: markup.stack())
    return runs


@pytest.mark.parametrize("machine", MACHINES, ids=str)
@pytest.mark.parametrize("call", calls("timing.compare"))
def test_one_chart_has_every_bar_and_says_whose_it_is(call, machine, drawn, monkeypatch):
    pretend(monkeypatch, machine)
    shown = eval(call, {"timing": timing}).text
    wanted = set(re.findall(r"'([\w-]+)'", call)) | (set() if "peers" in call else {"sdpa-flash"})
    *own, whole = drawn
    assert {row.kernel for row in whole.rows if row.ms} == wanted
    assert all(row.ms for run in drawn for row in run.rows) and all(run.source in shown for run in drawn)
    assert whole.recorded == bool(re.search("has no time for|recorded run, because", shown))
    assert not any(run.recorded for run in own)
    if machine == Machine("H100"):
        assert not own and not whole.recorded


def test_a_t4_keeps_its_own_times_and_is_told_what_is_missing(drawn, monkeypatch):
    pretend(monkeypatch, Machine("T4"))
    shown = timing.compare("v5", "v6", peers=("sdpa-efficient", "sdpa-flash")).text
    assert [run.kernels for run in drawn] == [["v5", "v6", "sdpa-efficient"], drawn[1].kernels]
    assert shown.startswith("Measured on this machine's T4")
    assert "no time for FlashAttention-2: PyTorch has no such kernel" in shown
    pretend(monkeypatch, Machine("T4", pytorch=False))
    assert "PyTorch for CUDA is not installed" in timing.compare("v1", "v2").text


@pytest.mark.parametrize(("card", "lacking"), [("T4", "v7 and v8"), ("RTX 4090", "v8"), ("H100", "")])
def test_the_first_cell_names_the_rungs_that_a_card_cannot_run(card, lacking, monkeypatch):
    pretend(monkeypatch, Machine(card))
    assert re.findall("lacks instructions for (.*):", rungs.where().text) == [lacking] * bool(lacking)


@pytest.mark.slow
@pytest.mark.parametrize(("card", "version"), [("T4", "v7"), ("T4", "v8"), ("A100", "v8")])
def test_the_simulator_checks_what_the_card_cannot(card, version, monkeypatch):
    pretend(monkeypatch, Machine(card))
    shown = rungs.check(version).text
    assert shown.startswith("The simulator stands in") and shown.count("✓ right") == 3
