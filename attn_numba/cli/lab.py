"""`attn lab`"""

import importlib.util
import os
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Annotated, NoReturn
from urllib.parse import quote

import typer

from attn_numba.device import UnavailableError
from attn_numba.workshop import PACKAGE, find_root

PASS_OPTIONS_ON = {"ignore_unknown_options": True}


def lab(
    options: Annotated[
        list[str] | None, typer.Argument(metavar="[OPTIONS]", help="For JupyterLab, such as --no-browser or --port.")
    ] = None,
) -> None:
    """Open JupyterLab at the next lesson."""
    from attn_numba.course import next_lesson

    root = find_root()
    if importlib.util.find_spec("jupyterlab") is None:
        raise UnavailableError("JupyterLab is not installed. Get it with: python -m pip install jupyterlab")
    _hand_over(lab_command(root, next_lesson(root), options or []), root, lab_environment())


def lab_command(root: Path, lesson: str, options: list[str]) -> list[str]:
    """To be run in `root`, which JupyterLab then serves. Its own defaults stay: this machine only, behind a token."""
    command = [sys.executable, "-P", "-m", "jupyterlab"]
    notebook = f"lessons/{lesson}.ipynb"
    if (root / notebook).is_file() and not any("default_url" in option for option in options):
        command.append(f"--LabApp.default_url=/lab/tree/{quote(notebook)}")
    if sys.platform != "win32" and os.geteuid() == 0 and "--allow-root" not in options:
        command.append("--allow-root")  # on a rented GPU or in a container there is often no other user
    return [*command, *options]


def lab_environment() -> dict[str, str]:
    """Notebooks and terminals must find this Python, this package and this `attn`."""
    environment = {"JUPYTER_PREFER_ENV_PATH": "1", **os.environ}
    first = {"PATH": sysconfig.get_path("scripts")}
    if (PACKAGE.parent / "start.py").is_file():  # a checkout, which may not be installed
        first["PYTHONPATH"] = str(PACKAGE.parent)
    for name, folder in first.items():
        environment[name] = os.pathsep.join(filter(None, [folder, environment.get(name)]))
    return environment


def _hand_over(command: list[str], folder: Path, environment: dict[str, str]) -> NoReturn:
    os.chdir(folder)
    if sys.platform == "win32":  # its exec would give the prompt back while JupyterLab still runs
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for JupyterLab
        raise typer.Exit(subprocess.run(command, env=environment).returncode)
    os.execve(command[0], command, environment)
