"""Running a compiler in a scratch folder."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

TIME_LIMIT_SECONDS = 600


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="attn-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def run(command: Sequence[str | Path], folder: Path) -> tuple[bool, str]:
    """Whether the command succeeded in `folder`, and all that it printed."""
    try:
        finished = subprocess.run(
            command,
            cwd=folder,
            env=os.environ | {"TMPDIR": "."},  # nvcc's temporary files: plainly named, and removed with the folder
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=TIME_LIMIT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, str(error)
    return finished.returncode == 0, finished.stdout.decode(errors="replace")
