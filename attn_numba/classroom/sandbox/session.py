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
from attn_numba.classroom.sandbox.request import Request
from attn_numba.course.harness import supervision
from attn_numba.course.harness.supervision import Cause, Reply, WorkerStep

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
                    fields = json.loads(line)
                    return Reply(**fields | {"step": WorkerStep(*fields["step"])})
            elif time.monotonic() > last_sign + supervision.PREPARATION_LIMIT:
                raise SandboxError("it stopped answering.")
        raise supervision.CancelledError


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
                supervision.end_process_tree(supervisor.pid)
                supervisor.wait()


def cause(request: Request, reply: Reply) -> Cause | None:
    """Of a missing result, unless it was a crash. Only what the file alone can have caused is held against it."""
    limits, step, status = request.limits, reply.step, reply.exit_status
    if not step.runs_file:
        return "checker-error", "The grader failed while getting ready. Try `attn doctor`."
    if reply.excess == "sleep":
        return "time-limit", f"It was stopped after {step.limit:g} s of waiting, as in `time.sleep`."
    if reply.excess == "disk":
        return "crash", f"It was stopped for writing more than {limits.disk >> 20} MiB of files."
    if reply.excess == "processes":
        return "crash", f"It was stopped for running more than {limits.processes} processes."
    if status is None:
        message = f"It was stopped after {step.limit * limits.patience:g} s by the clock, with processor time to spare."
        return "checker-error", f"{message} Either it waits for something, or the machine was too busy."
    if status == -signal.SIGPROF or (status < 0 and reply.seconds > 0.9 * limits.total_seconds):
        seconds = step.limit if status == -signal.SIGPROF else limits.total_seconds
        return "time-limit", f"It was stopped after {seconds:g} s of processor time. Look for a loop that never ends."
    if -status in [signal.Signals[name].value for name in _FROM_OUTSIDE]:
        return "checker-error", f"It was ended from outside ({signal.Signals(-status).name})."
    return None
