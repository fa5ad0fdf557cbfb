"""Results in the terminal."""

import shlex
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.text import Text

from attn_numba.course import verdict
from attn_numba.course.result import Result
from attn_numba.course.task import Exercise


def shown(results: Iterable[Result]) -> Iterator[Result]:
    console = Console(soft_wrap=True)
    with console.status("Checking"):
        for result in results:
            lines = verdict.lines(result)
            console.print(Text("\n").join(Text.assemble(*line) for line in lines), end="\n\n" if lines[1:] else "\n")
            yield result


def suggest_command(result: Result, exercise: Exercise) -> None:
    if result.status == "failed":
        print(f"For a hint: attn hint {exercise.name}")
    elif result.passed and exercise.kind == "capstone":
        print(f"Now time it against the ladder: attn bench --kernel {shlex.quote(result.file)}")
