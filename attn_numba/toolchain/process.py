"""Running a compiler in a scratch folder, and telling the machine's failures from the source's."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from attn_numba.device import UnavailableError

TIME_LIMIT_SECONDS = 600

_NO_ROOM = "Free some space, or set TMPDIR (on Windows, TEMP) to a folder on another disk."
_BUSY = "The machine may be busy or short of memory: close other programs and try again."
_STOPPED = f"{_BUSY} A full disk has the same effect."
_MACHINE_FAULTS = {  # in the words of nvcc and of the programs that it starts
    r"No space left on device|not enough space on the disk|Disk quota exceeded|Read-only file system|File too large"
    r"|File size limit exceeded|error while writing|Internal error: writing file": (
        f"could not write its temporary files: the disk is full or read-only. {_NO_ROOM}"
    ),
    r"[Oo]ut of memory|memory exhausted|Cannot allocate memory|Memory allocation failure|bad_alloc|out of heap space"
    r"|failed to map segment|Resource temporarily unavailable|Cannot fork|Too many open files": (
        f"ran out of memory, processes or open files. {_BUSY}"
    ),
    r"died due to signal|died with status|signal terminated program"
    r"|^(Killed|Terminated|Aborted|Segmentation fault|Bus error)\b": f"was killed or crashed. {_STOPPED}",
}
_QUOTES_THE_SOURCE = re.compile(r"\s|.*(#error|#warning|static assertion|#pragma message)")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(prefix="attn-", ignore_cleanup_errors=True) as folder:
            yield Path(folder)
    except OSError as error:
        raise UnavailableError(f"Cannot work in a temporary folder ({error}). {_NO_ROOM}") from error


def run(command: Sequence[str | Path], folder: Path) -> tuple[bool, str]:
    """Whether the command succeeded in `folder`, and all that it printed. It raises if the machine was at fault."""
    program = Path(command[0]).stem
    try:
        finished = subprocess.run(
            command,
            cwd=folder,
            # nvcc's temporary files are plainly named and go with the folder, and the system's errors are in English.
            env=os.environ | {"TMPDIR": ".", "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=TIME_LIMIT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise UnavailableError(f"{program} timed out after {TIME_LIMIT_SECONDS} seconds. {_BUSY}") from None
    except OSError as error:
        raise UnavailableError(f"{program} could not be started ({error}). `attn doctor` may say why.") from error
    output = finished.stdout.decode(errors="replace")
    if finished.returncode and (fault := _machine_fault(finished.returncode, output)):
        raise UnavailableError(f"{program} {fault}")
    return finished.returncode == 0, output


def _machine_fault(status: int, output: str) -> str | None:
    lines = [line for line in output.splitlines() if not _QUOTES_THE_SOURCE.match(line)]
    for words, fault in _MACHINE_FAULTS.items():
        if said := next((line for line in lines if re.search(words, line)), None):
            return f"{fault}\nIt said: {said}"
    if status < 0 or 128 < status < 160:  # a shell adds 128 to the signal's number
        killed = f"was killed by signal {abs(status) % 128}. {_STOPPED}"
        return f"{killed}\nIt said: {lines[-1]}" if any(lines[-1:]) else killed
    return None if output.strip() else f"was killed, with status {status} and no message. {_STOPPED}"
