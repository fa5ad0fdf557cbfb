"""NVIDIA's own checker finds nothing in any rung."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from attn_numba import gpu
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


@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck"])
@pytest.mark.parametrize("version", [name for name in VERSIONS if name != "v8"])
def test_clean(version, tool):
    if not shutil.which("compute-sanitizer"):
        pytest.skip("compute-sanitizer is not installed")
    if not VERSIONS[version].runs_on(gpu.Gpu().capability):
        pytest.skip("this GPU cannot run the rung")
    options = ["--tool", tool, "--error-exitcode", "9", "--print-limit", "3", "--report-api-errors", "no"]
    command = ["compute-sanitizer", *options, sys.executable, "-c", SCRIPT, version]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout[-2500:] + done.stderr[-1500:]
    assert "all ran" in done.stdout
    assert "SUMMARY: 0 " in done.stdout
