"""Keeping someone's text as text in a terminal, in Markdown and in a spreadsheet."""

import re

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKUP = re.compile(r"[\\`*_\[\]<>|&#~$!@]")


def printable(text: str) -> str:
    """Spells out whatever would move the cursor, recolour the terminal or reverse the text around it."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def for_markdown(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", _one_line(text))


def for_spreadsheet(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, and in some languages starts a cell at each semicolon."""
    pieces = _one_line(text).split(";")
    return ";".join(f"'{piece}" if piece.lstrip(' "').startswith(("=", "+", "-", "@")) else piece for piece in pieces)


def _one_line(text: str) -> str:
    return printable(" ".join(text.split()))
