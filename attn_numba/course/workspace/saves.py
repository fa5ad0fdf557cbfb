"""Waiting for the learner to save a file."""

from collections.abc import Iterator
from pathlib import Path

_SOURCES = (".py", ".cu", ".cuh", ".h")


def saves_in(folder: Path, recursive: bool = True) -> Iterator[set[Path]]:
    """Each batch of saved source files. Watching starts with this call, so a save made during a check is not lost."""
    import watchfiles

    def is_source(change: watchfiles.Change, name: str) -> bool:
        path = Path(name)
        hidden = any(part.startswith(".") for part in path.parts[len(folder.parts) :])  # drafts and checkpoints
        return path.suffix.lower() in _SOURCES and not hidden and path.is_file()

    batches = watchfiles.watch(
        folder, watch_filter=is_source, recursive=recursive, step=100, rust_timeout=200, yield_on_timeout=True
    )
    next(batches)
    return ({Path(name) for _, name in batch} for batch in batches if batch)
