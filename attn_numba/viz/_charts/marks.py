"""How a chart tells a prediction from a measurement: by hatched bars, hollow points on dotted lines, and in words."""

import textwrap
from typing import Any

from matplotlib.figure import Figure

from attn_numba.viz._render import style

METHOD = "Median device time, cold L2."
_LETTERS_AN_INCH = 15  # of a caption


def bar(colour: str, predicted: bool, edge: str = "none") -> dict[str, Any]:
    if predicted:
        return {"facecolor": "white", "edgecolor": colour, "hatch": "////"}
    return {"facecolor": colour, "edgecolor": edge}


def line(colour: str, marker: str, dashes: str, predicted: bool) -> dict[str, Any]:
    hollow = {"markerfacecolor": "white", "linestyle": ":"} if predicted else {}
    return {"color": colour, "marker": marker, "linestyle": dashes} | hollow


def caption(figure: Figure, text: str) -> None:
    """In as many lines as it takes, since a label that runs off the page is no label."""
    style.caption(figure, textwrap.fill(text, int(_LETTERS_AN_INCH * figure.get_figwidth()), break_on_hyphens=False))
