"""Running all the turns of a loop at once changes nothing but the time it takes."""

import numpy as np
import pytest

from attn_numba import sim
from attn_numba.sim.python import sweeps
from tests.sim.python.cells import kernel_of

START = """\
i, t = cuda.threadIdx.x, float32(0)
s, c, unset = cuda.shared.array((40, 16), float32), cuda.local.array(16, float32), cuda.local.array(16, float32)
n = 0
while n < 16:
    s[i, n] = c[n] = x[cuda.blockIdx.x, i, n]
    n += 1
cuda.syncthreads()
"""
END = "\ny[cuda.blockIdx.x, i, 0] = t + c[3] + c[15]"

SWEPT = [
    "for j in range(16): t += c[j] * s[3, j]",
    "for j in range(15, 0, -1): t = max(t, s[i, j] - x[0, j, 2])",
    "for j in range(16): c[j] = c[j] * float32(3) + s[j, 1]",
    "if i % 3:\n  for j in range(2, 16): c[j] *= x[1, i, j]",
    "for j in range(16): y[cuda.blockIdx.x, i, j] = j if j & 1 else i",
    "for v in s[i]: t += v",
    "for j in range(16):\n  row = s[j]\n  t += row[i * j % 16]",
    "for j in range(16): unset[j] = j\nt = unset[9]",
    "for j in range(16): t += unset[j]",
    "for j in range(16): t += s[j, 0]\ns[i, 0] = 0",
    "s[i, 0] = 0\nfor j in range(16): t += s[j, 0]",
    "for j in range(16): s[j, 0] = i",
]
NOT_SWEPT = [
    "for j in range(1, 16): c[j] = c[j - 1] + c[j]",
    "for j in range(16): c[3] += s[i, j]",
    "for j in range(16):\n  c[j] = 1\n  t += c[j]",
    "for j in range(15): s[i, j + 1] = s[i, j]",
    "for j in range(16): t = t * c[j] + float32(1)",
    "for j in range(16):\n  t += c[j]\n  c[j] = t",
    "for j in range(16): t = c[j]",
    "for j in range(17): t += c[j]",
    "for j in range(i // 3): t += c[j]",
    "for j in range(16): t += c[(i + j) % 16]",
]


def run(body, checks):
    x = np.random.default_rng(0).standard_normal((2, 40, 16), np.float32)
    y = np.zeros_like(x)
    report = sim.launch(kernel_of("x, y", START + body + END), 2, 40, x, y, checks=checks)
    findings = [(finding.kind, finding.line, finding.message) for finding in report.findings]
    return y.tobytes(), findings, {line.line: counters for line, counters in report.counters_by_line.items()}


@pytest.mark.parametrize("checks", [False, True])
@pytest.mark.parametrize("body", SWEPT + NOT_SWEPT)
def test_results_findings_and_counters_are_those_of_the_loop(body, checks, monkeypatch):
    performed, perform = [], sweeps._perform
    monkeypatch.setattr(sweeps, "_perform", lambda *args: performed.append(perform(*args)))
    swept = run(body, checks)
    assert bool(performed) == (body in SWEPT)
    monkeypatch.setattr(sweeps, "FEWEST_TURNS", 10**9)
    assert swept == run(body, checks)
