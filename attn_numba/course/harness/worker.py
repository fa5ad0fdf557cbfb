"""The other end of process.py: the process in which a learner's file runs."""

import faulthandler
import os
import pickle
import sys
import threading
from dataclasses import asdict
from typing import IO

from attn_numba.course.harness.supervision import WorkerStep, end_process_tree, send


def main() -> None:
    requests, replies = _take_standard_streams()
    job, stack_file, token = pickle.load(requests)
    threading.Thread(target=_end_with_parent, args=[requests.fileno()], daemon=True).start()
    sys.argv = [str(job.file)]

    with stack_file.open("w") as stack:
        alarms: list[threading.Timer] = []

        def begin(step: WorkerStep) -> None:
            # Not dump_traceback_later, which reads the stack without the GIL and can crash on one that is changing.
            if alarms:
                alarms.pop().cancel()
            alarms.append(threading.Timer(step.limit, faulthandler.dump_traceback, [stack]))
            alarms[0].start()
            send(replies, token, step=step)

        faulthandler.enable(stack)
        from attn_numba.course.harness.runner import run_tests  # late, so that whatever its imports print is output

        send(replies, token, result=asdict(run_tests(job, begin)))
        threading.Event().wait()  # to be ended from outside, together with any process that the file left running


def _take_standard_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Keep the two pipes for ourselves. The file, C code included, reads nothing and prints to standard error."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies


def _end_with_parent(pipe: int) -> None:
    """Nothing more is sent, so the read returns only if the checker has been killed."""
    os.read(pipe, 1)
    end_process_tree(os.getpid())
