"""JupyterLab's terminals, made so that `python start.py` and `attn` both work in them."""

from typing import Any

from jupyter_server_terminals.terminalmanager import TerminalManager


class WorkshopTerminals(TerminalManager):
    def create(self, **options: Any) -> dict[str, Any]:
        """At the top of the workshop. JupyterLab would take the file browser's folder, which is usually lessons/."""
        server = self.parent
        assert server is not None
        if "shell_command" not in server.terminado_settings:
            # Started from no terminal, JupyterLab asks for a login shell, whose profile may set PATH afresh.
            options["shell_command"] = [word for word in self.shell_command if word != "-l"]
        return super().create(**options | {"cwd": server.root_dir})
