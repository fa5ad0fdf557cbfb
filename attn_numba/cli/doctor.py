"""`attn doctor`"""

import json
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING

import typer

from attn_numba.cli.arguments import AsJson

if TYPE_CHECKING:
    from attn_numba.doctor import Check

JSON_FORMAT = 1
_MARKS = {"passed": ("✓", "green"), "warning": ("!", "yellow"), "skipped": ("–", "dim"), "failed": ("✗", "red")}


def doctor(as_json: AsJson = False) -> None:
    """Launch a Numba kernel and a CUDA C++ kernel; say what works, and one fix for what does not."""
    from rich.console import Console

    from attn_numba.doctor import diagnose, examine

    with Console(stderr=True, force_terminal=sys.stderr.isatty()).status("Launching two small kernels"):
        checks = diagnose(examine())
    passed = all(check.status != "failed" for check in checks)
    if as_json:
        print(json.dumps({"format": JSON_FORMAT, "passed": passed, "checks": [asdict(check) for check in checks]}))
    else:
        _show(checks)
    raise typer.Exit(0 if passed else 1)


def _show(checks: list["Check"]) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console(soft_wrap=True)  # a command that the terminal wraps can still be copied whole
    width = max(len(check.name) for check in checks) + 2
    indent = "\n" + " " * (width + 2)
    for check in checks:
        line = Text.assemble(_MARKS[check.status], " ", (check.name.ljust(width), "bold"))
        line.append(check.message.replace("\n", indent))
        if check.fix:
            line.append(f"{indent}Fix: {check.fix}", "cyan")
        console.print(line)
    failures = sum(check.status == "failed" for check in checks)
    console.print(f"\n{failures} to fix. Start with the first." if failures else "\nReady.", highlight=False)
