"""Skip, with a reason, the tests that need something this machine lacks."""

import functools
import gc
import os

import pytest

from attn_numba import gpu, toolchain
from attn_numba.kernels.numba_internals import HAS_NUMBA_CUDA

os.environ["ATTN_TIMES"] = "off"  # also for the commands and notebooks that tests start. A test of times asks for them.

MISSING = {
    "gpu": gpu.why_unavailable,
    "nvcc": functools.cache(lambda: None if toolchain.can_compile() else "no CUDA C++ compiler was found"),
    "numba_cuda": lambda: None if HAS_NUMBA_CUDA else "the numba-cuda package is not installed",
}


def pytest_collection_finish():
    """Compiling makes millions of objects, and each full collection would also walk through all that was imported."""
    gc.freeze()
    gc.set_threshold(50_000)


def pytest_runtest_setup(item):
    for marker, missing in MISSING.items():
        if item.get_closest_marker(marker) and (reason := missing()):
            pytest.skip(reason)


@pytest.fixture
def model(monkeypatch):
    """Hand-made predictions in place of the time model's."""
    from tests.predictions import HandMadeModel

    return HandMadeModel(monkeypatch)
