"""The GPU, for a test of one rung."""

import pytest

from attn_numba import gpu
from attn_numba.ladder import VERSIONS


def gpu_for(version, multiprocessors=None):
    """Told of fewer multiprocessors than it has, a rung makes fewer parts, or gives a block more work tiles."""
    device = gpu.Gpu()
    if not VERSIONS[version].runs_on(device.capability):
        pytest.skip("this GPU cannot run the rung")
    device.multiprocessors = multiprocessors or device.multiprocessors
    return device
