"""The one look of every figure: colours that the colour-blind can tell apart, on a white card that suits any theme."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# From Okabe and Ito's palette.
BLUE, ORANGE, GREEN, RED, SKY, PINK = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7"
INK, GREY, FAINT = "#222222", "#8A8A8A", "#E6E6E6"


def figure(width: float, height: float) -> Figure:
    """Made without pyplot, so that it needs no display and is freed like any object."""
    return Figure((width, height), facecolor="white", layout="constrained")


def tidy(axes: Axes) -> None:
    axes.set_facecolor("white")
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(color=GREY, labelcolor=INK, labelsize=9)
    axes.set_axisbelow(True)
