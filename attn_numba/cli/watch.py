"""`attn check --watch`: check on every save, and move on after a pass."""

from collections.abc import Iterator
from pathlib import Path

from rich.console import Console

from attn_numba.cli.verdicts import shown, suggest_command
from attn_numba.course.checker import Checker
from attn_numba.course.task import Exercise
from attn_numba.course.workspace import catalogue, progress
from attn_numba.course.workspace.saves import saves_in


def watch_exercises(checker: Checker, first: Exercise | None = None) -> None:
    """Whichever exercise is saved becomes the current one. Ends when all are solved."""
    root = checker.root
    assert root
    saves = saves_in(root / "exercises")
    by_file = {root / exercise.file: exercise for exercise in catalogue.exercises_in(root).values()}
    current = first or progress.next_exercise(root)
    while current:
        (result,) = shown(checker.check_exercises([current]))
        suggest_command(result, current)
        if result.passed and progress.states(root)[current.name] == "passed":
            current = progress.next_exercise(root, after=current)
        else:
            saved = _wait(saves, str(current.file))
            if root / current.file not in saved:
                current = next((by_file[file] for file in sorted(saved) if file in by_file), current)
    print(progress.closing_words(root))


def watch_kernel(checker: Checker, file: Path) -> None:
    saves = saves_in(file.resolve().parent, recursive=False)
    while True:
        list(shown(map(checker.check_kernel, [file])))
        _wait(saves, file.name)


def _wait(saves: Iterator[set[Path]], name: str) -> set[Path]:
    print(f"Watching {name}. Save it to check again, or press Ctrl-C to stop.\n", flush=True)
    saved = next(saves)
    Console().clear()
    return saved
