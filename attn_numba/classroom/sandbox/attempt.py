"""The process in which one submitted file runs. It reports in lines that start with the request's token."""

import faulthandler
import json
import os
import pickle
import random
import resource
import signal
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from attn_numba.classroom.sandbox.request import Request
from attn_numba.course.process import Job, Step

_LARGEST_FILE = 64 << 20


def attempt(request: Request, file: Path, stack_file: Path, replies: int) -> None:
    def send(**message: Any) -> None:
        pipe.write(f"\n{request.token}{json.dumps(message, default=int)}\n")
        pipe.flush()

    def begin(step: Step) -> None:
        send(step=step)
        signal.setitimer(signal.ITIMER_PROF, step.limit)  # it counts processor time, so a busy machine costs nothing

    pipe, stack = os.fdopen(replies, "w"), stack_file.open("w")
    faulthandler.enable(stack)
    faulthandler.register(signal.SIGPROF, stack, chain=True)  # write down the line, then die of the signal
    job = Job(pickle.loads(request.task), file, "gpu" if request.gpu else "cpu", request.seed)
    sys.argv = [file.name]
    random.seed(0)
    np.random.seed(0)
    _limit(resource.RLIMIT_CORE, 0)
    _limit(resource.RLIMIT_FSIZE, _LARGEST_FILE)
    _limit(resource.RLIMIT_CPU, request.limits.total_seconds)
    if request.gpu:  # CUDA reserves more addresses than any limit could allow
        from attn_numba.classroom.sandbox.timing import time_answer

        send(result=asdict(time_answer(job, begin)))
    else:
        from attn_numba.course.trial import run_trial

        with suppress(FileNotFoundError):  # only Linux has this, and only Linux enforces the limit
            in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
            _limit(resource.RLIMIT_AS, in_use + request.limits.memory)
        send(result=asdict(run_trial(job, begin)))


def _limit(kind: int, most: int) -> None:
    with suppress(ValueError):  # the machine's own limit is lower
        resource.setrlimit(kind, (most, most))
