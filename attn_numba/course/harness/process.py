"""Running a file in a process of its own, so that whatever it does ends as a verdict.

The worker reads a pickled Job from its standard input. It answers with lines of JSON on its standard output: a `step`
before each piece of work, then the `test_run`. All that the file prints goes to the worker's standard error.
"""

import json
import os
import pickle
import queue
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

from attn_numba.course.finding import CheckFinding, TestRun
from attn_numba.course.task import Task
from attn_numba.workshop import PACKAGE

PREPARATION_LIMIT = 180  # seconds for our own imports and for the compiler, however slow the disk
OUTPUT_LIMIT = 20_000  # bytes of printing that are kept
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


class WorkerStep(NamedTuple):
    """What the worker is about to do."""

    limit: float  # seconds
    runs_file: bool  # False while only our own code runs
    case: str | None = None
    cases_passed: int = 0


class CancelledError(Exception):
    pass


def run_job(job: Job, cancel: threading.Event | None = None) -> TestRun:
    """When this returns or raises, the worker and every process that it started have ended."""
    with tempfile.TemporaryDirectory(prefix="attn-check-", ignore_cleanup_errors=True) as scratch:
        stack_file = Path(scratch, "stack.txt")
        stack_file.touch()
        worker = _Worker(job, stack_file)
        try:
            test_run = worker.wait(cancel or threading.Event())
        finally:
            worker.end()
        if test_run is None:
            line = innermost_line(stack_file.read_text(errors="replace"), job.file)
            test_run = TestRun(
                [_unfinished(job, worker.step, worker.exit_status, line)], cases_passed=worker.step.cases_passed
            )
        test_run.output = worker.output()
        return test_run


def end_process_tree(leader: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(leader)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):  # macOS says the latter when only zombies are left
            os.killpg(leader, signal.SIGKILL)


class _Worker:
    def __init__(self, job: Job, stack_file: Path) -> None:
        self.step = WorkerStep(PREPARATION_LIMIT, runs_file=False)
        self.exit_status: int | None = None  # stays None unless it ends by itself
        self._messages: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self._printed = bytearray()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-c", _BOOTSTRAP, str(PACKAGE.parent), *_import_folders(job)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | _ENVIRONMENT,
            start_new_session=True,
        )
        self._readers = [
            threading.Thread(target=self._read_messages, args=[self._process.stdout], daemon=True),
            threading.Thread(target=self._read_output, args=[self._process.stderr], daemon=True),
        ]
        for reader in self._readers:
            reader.start()
        self._request = pickle.dumps((job, stack_file))

    def wait(self, cancel: threading.Event) -> TestRun | None:
        """None if the worker dies or overruns a step's limit."""
        self._send_request()
        deadline = time.monotonic() + self.step.limit
        while not cancel.is_set():
            try:
                message = self._messages.get(timeout=0.05)
            except queue.Empty:
                if self.exit_status is not None or time.monotonic() > deadline:
                    return None
                self.exit_status = self._process.poll()
                if self.exit_status is not None:
                    self._readers[0].join(timeout=1)  # its last words may still be in the pipe
                continue
            if "test_run" in message:
                return TestRun.from_json(message["test_run"])
            self.step = WorkerStep(*message["step"])
            deadline = time.monotonic() + self.step.limit + _GRACE
        raise CancelledError

    def end(self) -> None:
        end_process_tree(self._process.pid)
        self._process.wait()
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()
        for reader in self._readers:
            reader.join(timeout=1)

    def output(self) -> str:
        text = self._printed[:OUTPUT_LIMIT].decode(errors="replace").replace("\r\n", "\n")
        return text + "\n[the rest was cut]\n" if len(self._printed) > OUTPUT_LIMIT else text

    def _send_request(self) -> None:
        """The pipe then stays open: the worker takes its closing to mean that we are gone."""
        assert self._process.stdin
        with suppress(OSError):  # it has died already, which `wait` will notice
            self._process.stdin.write(self._request)
            self._process.stdin.flush()

    def _read_messages(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                if line.startswith((b'{"step"', b'{"test_run"')) and line.endswith(b"\n"):  # start-up scripts may print
                    self._messages.put(json.loads(line))

    def _read_output(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := os.read(pipe.fileno(), 65536):
                if len(self._printed) <= OUTPUT_LIMIT:
                    self._printed += chunk


def _import_folders(job: Job) -> list[str]:
    """A notebook's function, and a task from outside the package, import whatever they could where they were made."""
    ours = job.cell is None and job.task.cases.__module__.startswith("attn_numba.")
    return [] if ours else [str(Path(folder).absolute()) for folder in sys.path]


def _unfinished(job: Job, step: WorkerStep, exit_status: int | None, line: int | None) -> CheckFinding:
    if exit_status is None:
        kind, message = "time-limit", f"It was stopped after {step.limit:g} s. Look for a loop that never ends."
        message += " If it is only slow, allow more with `attn check --time-limit SECONDS`."
    elif exit_status < 0:
        kind, message = "crash", f"The process was ended by a signal: {signal.strsignal(-exit_status)}."
    else:
        kind, message = "crash", f"The process exited, with status {exit_status}, before the check was over."
    if not step.runs_file:
        how = "ran out of time" if exit_status is None else f"ended with status {exit_status}"
        kind, message = "checker-error", f"The checker {how} while getting ready. Try `attn doctor`."
    return CheckFinding(kind, str(job.file), line, message, case=step.case)


def innermost_line(stack_dump: str, file: Path) -> int | None:
    """Read a dump from `faulthandler`, which writes paths in ASCII and the innermost call first."""
    name = str(file).encode("ascii", "backslashreplace").decode()
    match = re.search(rf'File "{re.escape(name)}", line (\d+)', stack_dump)
    return int(match[1]) if match else None
