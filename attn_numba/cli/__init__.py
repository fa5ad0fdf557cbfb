"""The `attn` command. Each subcommand parses its arguments, calls the package and prints.

Exit status: 0 passed, 1 failed, 2 wrong use or cannot run here.
"""

import typer

app = typer.Typer(
    help="Learn GPU kernels by making attention fast.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def main() -> None:
    app(prog_name="attn")
