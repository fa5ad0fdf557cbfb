"""Which exercises are solved: ROOT/.attn/progress.json holds each one's last verdict, on what text, and hints seen."""

import json
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock

from attn_numba import toolchain
from attn_numba.course.task import Exercise
from attn_numba.course.workspace.catalogue import exercises_in
from attn_numba.course.workspace.fingerprint import fingerprint_of, starters_in
from attn_numba.device import UnavailableError
from attn_numba.system import write_whole

FORMAT = 1

State = Literal["not-started", "started", "passed", "changed", "missing"]
Records = dict[str, dict[str, Any]]


def states(root: Path) -> dict[str, State]:
    """Where the learner stands with each exercise. `changed` has been edited since it passed."""
    records, starters = read(root), starters_in(root)

    def state(exercise: Exercise) -> State:
        if not (root / exercise.file).exists():
            return "missing"
        now, last = fingerprint_of(root / exercise.file), records.get(exercise.name, {})
        if now == starters[exercise.name]:
            return "not-started"
        if last.get("status") != "passed":
            return "started"
        return "passed" if now == last.get("fingerprint") else "changed"

    return {name: state(exercise) for name, exercise in exercises_in(root).items()}


def next_exercise(root: Path, after: Exercise | None = None) -> Exercise | None:
    """The first that is unsolved, looking first at those that follow `after`.

    Those in C++ hold nobody up who has no compiler, as on macOS.
    """
    exercises, now = exercises_in(root), states(root)
    names = list(exercises)
    start = names.index(after.name) + 1 if after else 0
    unsolved = (exercises[name] for name in names[start:] + names[:start] if now[name] != "passed")
    return next((exercise for exercise in unsolved if exercise.suffix != ".cu" or toolchain.can_compile()), None)


def closing_words(root: Path) -> str:
    """For when there is no next exercise."""
    if set(states(root).values()) == {"passed"}:
        return "Every exercise is solved."
    return "Every Python exercise is solved. The rest need a CUDA C++ compiler: see `attn doctor`."


def next_lesson(root: Path) -> str:
    """The lesson of the first unsolved exercise, or the last lesson when all are solved."""
    return (next_exercise(root) or list(exercises_in(root).values())[-1]).lesson


def read(root: Path) -> Records:
    return _load(_file(root)) or {}


def hints_seen(root: Path, name: str) -> int:
    seen = read(root).get(name, {}).get("hints")
    return max(seen, 0) if isinstance(seen, int) else 0


def record(root: Path, name: str, status: str, fingerprint: str) -> None:
    update(root, name, status=status, fingerprint=fingerprint)


def update(root: Path, name: str, **fields: Any) -> None:
    """Safe beside other checks of the same workshop, and if interrupted."""
    file = _file(root)
    file.parent.mkdir(exist_ok=True)
    with FileLock(file.with_suffix(".lock"), timeout=10):
        records = _load(file)
        if records is None and file.exists():
            file.replace(file.with_suffix(".damaged"))
        records = records or {}
        records[name] = records.get(name, {}) | fields
        write_whole(file, json.dumps({"format": FORMAT, "exercises": records}, indent=2).encode())


def _file(root: Path) -> Path:
    return root / ".attn" / "progress.json"


def _load(file: Path) -> Records | None:
    """None when the file is missing or damaged. `attn check --all` earns its contents back."""
    try:
        content = json.loads(file.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    match content:
        case {"format": int(version)} if version > FORMAT:
            raise UnavailableError(f"{file} was written by a newer attn-numba. Upgrade, or move that file away.")
        case {"format": 1, "exercises": dict(records)} if all(isinstance(one, dict) for one in records.values()):
            return records
    return None
