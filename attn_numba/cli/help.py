"""`--help` in a user's terms. Typer's own shows Python types, such as <bool> and <list[str]>, and varies by release."""

from typing import Any

from typer.core import TyperCommand


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *map(_usage, self._parameters(ctx, "argument"))]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections = {
            "Arguments": [(_name(one), one.help or "") for one in self._parameters(ctx, "argument")],
            "Options": [one.get_help_record(ctx) for one in self._parameters(ctx, "option") if not one.hidden],
        }
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)

    def get_short_help_str(self, limit: int = 0) -> str:
        """Whole, where the list of commands would cut it short."""
        return (self.help or "").partition("\n")[0]

    def _parameters(self, ctx: Any, kind: str) -> list[Any]:
        return [one for one in self.get_params(ctx) if one.param_type_name == kind]


def _name(argument: Any) -> str:
    return (argument.metavar or argument.name.upper()).strip("[].")


def _usage(argument: Any) -> str:
    name = _name(argument) if argument.required else f"[{_name(argument)}]"
    return name if argument.nargs == 1 else f"{name}..."
