"""What the panels with a time axis share."""

from collections.abc import Mapping

from chronoc.views.pictures import colours
from chronoc.views.pictures.axis import marks
from chronoc.views.pictures.pen import SMALL, Line, Pen, text_options

TICK = 3


def fitting_marks(low: float, high: float, width: float, timed: bool) -> dict[float, str]:
    """As many round delays as fit side by side in `width` points."""
    for most in range(max(2, int(width / 24)), 1, -1):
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
    ax.set_xticks(list(texts), list(texts.values()), **text_options("", SMALL, pen.scale))
    ax.set_xlim(low, high)
    ax.tick_params(length=TICK * pen.scale, pad=2 * pen.scale, width=0.7 * pen.scale, color=colours.FAINT)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set(color=colours.FAINT, linewidth=0.7 * pen.scale)
