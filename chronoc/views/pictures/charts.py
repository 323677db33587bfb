"""Histograms and timelines, drawn on a time axis."""

from collections.abc import Mapping
from fractions import Fraction
from itertools import accumulate
from typing import Any

from matplotlib.axis import Axis
from matplotlib.patches import Rectangle
from matplotlib.ticker import FixedFormatter, FixedLocator

from chronoc.views.pictures import canvas
from chronoc.views.pictures.axis import marks, round_step
from chronoc.views.pictures.canvas import BODY, CAPTION, FONT, SMALL, Line, TextCanvas, lines_of, size_of
from chronoc.views.pictures.shapes import Histogram, Lane, Timeline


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


def set_time_axis(pen: TextCanvas, low: float, high: float, texts: Mapping[float, str]) -> None:
    ax = pen.ax
    set_marks(pen, ax.xaxis, texts, length=3)
    ax.set_xlim(low, high)
    ax.set_title("", y=1)  # or each drawing measures every tick to place it
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set(color=canvas.FAINT, linewidth=0.7 * pen.scale)


def set_marks(pen: TextCanvas, axis: Axis, texts: Mapping[float, str], length: float) -> None:
    lengths = {"length": length, "pad": 2.5, "width": 0.7, "labelsize": SMALL.size}
    scaled: dict[str, Any] = {name: points * pen.scale for name, points in lengths.items()}
    axis.set_tick_params(
        color=canvas.FAINT, labelcolor=SMALL.colour, labelfontfamily=[FONT, "sans-serif"], **scaled
    )
    axis.set_major_locator(FixedLocator(list(texts)))
    axis.set_major_formatter(FixedFormatter(list(texts.values())))


_PLOT_HEIGHT = 78
_KEY = [("■ in a match", canvas.MATCH), ("■ other pairs", canvas.TICK), ("╌ chance", canvas.CHANCE)]


def least_width(histogram: Histogram) -> float:
    """The width at which its heading stays whole, within reason."""
    heading = lines_of(histogram.title, CAPTION) + lines_of(histogram.summary, SMALL)
    return min(max(size_of(heading)[0], 150), 260)


class HistogramPanel:
    def __init__(self, histogram: Histogram, width: float, with_key: bool) -> None:
        self._histogram, low, high = histogram, histogram.edges[0], histogram.edges[-1]
        self._key = _KEY if with_key else []
        self._heading = lines_of(histogram.title, CAPTION, width)
        self._heading += lines_of(histogram.summary, SMALL, width)
        self._top = max(*histogram.pairs, histogram.chance, 1) * 1.08
        step = max(1, int(round_step(Fraction(self._top) / 3, timed=False)))
        self._counts: dict[float, str] = {
            number: f"{number:,}" for number in range(0, int(self._top) + 1, step)
        }
        left = max(Line(text, SMALL).width for text in self._counts.values()) + 5
        self._delays = fitting_marks(low, high, width - left - 12, histogram.timed)
        before, after = overhang(low, high, width - left, self._delays)
        below = SMALL.height + 5 + (SMALL.height + 3) * with_key
        self.margins = max(left, before + 2), size_of(self._heading)[1] + 6, after + 2, below
        self.size = width, self.margins[1] + _PLOT_HEIGHT + self.margins[3]

    def draw(self, pen: TextCanvas) -> None:
        ax, histogram, edges = pen.ax, self._histogram, self._histogram.edges
        low, high = histogram.bounds
        allowed = edges[0] if low is None else low, edges[-1] if high is None else high
        ax.axvspan(*allowed, color=canvas.PALE, linewidth=0)
        ax.stairs(histogram.pairs, edges, fill=True, color=canvas.FAINT, linewidth=0, label="other pairs")
        ax.stairs(histogram.matched, edges, fill=True, color=canvas.MATCH, linewidth=0, label="in a match")
        for bound in (bound for bound in histogram.bounds if bound is not None):
            ax.axvline(bound, color=canvas.MATCH, linewidth=0.7 * pen.scale)
        ax.axhline(
            histogram.chance, color=canvas.CHANCE, linewidth=1.2 * pen.scale, dashes=(3, 2), label="chance"
        )
        set_time_axis(pen, edges[0], edges[-1], self._delays)
        set_marks(pen, ax.yaxis, self._counts, length=0)
        ax.set_ylim(0, self._top)
        left = -self.margins[0]
        pen.write(self._heading, (0, 1), raised=1, shift=(left, -6), transform=ax.transAxes)
        for text, colour in self._key:
            entry = Line(text, SMALL._replace(size=7.5, colour=colour))
            pen.write([entry], (0, 0), shift=(left, SMALL.height + 8), transform=ax.transAxes)
            left += entry.width + 8


_LANE = 15
_BAND = 11
_GAP = 7
_MANY = 40
"""With more matches than this, dots and links are drawn finer."""


class TimelinePanel:
    def __init__(self, timeline: Timeline, width: float) -> None:
        self._timeline = timeline
        self._heading = lines_of(timeline.title, CAPTION, width)
        self._heading += lines_of(timeline.subtitle, SMALL, width)
        self._names = [_name_lines(lane, width * 0.45) for lane in timeline.lanes]
        self._remarks = [
            lines_of(lane.remark, SMALL._replace(colour=canvas.FAULT) if lane.marked else SMALL)
            for lane in timeline.lanes
        ]
        heights = [max(_LANE, size_of(lines)[1] + 3) for lines in self._names]
        self._middles = [end - height / 2 for end, height in zip(accumulate(heights), heights, strict=True)]
        self._height = sum(heights) + 2
        left, right = (
            max(size_of(lines)[0] for lines in side) + _GAP for side in (self._names, self._remarks)
        )
        self._delays = fitting_marks(*timeline.period, (width - left - right) * 0.4, timeline.timed)
        before, after = overhang(*timeline.period, width - left - right, self._delays)
        left, right = max(left, before + 2), max(right, after + 2)
        self._origin = lines_of(f"time since {timeline.origin}", SMALL._replace(size=7.5), width - left)
        fault = BODY._replace(colour=canvas.FAULT)
        self._notes = [line for note in timeline.notes for line in lines_of(note.text, fault, width)]
        below = SMALL.height + 7 + size_of(self._origin + self._notes)[1] + 3 * bool(self._notes)
        self.margins = left, size_of(self._heading)[1] + 4, right, below
        self.size = width, self.margins[1] + self._height + below

    def draw(self, pen: TextCanvas) -> None:
        ax, left = pen.ax, -self.margins[0]
        self._draw_lanes(pen)
        self._draw_matches(pen)
        set_time_axis(pen, *self._timeline.period, self._delays)
        ax.set_ylim(self._height, 0)
        ax.yaxis.set_visible(False)
        for name, remark, y in zip(self._names, self._remarks, self._middles, strict=True):
            pen.write(name, (0, y), "right", 0.5, (-_GAP + 2, 0), ax.get_yaxis_transform())
            pen.write(remark, (1, y), "left", 0.5, (_GAP - 2, 0), ax.get_yaxis_transform())
        pen.write(self._heading, (0, 1), raised=1, shift=(left, -4), transform=ax.transAxes)
        pen.write(self._origin, (0, 0), shift=(0, SMALL.height + 6), transform=ax.transAxes)
        pen.write(self._notes, (0, 0), raised=1, shift=(left, self.margins[3]), transform=ax.transAxes)

    def _draw_lanes(self, pen: TextCanvas) -> None:
        ax, timeline = pen.ax, self._timeline
        _draw_lines(pen, [(timeline.period, (y, y)) for y in self._middles], canvas.RULE, 0.6, zorder=0.5)
        for band in sorted(timeline.bands, key=lambda band: band.marked):
            colour, corner = canvas.of(band), (band.low, self._middles[band.lane] - _BAND / 2)
            shades: dict[str, Any] = {"facecolor": (colour, 0.12), "edgecolor": (colour, 0.45)}
            ax.add_artist(Rectangle(corner, band.high - band.low, _BAND, linewidth=0.6 * pen.scale, **shades))
        for lane, y in zip(timeline.lanes, self._middles, strict=True):
            colour = canvas.TICK if lane.kind == "plain" else canvas.of(lane)
            _draw_lines(
                pen,
                [((date, date), (y - 3.5, y + 3.5)) for date in sorted({*lane.dates} - {*lane.taken})],
                colour,
                0.8,
            )

    def _draw_matches(self, pen: TextCanvas) -> None:
        timeline, middles = self._timeline, self._middles
        fine = max(len(lane.taken) for lane in timeline.lanes) > _MANY
        for marked, colour, width in (
            (False, canvas.MATCH, 0.5 if fine else 1.1),
            (True, canvas.FAULT, 1.8),
        ):
            links = (link for link in timeline.links if link.marked == marked)
            lines = [
                ((one.start_date, one.end_date), (middles[one.start], middles[one.end])) for one in links
            ]
            _draw_lines(pen, lines, colour, width, dashed=marked)
        dots = [(date, y) for lane, y in zip(timeline.lanes, middles, strict=True) for date in lane.taken]
        size = (2.5 if fine else 5.5) * pen.scale
        pen.ax.plot(*zip(*dots, strict=True), marker="o", ls="", color=canvas.MATCH, ms=size, mew=0, zorder=3)


def _name_lines(lane: Lane, width: float) -> list[Line]:
    stands_out = lane.marked or lane.kind != "plain"
    colour = canvas.of(lane) if stands_out else canvas.INK if lane.taken else canvas.MUTED
    return lines_of(lane.name, SMALL._replace(colour=colour), width)


def _draw_lines(
    pen: TextCanvas,
    lines: list[tuple[tuple[float, float], tuple[float, float]]],
    colour: str,
    width: float,
    dashed: bool = False,
    zorder: float = 2,
) -> None:
    """Each line is its two x and its two y. They make one broken path, which keeps an SVG small."""
    if lines:
        xs, ys = ([value for line in lines for value in (*line[axis], float("nan"))] for axis in (0, 1))
        style = (0, (2.5, 1.2)) if dashed else "solid"
        pen.ax.plot(
            xs, ys, color=colour, lw=width * pen.scale, ls=style, solid_capstyle="butt", zorder=zorder
        )
