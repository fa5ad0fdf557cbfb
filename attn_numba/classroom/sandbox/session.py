"""The grader's end of a sandbox."""

import json
import os
import pickle
import select
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from attn_numba.classroom.sandbox.isolation import Isolation
from attn_numba.classroom.sandbox.request import Reply, Request
from attn_numba.course.finding import CheckFinding, TestRun
from attn_numba.course.harness.process import PREPARATION_LIMIT, CancelledError, WorkerStep, end_process_tree

_START = "from attn_numba.classroom.sandbox.supervisor import main; main()"
_LONGEST_REPLY = 4 << 20
_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGHUP", "SIGINT", "SIGBUS", "SIGXCPU")
"""What a machine sends when it is short of memory, shuts down, loses a disk or has a quota of its own."""


class SandboxError(Exception):
    """No fault of the file's that we can prove."""


class Session(ExitStack):
    """For one student. The supervisor starts when it is first needed, and again if it is lost."""

    def __init__(self, isolation: Isolation, cancel: threading.Event) -> None:
        super().__init__()
        self.isolation, self._cancel = isolation, cancel
        self._supervisor: subprocess.Popen[bytes] | None = None

    def run(self, request: Request) -> Reply:
        try:
            self._supervisor = self._supervisor or self.enter_context(_started(self.isolation))
            return self._exchange(self._supervisor, request)
        except (SandboxError, OSError, ValueError, TypeError) as error:
            self._supervisor = None
            self.close()
            raise SandboxError(f"The grader lost its sandbox: {error}") from error

    def _exchange(self, supervisor: subprocess.Popen[bytes], request: Request) -> Reply:
        assert supervisor.stdin and supervisor.stdout
        with suppress(BrokenPipeError):  # then its last words say why
            supervisor.stdin.write(pickle.dumps(request))
            supervisor.stdin.flush()
        heard, last_sign = b"", time.monotonic()
        while not self._cancel.is_set():
            if select.select([supervisor.stdout], [], [], 0.1)[0]:
                if not (chunk := os.read(supervisor.stdout.fileno(), 1 << 16)):
                    raise SandboxError(heard.decode(errors="replace").strip().rpartition("\n")[2] or "it was ended.")
                heard, last_sign = heard[-_LONGEST_REPLY:] + chunk, time.monotonic()
                line, whole, _ = heard.partition(request.token.encode())[2].partition(b"\n")
                if whole:
                    return Reply(**json.loads(line))
            elif time.monotonic() > last_sign + PREPARATION_LIMIT:
                raise SandboxError("it stopped answering.")
        raise CancelledError


@contextmanager
def _started(isolation: Isolation) -> Iterator[subprocess.Popen[bytes]]:
    with tempfile.TemporaryDirectory(prefix="attn-grade-", ignore_cleanup_errors=True) as folder:
        scratch = Path(folder).resolve()
        supervisor = subprocess.Popen(
            isolation.python(_START, scratch),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=scratch,
            env=isolation.environment(scratch),
            start_new_session=True,
        )
        try:
            yield supervisor
        finally:
            assert supervisor.stdin and supervisor.stdout
            for pipe in (supervisor.stdin, supervisor.stdout):  # at which it ends its attempt, and leaves
                with suppress(OSError):
                    pipe.close()
            try:
                supervisor.wait(timeout=5)
            except subprocess.TimeoutExpired:
                end_process_tree(supervisor.pid)
                supervisor.wait()


def as_test_run(request: Request, reply: Reply) -> TestRun:
    test_run = TestRun.from_json(reply.result) if reply.result else TestRun([why_unfinished(request, reply)])
    test_run.output = reply.output
    return test_run


def why_unfinished(request: Request, reply: Reply) -> CheckFinding:
    """Only what the file alone can have caused is held against it."""
    step, status = WorkerStep(*reply.step or (PREPARATION_LIMIT, False)), reply.exit_status
    if not step.runs_file:
        kind, message = "checker-error", "The grader failed while getting ready. Try `attn doctor`."
    elif reply.excess == "sleep":
        kind, message = "time-limit", f"It was stopped after {step.limit:g} s of waiting, as in `time.sleep`."
    elif reply.excess == "disk":
        kind, message = "crash", f"It was stopped for writing more than {request.limits.disk >> 20} MiB of files."
    elif reply.excess == "processes":
        kind, message = "crash", f"It was stopped for running more than {request.limits.processes} processes."
    elif status is None:
        kind = "checker-error"
        message = f"It was stopped after {step.limit * request.limits.patience:g} s by the clock, with processor time "
        message += "to spare. Either it waits for something, or the machine was too busy."
    elif status == -signal.SIGPROF or (status < 0 and reply.seconds > 0.9 * request.limits.total_seconds):
        seconds = step.limit if status == -signal.SIGPROF else request.limits.total_seconds
        kind = "time-limit"
        message = f"It was stopped after {seconds:g} s of processor time. Look for a loop that never ends."
    elif -status in [signal.Signals[name].value for name in _FROM_OUTSIDE]:
        kind, message = "checker-error", f"It was ended from outside ({signal.Signals(-status).name})."
    elif status < 0:
        kind, message = "crash", f"The process was ended by a signal: {signal.strsignal(-status)}."
    else:
        kind, message = "crash", f"The process exited, with status {status}, before the check was over."
    return CheckFinding(kind, request.name, reply.line, message, case=step.case)
