"""What the panels with a time axis share."""

from collections.abc import Mapping
from typing import Any

from matplotlib.axis import Axis
from matplotlib.ticker import FixedFormatter, FixedLocator

from chronoc.views.pictures import colours
from chronoc.views.pictures.axis import marks
from chronoc.views.pictures.pen import FONT, SMALL, Line, Pen


def fitting_marks(low: float, high: float, width: float, timed: bool) -> dict[float, str]:
    """As many round delays as fit side by side in `width` points."""
    for most in range(max(2, int(width / 14)), 1, -1):
        found = marks(low, high, most, timed)
        places = list(found)
        room = (places[1] - places[0]) / (high - low) * width if places[1:] else width
        if all(Line(text, SMALL).width + 10 < room for text in found.values()):
            break
    return found


def overhang(low: float, high: float, width: float, texts: Mapping[float, str]) -> tuple[float, float]:
    """How far the texts under an axis stick out to its left and to its right."""
    spans = [((at - low) / (high - low) * width, Line(text, SMALL).width / 2) for at, text in texts.items()]
    return max([0, *(half - x for x, half in spans)]), max([0, *(x + half - width for x, half in spans)])


def set_time_axis(pen: Pen, low: float, high: float, texts: Mapping[float, str]) -> None:
    ax = pen.ax
    set_marks(pen, ax.xaxis, texts, length=3)
    ax.set_xlim(low, high)
    ax.set_title("", y=1)  # or each drawing measures every tick to place it
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set(color=colours.FAINT, linewidth=0.7 * pen.scale)


def set_marks(pen: Pen, axis: Axis, texts: Mapping[float, str], length: float) -> None:
    lengths = {"length": length, "pad": 2.5, "width": 0.7, "labelsize": SMALL.size}
    scaled: dict[str, Any] = {name: points * pen.scale for name, points in lengths.items()}
    axis.set_tick_params(
        color=colours.FAINT, labelcolor=SMALL.colour, labelfontfamily=[FONT, "sans-serif"], **scaled
    )
    axis.set_major_locator(FixedLocator(list(texts)))
    axis.set_major_formatter(FixedFormatter(list(texts.values())))
