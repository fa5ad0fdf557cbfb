"""Running a file in a process of its own, so that whatever it does ends as a verdict."""

import os
import pickle
import secrets
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from attn_numba.course.finding import TestRun
from attn_numba.course.harness.supervision import CancelledError, Cause, Reply, supervise
from attn_numba.course.task import Task
from attn_numba.workshop import PACKAGE

_GRACE = 1  # seconds past a limit, in which the worker writes down where it is stuck

# A fresh interpreter, not a fork, which CUDA does not survive. It must find this very package, installed or not.
_BOOTSTRAP = """
import sys
if sys.argv[1] not in sys.path:
    sys.path.insert(0, sys.argv[1])
sys.path += sys.argv[2:]
from attn_numba.course.harness.worker import main
main()
"""
_ENVIRONMENT = {
    "PYTHONIOENCODING": "utf-8:backslashreplace",
    "MPLBACKEND": "agg",  # a plot must not wait for its window to be closed
    "NUMBA_CUDA_LOW_OCCUPANCY_WARNINGS": "0",  # the cases are small on purpose
}


@dataclass(frozen=True)
class Job:
    task: Task
    file: Path
    device: str  # "cpu" or "gpu"
    seed: int
    cell: bytes | None = None  # a notebook's function, packed. `file` is then the name of its cell.
    pictures: bool = False

    @property
    def is_python(self) -> bool:
        return self.cell is not None or self.file.suffix.lower() == ".py"


def run_job(job: Job, cancel: threading.Event | None = None) -> TestRun:
    """When this returns or raises, the worker and every process that it started have ended."""
    cancelled, token = (cancel or threading.Event()).is_set, secrets.token_hex(16)
    with tempfile.TemporaryDirectory(prefix="attn-check-", ignore_cleanup_errors=True) as scratch:
        stack = Path(scratch, "stack.txt")
        request = pickle.dumps((job, stack, token))
        worker = subprocess.Popen(
            [sys.executable, "-P", "-u", "-c", _BOOTSTRAP, str(PACKAGE.parent), *_import_folders(job)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | _ENVIRONMENT,
            start_new_session=True,
        )
        assert worker.stdin
        try:
            with suppress(OSError):  # it has died already, which its supervisor will notice
                worker.stdin.write(request)
                worker.stdin.flush()
            reply = supervise(worker, token, job.file, stack, lambda limit: limit + _GRACE, lambda _: cancelled())
        finally:
            with suppress(OSError):
                worker.stdin.close()  # only now, since the worker takes this to mean that we are gone
    if cancelled():
        raise CancelledError
    return reply.as_test_run(str(job.file), _cause(reply))


def _import_folders(job: Job) -> list[str]:
    """A notebook's function, and a task from outside the package, import whatever they could where they were made."""
    ours = job.cell is None and job.task.cases.__module__.startswith("attn_numba.")
    return [] if ours else [str(Path(folder).absolute()) for folder in sys.path]


def _cause(reply: Reply) -> Cause | None:
    if not reply.step.runs_file:
        how = "ran out of time" if reply.exit_status is None else f"ended with status {reply.exit_status}"
        return "checker-error", f"The checker {how} while getting ready. Try `attn doctor`."
    message = f"It was stopped after {reply.step.limit:g} s. Look for a loop that never ends."
    message += " If it is only slow, allow more with `attn check --time-limit SECONDS`."
    return ("time-limit", message) if reply.exit_status is None else None
