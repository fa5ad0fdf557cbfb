"""NVIDIA's own checker finds nothing in any rung or backward pass."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from attn_numba import gpu
from attn_numba.backward import PASSES
from attn_numba.ladder import VERSIONS

pytestmark = pytest.mark.gpu

SCRIPT = """
import sys
from attn_numba import attention
from attn_numba.ladder import VERSIONS
from tests.inputs import assert_right, random

version = sys.argv[1]
# v8's blocks have to take a second job. The scalar rungs are slow under these tools.
n_q, n_k, heads = (200, 400, 70) if version.startswith("v8") else (9, 70, 2) if version < "v3" else (130, 270, 2)
for dim in (32, 64, 128, 256):
    if dim <= VERSIONS[version].dims[-1]:
        q, k, v = random(n_q, n_k, dim, heads=heads if dim == 64 else 1)
        for causal in (False, True):
            assert_right(attention(q, k, v, causal, version=version), q, k, v, causal=causal)
print("all ran")
"""

BACKWARD_SCRIPT = """
import sys
from tests.gpu.test_backward import check
from tests.inputs import random

version = sys.argv[1]
n_q, n_k, heads = {"v1": (9, 30, 2), "v7": (150, 270, 2), "v8": (150, 270, 100)}[version]
for dim in (32, 64, 128, 256):
    inputs = random(n_q, n_k, dim, heads=heads if dim == 64 else 2, kv_heads=heads // 2 if dim == 64 else 1)
    for deterministic in (False, True):
        check(version, *inputs, causal=deterministic or dim == 128, deterministic=deterministic)
print("all ran")
"""

DECODE_SCRIPT = """
from tests.gpu.test_decode import checker
from tests.inputs import random

for dim, group, n_q in ((64, 4, 1), (128, 8, 16), (72, 2, 8)):
    for multiprocessors in (1, 12):
        checker(multiprocessors).forward(*random(n_q, 430, dim, heads=group, kv_heads=1), causal=True)
print("all ran")
"""

RANGES_SCRIPT = """
import sys
from tests.gpu.test_key_ranges import run
from tests.inputs import random
from tests.kernels.checks import awkward_ranges

version = sys.argv[1]
inputs = random(7 if version == "decode" else 140, 300, 64, batch=8)
how = {"multiprocessors": 24 if version == "decode" else 3, **awkward_ranges(300)}
for causal in (False, True):
    run(version, "forward", *inputs, causal=causal, **how)
    if version != "decode":
        run(version, "backward", *inputs, causal=causal, deterministic=causal, **how)
print("all ran")
"""


@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck"])
@pytest.mark.parametrize(
    ("version", "script"),
    [pytest.param(name, SCRIPT, id=name) for name in VERSIONS if name not in ("v8", "decode")]
    + [pytest.param(name, BACKWARD_SCRIPT, id=f"{name}-backward") for name in PASSES]
    + [pytest.param("decode", DECODE_SCRIPT, id="decode")]
    + [pytest.param(name, RANGES_SCRIPT, id=f"{name}-ranges") for name in ("v7", "v8", "decode")],
)
def test_clean(version, script, tool):
    if not shutil.which("compute-sanitizer"):
        pytest.skip("compute-sanitizer is not installed")
    if not VERSIONS[version].runs_on(gpu.Gpu().capability):
        pytest.skip("this GPU cannot run the rung")
    options = ["--tool", tool, "--error-exitcode", "9", "--print-limit", "3", "--report-api-errors", "no"]
    command = ["compute-sanitizer", *options, sys.executable, "-c", script, version]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout[-2500:] + done.stderr[-1500:]
    assert "all ran" in done.stdout
    assert "SUMMARY: 0 " in done.stdout
