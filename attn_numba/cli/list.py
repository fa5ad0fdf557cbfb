"""`attn list`: the exercises, and how far you have come."""

import json
from typing import Annotated

import typer

from attn_numba.device import UnavailableError
from attn_numba.workshop import find_root

_STATES = {
    "passed": ("✓ passed", "green"),
    "changed": ("~ changed", "yellow"),
    "started": ("… started", "yellow"),
    "not-started": ("· not started", "dim"),
    "missing": ("! missing", "red"),
}


def list_exercises(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")] = False,
) -> None:
    """Show the exercises and your progress."""
    from attn_numba.course import EXERCISES, progress

    try:
        states = progress.states(find_root())
    except UnavailableError as error:
        if as_json:
            print(json.dumps({"format": 1, "exercises": [], "error": str(error)}))
        raise
    rows = [
        {"name": name, "lesson": one.lesson, "file": str(one.file), "summary": one.summary, "state": states[name]}
        for name, one in EXERCISES.items()
    ]
    if as_json:
        print(json.dumps({"format": 1, "exercises": rows}))
    else:
        _show(rows)


def _show(rows: list[dict[str, str]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [Column(heading, no_wrap=True) for heading in ("Lesson", "Exercise", "State")]
    table = Table(*columns, "Task", box=None, pad_edge=False)
    for row in rows:
        table.add_row(Text(row["lesson"]), Text(row["name"]), Text(*_STATES[row["state"]]), Text(row["summary"]))
    Console().print(table)

    unsolved = [row for row in rows if row["state"] != "passed"]
    print(
        f"\n{len(rows) - len(unsolved)} of {len(rows)} passed." + (f" Next: {unsolved[0]['file']}" if unsolved else "")
    )
    if any(row["state"] == "changed" for row in rows):
        print("A changed file has been edited since it passed. Check it again.")
