"""Following a worker to its end, for the checker and for the grader alike.

The worker's standard output carries lines of JSON: a `step` before each piece of work, then the `result`. Each begins
with a token, as no stray print can. If it dies or is halted, its faulthandler writes the stack there. All that the file
prints goes to the worker's standard error. So a check needs no room on any disk.
"""

import json
import os
import queue
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple

from attn_numba.course.finding import CheckFinding, TestRun
from attn_numba.course.harness.usage import Activity, TimeSheet

PREPARATION_LIMIT = 180  # seconds for our own imports and for the compiler, however slow the disk
PATIENCE = 8  # a step may last this many times its limit by the clock. Then the file is left unchecked.
OUTPUT_LIMIT = 20_000  # bytes of printing that are kept
_LONGEST_MESSAGE = 64 << 20
_LAST_WORDS = 3  # seconds in which a worker that is halted writes down where it is

_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGHUP", "SIGINT", "SIGBUS", "SIGXCPU", "SIGXFSZ")
"""What a machine sends when it is short of memory, shuts down, loses a disk or has a quota of its own."""
_IN_A_COMPILER = re.compile(r'attn_numba[/\\]toolchain[/\\](?:cache|process)\.py", line')

Cause = tuple[str, str]  # a finding's kind and message


class WorkerStep(NamedTuple):
    """What the worker is about to do."""

    limit: float = PREPARATION_LIMIT  # seconds
    runs_file: bool = False  # False while only our own code or a compiler runs
    case: str | None = None
    cases_passed: int = 0


class CancelledError(Exception):
    pass


@dataclass
class Reply:
    result: dict[str, Any] | None = None  # the fields of a TestRun or a Timing. If there is none, the rest say why.
    step: WorkerStep = field(default_factory=WorkerStep)  # the last that was begun
    exit_status: int | None = None  # None if it was stopped
    excess: str | None = None  # why it was stopped: "computing", "sleeping", "clock", or a word of the caller's
    seconds: float = 0  # of processor time
    line: int | None = None  # where it was when it died
    compiling: bool = False  # it was waiting for a compiler then
    output: str = ""
    was_cut: bool = False

    def cause(self) -> Cause:
        """Of a missing result. Only what the file alone can have caused is held against it."""
        status, limit = self.exit_status, self.step.limit
        names = {-one.value: one.name for one in signal.Signals}
        if status is not None and names.get(status) in _FROM_OUTSIDE:
            message = f"It was ended from outside ({names[status]}), as a machine does when it is short of memory."
            return "checker-error", f"{message} Try again."
        if self.compiling:
            how = "did not finish in time" if status is None else f"ended with status {status}"
            return "checker-error", f"The compiler {how}. The machine may be too busy: try again."
        if not self.step.runs_file:
            how = "ran out of time" if status is None else f"ended with status {status}"
            return "checker-error", f"The checker {how} while getting ready. Try again, and then `attn doctor`."
        if self.excess == "computing":
            return "time-limit", f"It was stopped after {limit:g} s of processor time. Look for a loop that never ends."
        if self.excess == "sleeping":
            return "time-limit", f"It was stopped after {limit:g} s of waiting, as in `time.sleep`."
        if status is None:
            return "checker-error", "It got too little of the processor to finish. The machine is too busy: try again."
        if status < 0:
            return "crash", f"The process was ended by a signal: {signal.strsignal(-status)}."
        return "crash", f"The process exited, with status {status}, before the check was over."

    def as_test_run(self, file: str, cause: Cause) -> TestRun:
        """`cause` says why there is no result, if there is none."""
        kind, message = cause
        unfinished = CheckFinding(kind, file, self.line, message, case=self.step.case)
        run = TestRun.from_json(self.result) if self.result else TestRun([unfinished], [], self.step.cases_passed)
        ours = not self.result and not self.step.runs_file  # then it ends in the reason, after a traceback
        output = self.output.strip().rpartition("\n")[2] if ours else self.output
        run.output = output.encode()[:OUTPUT_LIMIT].decode(errors="ignore").replace("\r\n", "\n")
        run.output += "\n[the rest was cut]\n" * self.was_cut
        return run


def send(pipe: IO[bytes], token: str, **message: Any) -> None:
    """The worker's end."""
    pipe.write(f"\n{token}{json.dumps(message, default=int)}\n".encode())
    pipe.flush()


def supervise(
    worker: Any,
    token: str,
    file: Path,
    halt: Callable[[], None],
    excess: Callable[[Activity], str | None],
    patience: float = PATIENCE,
) -> Reply:
    """When this returns or raises, `worker`, a Popen or the like, and every process that it started have ended.

    `halt` asks the worker to write its stack and end. `excess` is asked for a reason to stop it, at each step and
    each heartbeat.
    """
    reply, printed, stack, messages = Reply(), bytearray(), bytearray(), queue.SimpleQueue[bytes]()

    def read_messages() -> None:
        with worker.stdout as pipe:
            while line := pipe.readline(_LONGEST_MESSAGE):
                if line.startswith(token.encode()) and line.endswith(b"\n"):
                    messages.put(line[len(token) :])
                elif line.startswith(b"  File ") and len(stack) < OUTPUT_LIMIT:
                    stack.extend(line)
        messages.put(b"")

    def read_output() -> None:
        with worker.stderr as pipe:
            while chunk := os.read(pipe.fileno(), 1 << 16):
                printed.extend(chunk[: 2 * OUTPUT_LIMIT - len(printed)])

    readers = [threading.Thread(target=read, daemon=True) for read in (read_messages, read_output)]
    try:
        for reader in readers:
            reader.start()
        _follow(worker, messages, reply, excess, patience)
        if reply.excess:
            halt()
            readers[0].join(timeout=_LAST_WORDS)
    finally:
        end_process_tree(worker.pid)
        worker.kill()  # it may not lead a group yet
        worker.wait()
        for reader in filter(threading.Thread.is_alive, readers):
            reader.join(timeout=1)
    reply.output, reply.was_cut = printed.decode(errors="replace"), len(printed) > OUTPUT_LIMIT
    calls = stack.decode(errors="replace")  # faulthandler writes paths in ASCII, and the innermost call first
    name = re.escape(str(file).encode("ascii", "backslashreplace").decode())
    if found := re.search(rf'File "{name}", line (\d+)', calls):
        reply.line = int(found[1])
    reply.compiling = bool(_IN_A_COMPILER.search(calls))
    return reply


def _follow(
    worker: Any,
    messages: queue.SimpleQueue[bytes],
    reply: Reply,
    excess: Callable[[Activity], str | None],
    patience: float,
) -> None:
    """Fill in `reply` until it has a result, an exit status or an excess."""
    sheet, heard_all = TimeSheet(worker.pid), False
    while reply.result is None and reply.excess is None:
        try:
            line = messages.get(timeout=_LAST_WORDS if reply.exit_status is not None and not heard_all else 0.05)
        except queue.Empty:
            if reply.exit_status is not None:
                return
            reply.exit_status = worker.poll()
            if reply.exit_status is None and sheet.update():
                reply.excess = excess(sheet.latest) or _overtime(sheet, reply.step, patience)
            continue
        heard_all, message = not line, json.loads(line or "{}")
        reply.result = message.get("result")
        if "step" in message:
            reply.step, sheet = WorkerStep(*message["step"]), TimeSheet(worker.pid)
            reply.excess = excess(sheet.latest)


def _overtime(sheet: TimeSheet, step: WorkerStep, patience: float) -> str | None:
    if sheet.computing > step.limit:
        return "computing"
    if sheet.sleeping > step.limit:
        return "sleeping"
    return "clock" if sheet.elapsed > step.limit * (patience if step.runs_file else 1) else None


def end_process_tree(leader: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(leader)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):  # macOS says the latter when only zombies are left
            os.killpg(leader, signal.SIGKILL)
