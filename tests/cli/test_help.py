import re
import subprocess
import sys

import pytest
import typer

from attn_numba.cli import app
from tests.course.workshops import CHECKOUT, attn_here

COMMANDS = list(typer.main.get_command(app).commands)


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=str)
def test_help_shows_no_python_type(command):
    shown = attn_here(*command, "--help")
    assert re.findall(r"<(?:bool|str|int|float|list|path)\b|BOOLEAN|INTEGER|TEXT|\[\[|\{[A-Z]", shown) == []
    assert re.search(r"--help +Show this message", shown)


def test_usage_tells_required_from_optional_and_one_from_many():
    lines = [attn_here(name, "--help").splitlines()[0] for name in ("check", "reset", "hint", "init")]
    assert [line.partition("[OPTIONS] ")[2] for line in lines] == ["[NAME]...", "NAME...", "[NAME]", "DIR"]


def test_no_commands_summary_is_cut_short():
    assert "..." not in attn_here("--help").partition("Commands:")[2]


def test_a_package_that_comes_on_demand_is_asked_for_by_name():
    code = "import sys; sys.modules['jupyterlab'] = None; from attn_numba.cli import main; main()"
    finished = subprocess.run([sys.executable, "-c", code, "lab"], cwd=CHECKOUT, capture_output=True, text=True)
    assert finished.returncode == 2 and "This needs jupyterlab" in finished.stderr
