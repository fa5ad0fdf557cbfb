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

from attn_numba.cli import in_jupyterlab
from attn_numba.cli.errors import warn
from attn_numba.workshop import PACKAGE, find_root

PASS_OPTIONS_ON = {"ignore_unknown_options": True}


def lab(
    options: Annotated[
        list[str] | None, typer.Argument(metavar="LAB_OPTION", help="For JupyterLab, such as --no-browser or --port.")
    ] = None,
) -> None:
    """Open JupyterLab at the next lesson."""
    from attn_numba.course import next_lesson
    from attn_numba.course.workspace import progress

    root = find_root()
    warn(progress.damage(root))
    if importlib.util.find_spec("jupyterlab") is None:
        raise ModuleNotFoundError("No module named 'jupyterlab'", name="jupyterlab")
    _hand_over(lab_command(root, next_lesson(root), options or []), root, lab_environment())


def lab_command(root: Path, lesson: str, options: list[str]) -> list[str]:
    """To be run in `root`, which JupyterLab then serves. Its own defaults stay: this machine only, behind a token."""
    settings = {
        "LabApp.extra_labextensions_path": str(Path(in_jupyterlab.__file__).with_name("extensions")),
        "TerminalsExtensionApp.terminal_manager_class": f"{in_jupyterlab.__name__}.terminals.WorkshopTerminals",
    }
    if (root / (notebook := f"lessons/{lesson}.ipynb")).is_file():
        settings["LabApp.default_url"] = f"/lab/tree/{quote(notebook)}"
    command = [sys.executable, "-P", "-m", "jupyterlab"]
    for name, value in settings.items():
        if not any(name.partition(".")[2] in option for option in options):
            command.append(f"--{name}={value}")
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
