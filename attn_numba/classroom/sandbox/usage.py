"""What an attempt is doing, seen from outside. It covers what no limit on a single process can."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

_BLOCK = 512  # the unit of st_blocks


def activity(session: int) -> tuple[int, bool]:
    """How many processes a session has, and whether all their threads sleep: none waits for a core or a disk."""
    processes, states = 0, set()
    for pid in psutil.pids() if psutil.LINUX else []:  # only there can a thread's state be asked for
        with suppress(OSError, psutil.Error):  # it has just ended
            if os.getsid(pid) == session:
                processes += 1
                states |= {psutil.Process(thread.id).status() for thread in psutil.Process(pid).threads()}
    return processes, bool(states) and states <= {psutil.STATUS_SLEEPING, psutil.STATUS_ZOMBIE}


def disk_space(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += Path(parent, name).lstat().st_blocks * _BLOCK
    return total
