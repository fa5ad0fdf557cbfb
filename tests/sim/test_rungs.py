"""The rungs are right and raise no alarm; v7 and v8 do once one of their waits is broken."""

import numpy as np
import pytest
from numba import cuda

from attn_numba import ladder, reference
from attn_numba.kernels import numba_internals, ptx, v7_registers, v8_hopper
from attn_numba.kernels.v8_hopper import ring
from attn_numba.sim.device import KernelFault, Simulator
from attn_numba.sim.ptx import from_numba
from attn_numba.sim.python import frozen

pytestmark = pytest.mark.slow


class CompiledByNumba(Simulator):
    """Sends Python kernels through the PTX front end."""

    def launch(self, kernel, grid, block, *args, shared_bytes=0):
        entry = from_numba(numba_internals.compile_ptx(kernel, args, self.capability))
        super().launch(entry, grid, block, *args, shared_bytes=shared_bytes)


def run(name, device, n_q=70, n_k=300, dim=64):
    rng = np.random.default_rng(0)
    q, k, v = (rng.standard_normal((1, 3, n, dim)).astype(np.float16) for n in (n_q, n_k, n_k))
    out = device.empty(q.shape, q.dtype)
    ladder.RUNGS[name].run(device, q, k, v, out, dim**-0.5, True)
    return np.abs(out - reference.exact(q, k, v, dim**-0.5, True)).max()


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.nvcc] * (rung.source.suffix == ".cu"))
        for name, rung in ladder.RUNGS.items()
    ],
)
def test_every_rung_is_right_and_clean(name):
    device = Simulator(checks=True)

    assert run(name, device, n_q=9 if name in ("v0", "v1") else 70) < 2e-3
    assert not any(report.findings for report in device.reports)


@pytest.mark.numba_cuda
@pytest.mark.parametrize("name", ["v2", "v7", "v8"])
def test_both_front_ends_see_the_same_traffic(name):
    devices = Simulator(checks=True), CompiledByNumba(checks=True)

    assert all(run(name, device, dim=32) < 2e-3 for device in devices)
    source, compiled = (device.reports[-1].counters for device in devices)
    for counter in ("global_load_sectors", "global_store_sectors", "tensor_core_ops", "barriers"):
        assert getattr(source, counter) == getattr(compiled, counter), counter


@cuda.jit(device=True)
def nothing():
    pass


@cuda.jit(device=True)
def no_wait(tiles, n):
    pass


@cuda.jit(device=True)
def always_even(tiles, n):
    return 0


@pytest.mark.parametrize(
    ("name", "module", "attribute", "broken", "kind", "words"),
    [
        ("v7", ptx, "cp_async_wait_all", nothing, "race", "a copy from line .* may still be writing"),
        ("v8", ring, "wait_until_full", no_wait, "(race|uninitialised-read)", "reads"),
        ("v8", ring, "wait_until_free", no_wait, "race", "writes"),
        ("v8", ptx, "wgmma_wait_older", nothing, "race", "a wgmma from line .* may still be"),
        ("v8", ring, "lap_parity", always_even, "(race|deadlock)", "parity"),
    ],
)
def test_a_broken_wait_is_a_finding(name, module, attribute, broken, kind, words, monkeypatch):
    rung = {"v7": v7_registers, "v8": v8_hopper}[name]
    monkeypatch.setattr(module, attribute, broken)
    monkeypatch.setattr(frozen, "_compiled", {})  # a device function keeps the globals that it first saw
    monkeypatch.setattr(rung, "build", rung.build.__wrapped__)

    with pytest.raises(KernelFault, match=rf"^.*kernels.*\.py:\d+: {kind}: .*{words}"):
        run(name, Simulator(checks=True), n_k=700)
