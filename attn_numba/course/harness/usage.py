"""What a worker does with its time, seen from outside, so that a busy machine is not taken for an endless loop."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

HEARTBEAT = 0.5  # seconds between two looks at a worker


class Activity(NamedTuple):
    """Of a worker and the processes that it has started."""

    processes: int
    seconds: float  # of processor time, so far
    asleep: bool | None  # no thread runs, is stopped, or waits for a core or a disk. None if the system does not say.


class TimeSheet:
    """One step's time, in seconds. It is counted in heartbeats, so a machine that was suspended adds next to none."""

    def __init__(self, leader: int) -> None:
        self.computing = self.sleeping = self.elapsed = 0.0
        self._leader, self._looked_at, self.latest = leader, time.monotonic(), activity(leader)

    def update(self) -> bool:
        """Returns whether a heartbeat was due."""
        now = time.monotonic()
        if now < self._looked_at + HEARTBEAT:
            return False
        passed, before = min(now - self._looked_at, 2 * HEARTBEAT), self.latest
        self._looked_at, self.latest = now, activity(self._leader)
        computed = min(max(self.latest.seconds - before.seconds, 0), passed)  # many threads at once count as one
        asleep = computed < passed / 100 if self.latest.asleep is None else self.latest.asleep
        self.computing += computed
        self.sleeping += passed * asleep
        self.elapsed += passed
        return True


def activity(leader: int) -> Activity:
    return _of_session(leader) if sys.platform == "linux" else _of_family(leader)


def _of_session(session: int) -> Activity:
    """From /proc, which alone has the state of each thread. proc_pid_stat(5) describes the fields."""

    def fields(folder: Path) -> list[bytes]:
        return (folder / "stat").read_bytes().rpartition(b")")[2].split()

    processes, ticks, states = 0, 0, set()
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):  # it has just ended
            if os.getsid(int(folder.name)) == session:
                processes += 1
                ticks += sum(map(int, fields(folder)[11:15]))  # its own, and those of its children that have ended
                states |= {fields(thread)[0] for thread in (folder / "task").iterdir()}
    return Activity(processes, ticks / os.sysconf("SC_CLK_TCK"), bool(states) and states <= {b"S", b"Z"})


def _of_family(leader: int) -> Activity:
    import psutil

    family, seconds, stopped = [], 0.0, False
    with suppress(psutil.Error):
        family = [psutil.Process(leader), *psutil.Process(leader).children(recursive=True)]
    for process in family:
        with suppress(psutil.Error):
            seconds += sum(process.cpu_times()[:4])
            stopped |= process.status() == psutil.STATUS_STOPPED
    return Activity(len(family), seconds, False if stopped else None)
