"""The process that forks and watches an attempt for each of one student's files. It never runs their code itself.

It reads pickled Requests from its standard input. It writes an empty line at each heartbeat, then a Reply.
"""

import json
import math
import os
import pickle
import select
import signal
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from attn_numba import toolchain
from attn_numba.classroom.sandbox import usage
from attn_numba.classroom.sandbox.attempt import attempt
from attn_numba.classroom.sandbox.request import Excess, Reply, Request
from attn_numba.course.harness.process import (
    OUTPUT_LIMIT,
    PREPARATION_LIMIT,
    WorkerStep,
    end_process_tree,
    innermost_line,
)

_LONGEST_MESSAGE = 1 << 20
_HEARTBEAT = 0.5  # seconds


def main() -> None:
    with suppress(EOFError, BrokenPipeError):  # the grader has finished, or has been killed
        while True:
            request = pickle.load(sys.stdin.buffer)
            if not request.gpu:  # CUDA does not survive a fork, so that attempt loads everything for itself
                _warm_up(request)
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                reply = _supervise(request, Path(folder).resolve())
            print(f"\n{request.token}{json.dumps(asdict(reply))}", flush=True)


def _warm_up(request: Request) -> None:
    """Do once what every fork would otherwise repeat."""
    from attn_numba.course.harness import runner

    with runner.open_harness("cpu", python=True):
        pass
    if request.name.endswith(".cu"):
        toolchain.can_compile()


def _supervise(request: Request, folder: Path) -> Reply:
    file, stack_file = folder / request.name, folder / ".stack"
    for name, source in request.sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(source, encoding="utf-8")
    room = usage.disk_space(Path.cwd()) + request.limits.disk  # the whole scratch folder, which is its HOME too
    (messages, messages_end), (output, output_end) = os.pipe(), os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.setsid()
            os.chdir(folder)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(output_end, 1)
            os.dup2(output_end, 2)
            for pipe in (messages, output, output_end):
                os.close(pipe)
            attempt(request, file, stack_file, messages_end)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    watch = _Watch(request, folder, room, messages, output)
    try:
        watch.follow(child)
    finally:
        end_process_tree(child)
        if watch.reply.exit_status is None:
            os.kill(child, signal.SIGKILL)  # it may not lead a group yet
            os.waitpid(child, 0)
        for pipe in (messages, messages_end, output, output_end):
            os.close(pipe)
    with suppress(OSError):
        watch.reply.line = innermost_line(stack_file.read_text(errors="replace"), file)
    return watch.reply


class _Watch:
    def __init__(self, request: Request, folder: Path, room: int, messages: int, output: int) -> None:
        self.reply = Reply()
        self._request, self._folder, self._messages, self._output = request, folder, messages, output
        self._unread, self._printed = b"", b""
        self._deadline = time.monotonic() + PREPARATION_LIMIT
        self._room, self._may_sleep = room, math.inf

    def follow(self, child: int) -> None:
        """Until the child has reported, died, gone past a limit or run out the clock."""
        heartbeat = 0.0
        while self.reply.result is None and self.reply.exit_status is None and time.monotonic() < self._deadline:
            if time.monotonic() > heartbeat:
                print(flush=True)
                self.reply.excess = self._excess(child)
                if self.reply.excess:
                    break
                heartbeat = time.monotonic() + _HEARTBEAT
            self._read(timeout=0.05)
            ended, status, spent = os.wait4(child, os.WNOHANG)
            if ended:
                self.reply.exit_status = os.waitstatus_to_exitcode(status)
                self.reply.seconds = spent.ru_utime + spent.ru_stime
        self._read(timeout=0)  # its last words
        text = self._without_folder(self._printed)[:OUTPUT_LIMIT].decode(errors="replace")
        self.reply.output = text + "\n[the rest was cut]\n" if len(self._printed) > OUTPUT_LIMIT else text

    def _excess(self, child: int) -> Excess | None:
        """Sleep is counted in heartbeats, not by the clock, so a machine that was busy or suspended adds none."""
        activity = usage.activity(child)
        if activity.asleep and not self._request.gpu:  # there it may be waiting for the card
            self._may_sleep -= _HEARTBEAT
        if activity.processes > self._request.limits.processes:
            return "processes"
        if usage.disk_space(Path.cwd()) > self._room:
            return "disk"
        return "sleep" if self._may_sleep < 0 else None

    def _read(self, timeout: float) -> None:
        for pipe in select.select([self._messages, self._output], [], [], timeout)[0]:
            chunk = os.read(pipe, _LONGEST_MESSAGE)
            if pipe == self._output:
                self._printed += chunk[: 2 * OUTPUT_LIMIT - len(self._printed)]
                continue
            *lines, self._unread = (self._unread[-_LONGEST_MESSAGE:] + chunk).split(b"\n")
            token = self._request.token.encode()
            for line in (line for line in lines if line.startswith(token)):
                self._take(self._without_folder(line.removeprefix(token)))

    def _take(self, line: bytes) -> None:
        message = json.loads(line)
        self.reply.result = message.get("result")
        if step := message.get("step"):
            self.reply.step = step
            self._may_sleep = WorkerStep(*step).limit
            self._deadline = time.monotonic() + WorkerStep(*step).limit * self._request.limits.patience

    def _without_folder(self, text: bytes) -> bytes:
        """Its name is new on every run, and marks must not be."""
        for spelling in (os.fsencode(self._folder), json.dumps(str(self._folder))[1:-1].encode()):
            text = text.replace(spelling + b"/", b"").replace(spelling, b".")
        return text
