"""What an attempt is doing, seen from outside. It covers what no limit on a single process can."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_BLOCK = 512  # the unit of st_blocks


class Activity(NamedTuple):
    processes: int
    asleep: bool  # every thread waits of its own accord, and none for a core or a disk


def activity(session: int) -> Activity:
    """Of the processes in a session. Only Linux tells: elsewhere there seem to be none."""
    members = [one for one in Path("/proc").glob("[0-9]*") if _status(one)[3:4] == [str(session)]]
    states = []
    for member in members:
        with suppress(OSError):
            states += [_status(thread)[:1] for thread in (member / "task").iterdir()]
    return Activity(len(members), bool(states) and all(state in (["S"], ["Z"]) for state in states))


def disk_space(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += Path(parent, name).lstat().st_blocks * _BLOCK
    return total


def _status(task: Path) -> list[str]:
    """Its state, parent, group, session and more, as in proc(5). Empty if it has just ended."""
    try:
        return (task / "stat").read_text(errors="replace").rpartition(")")[2].split()
    except OSError:
        return []
