"""The other end of process.py: the process in which a learner's file runs."""

import faulthandler
import os
import pickle
import sys
import threading
from contextlib import suppress
from dataclasses import asdict
from typing import IO

from attn_numba.course.harness.imports import ImportLog
from attn_numba.course.harness.supervision import WorkerStep, end_process_tree, send


def main() -> None:
    requests, replies = _take_standard_streams()
    job, token = pickle.load(requests)
    threading.Thread(target=_end_on_hang_up, args=[requests.fileno(), replies], daemon=True).start()
    faulthandler.enable(replies)
    sys.argv = [str(job.file)]
    from attn_numba.course.harness.runner import run_tests  # late, so that whatever its imports print is output

    log = ImportLog()
    try:
        test_run = run_tests(job, lambda step: send(replies, token, step=step))
    except BaseException:  # whatever the file raises is a finding, so this is ours, or the machine's
        send(replies, token, step=WorkerStep())
        raise
    test_run.uses = log.fingerprints
    send(replies, token, result=asdict(test_run))
    threading.Event().wait()  # to be ended from outside, together with any process that the file left running


def _take_standard_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Keep the two pipes for ourselves. The file, C code included, reads nothing and prints to standard error."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies


def _end_on_hang_up(requests: int, replies: IO[bytes]) -> None:
    """Nothing more is sent, so the read returns only if the time is up, or the checker has been killed."""
    os.read(requests, 1)
    with suppress(OSError):
        faulthandler.dump_traceback(replies)
    end_process_tree(os.getpid())
