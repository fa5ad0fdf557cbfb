"""What every layer needs of the operating system: its cores, its packages, and files that are never half written."""

import os
import uuid
from importlib import metadata
from itertools import islice
from pathlib import Path


def usable_cores() -> int:
    """On a cluster, those that the job was given, not all that the node has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def installed_versions(*packages: str) -> dict[str, str]:
    return {name: found.version for name in packages for found in islice(metadata.distributions(name=name), 1)}


def write_whole(target: Path, content: bytes) -> None:
    """The file is either as it was or whole, whenever the process ends."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave an empty file under the final name
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
