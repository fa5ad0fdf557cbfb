import sys

import pytest

from attn_numba.course.harness.process import Job
from tests.course.workshops import make_workshop


@pytest.fixture
def workshop(tmp_path):
    return make_workshop(tmp_path / "Zoë's [red] workshop")


@pytest.fixture
def simulate(tmp_path, monkeypatch):
    """Run a text through a task's cases in this process, which is quick, and safe for a text that we wrote."""
    from attn_numba.course.harness.runner import run_tests

    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(task, text, suffix=None, seed=0):
        file = tmp_path.resolve() / f"answer{suffix or task.suffix}"
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return run_tests(Job(task, file, "cpu", seed), lambda step: None)

    return run
