"""The process that forks and supervises an attempt for each of one student's files. It never runs their code itself.

It reads pickled Requests from its standard input. It writes an empty line at each heartbeat, then a Reply.
"""

import json
import os
import pickle
import signal
import sys
import tempfile
import traceback
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from attn_numba import toolchain
from attn_numba.classroom.sandbox.attempt import HALT, attempt
from attn_numba.classroom.sandbox.request import Request
from attn_numba.course.harness.supervision import Reply, supervise
from attn_numba.course.harness.usage import Activity
from attn_numba.device import UnavailableError

_BLOCK = 512  # the unit of st_blocks


def main() -> None:
    with suppress(EOFError, BrokenPipeError):  # the grader has finished, or has been killed
        while True:
            request = pickle.load(sys.stdin.buffer)
            if not request.gpu:  # CUDA does not survive a fork, so that attempt loads everything for itself
                _warm_up(request)
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                reply = json.dumps(asdict(_run(request, scratch := Path(folder).resolve())))
            name = json.dumps(str(scratch))[1:-1]  # it is new on every run, and marks must not be
            print(f"\n{request.token}{reply.replace(f'{name}/', '').replace(name, '.')}", flush=True)


def _warm_up(request: Request) -> None:
    """Do once what every fork would otherwise repeat."""
    from attn_numba.course.harness import runner

    with runner.open_harness("cpu", python=True):
        pass
    if request.name.endswith(".cu"):
        with suppress(UnavailableError):  # the attempt will say so
            toolchain.can_compile()


def _run(request: Request, folder: Path) -> Reply:
    for name, source in request.sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(source, encoding="utf-8")
    room = _disk_space(Path.cwd()) + request.limits.disk  # the whole scratch folder, which is its HOME too

    def excess(activity: Activity) -> str | None:
        """What no limit on a single process covers."""
        print(flush=True)
        if activity.processes > request.limits.processes:
            return "processes"
        return "disk" if _disk_space(Path.cwd()) > room else None

    child = _Fork(request, folder)
    reply = supervise(child, request.token, folder / request.name, child.halt, excess, request.limits.patience)
    return replace(reply, seconds=child.seconds)


def _disk_space(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += Path(parent, name).lstat().st_blocks * _BLOCK
    return total


class _Fork:
    """An attempt, with as much of Popen's interface as `supervise` uses."""

    def __init__(self, request: Request, folder: Path) -> None:
        (messages, messages_end), (output, output_end) = os.pipe(), os.pipe()
        self.pid, self.seconds = os.fork(), 0.0
        if self.pid == 0:
            try:
                os.setsid()
                os.chdir(folder)
                os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
                os.dup2(output_end, 1)
                os.dup2(output_end, 2)
                for pipe in (messages, output, output_end):
                    os.close(pipe)
                attempt(request, folder / request.name, messages_end)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        os.close(messages_end)
        os.close(output_end)
        self.stdout, self.stderr = os.fdopen(messages, "rb"), os.fdopen(output, "rb")
        self._status: int | None = None

    def poll(self, options: int = os.WNOHANG) -> int | None:
        if self._status is None and (ended := os.wait4(self.pid, options))[0]:
            self._status, self.seconds = os.waitstatus_to_exitcode(ended[1]), ended[2].ru_utime + ended[2].ru_stime
        return self._status

    def wait(self) -> None:
        self.poll(options=0)

    def halt(self) -> None:
        os.kill(self.pid, HALT)

    def kill(self) -> None:
        if self._status is None:
            os.kill(self.pid, signal.SIGKILL)
