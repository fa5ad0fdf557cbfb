"""Following a worker to its end, for the checker and for the grader alike.

The worker's standard output carries lines of JSON: a `step` before each piece of work, then the `result`. Each begins
with a token, as no stray print can. All that the file prints goes to the worker's standard error.
"""

import json
import os
import queue
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple

from attn_numba.course.finding import CheckFinding, TestRun

PREPARATION_LIMIT = 180  # seconds for our own imports and for the compiler, however slow the disk
OUTPUT_LIMIT = 20_000  # bytes of printing that are kept
_LONGEST_MESSAGE = 64 << 20

Cause = tuple[str, str]  # a finding's kind and message


class WorkerStep(NamedTuple):
    """What the worker is about to do."""

    limit: float = PREPARATION_LIMIT  # seconds
    runs_file: bool = False  # False while only our own code runs
    case: str | None = None
    cases_passed: int = 0


class CancelledError(Exception):
    pass


@dataclass
class Reply:
    result: dict[str, Any] | None = None  # the fields of a TestRun or a Timing. If there is none, the rest say why.
    step: WorkerStep = field(default_factory=WorkerStep)  # the last that was begun
    exit_status: int | None = None  # None if it was stopped
    excess: str | None = None  # why it was stopped, unless by the clock
    seconds: float = 0  # of processor time
    line: int | None = None  # where it was when it died
    output: str = ""
    was_cut: bool = False

    def as_test_run(self, file: str, cause: Cause | None) -> TestRun:
        """`cause` says why there is no result, if it was not a crash."""
        status = self.exit_status or 0
        if status < 0:
            crash = f"The process was ended by a signal: {signal.strsignal(-status)}."
        else:
            crash = f"The process exited, with status {status}, before the check was over."
        kind, message = cause or ("crash", crash)
        unfinished = CheckFinding(kind, file, self.line, message, case=self.step.case)
        run = TestRun.from_json(self.result) if self.result else TestRun([unfinished], [], self.step.cases_passed)
        run.output = self.output.encode()[:OUTPUT_LIMIT].decode(errors="ignore").replace("\r\n", "\n")
        run.output += "\n[the rest was cut]\n" * self.was_cut
        return run


def send(pipe: IO[bytes], token: str, **message: Any) -> None:
    """The worker's end."""
    pipe.write(f"\n{token}{json.dumps(message, default=int)}\n".encode())
    pipe.flush()


def supervise(
    worker: Any, token: str, file: Path, stack: Path, allowed: Callable[[float], float], stop: Callable[[Reply], bool]
) -> Reply:
    """When this returns or raises, `worker`, a Popen or the like, and every process that it started have ended.

    `allowed` turns a step's limit into seconds by the clock. `stop` is asked many times a second. `stack` is where the
    worker's faulthandler writes.
    """
    reply, printed, messages = Reply(), bytearray(), queue.SimpleQueue[bytes]()

    def read_messages() -> None:
        with worker.stdout as pipe:
            while line := pipe.readline(_LONGEST_MESSAGE):
                if line.startswith(token.encode()) and line.endswith(b"\n"):
                    messages.put(line[len(token) :])

    def read_output() -> None:
        with worker.stderr as pipe:
            while chunk := os.read(pipe.fileno(), 1 << 16):
                printed.extend(chunk[: 2 * OUTPUT_LIMIT - len(printed)])

    readers = [threading.Thread(target=read, daemon=True) for read in (read_messages, read_output)]
    deadline = time.monotonic() + PREPARATION_LIMIT
    try:
        for reader in readers:
            reader.start()
        while reply.result is None and not stop(reply):
            try:
                message = json.loads(messages.get(timeout=0.05))
            except queue.Empty:
                if reply.exit_status is not None or time.monotonic() > deadline:
                    break
                reply.exit_status = worker.poll()
                if reply.exit_status is not None:
                    readers[0].join(timeout=1)  # its last words may still be in the pipe
                continue
            reply.result, reply.step = message.get("result"), WorkerStep(*message.get("step", reply.step))
            deadline = time.monotonic() + allowed(reply.step.limit)
    finally:
        end_process_tree(worker.pid)
        worker.kill()  # it may not lead a group yet
        worker.wait()
        for reader in filter(threading.Thread.is_alive, readers):
            reader.join(timeout=1)
    reply.output, reply.was_cut = printed.decode(errors="replace"), len(printed) > OUTPUT_LIMIT
    with suppress(OSError):  # faulthandler writes paths in ASCII, and the innermost call first
        name = re.escape(str(file).encode("ascii", "backslashreplace").decode())
        if found := re.search(rf'File "{name}", line (\d+)', stack.read_text(errors="replace")):
            reply.line = int(found[1])
    return reply


def end_process_tree(leader: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(leader)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):  # macOS says the latter when only zombies are left
            os.killpg(leader, signal.SIGKILL)
