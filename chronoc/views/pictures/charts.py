"""Histograms and timelines, drawn on a time axis."""

from collections.abc import Mapping
from fractions import Fraction
from itertools import accumulate
from typing import Any

from matplotlib.axis import Axis
from matplotlib.patches import Rectangle
from matplotlib.ticker import FixedFormatter, FixedLocator

from chronoc.model.rounding import round_step
from chronoc.views.pictures import colours
from chronoc.views.pictures.axis import axis_labels
from chronoc.views.pictures.canvas import BODY, CAPTION, FONT, SMALL, Line, TextCanvas, lines_of, size_of
from chronoc.views.pictures.diagrams import Histogram, Timeline, TimelineLane


def _fitting_labels(low: float, high: float, width: float, timed: bool) -> dict[float, str]:
    """As many round delays as fit side by side in `width` points."""
    for most in range(max(2, int(width / 14)), 1, -1):
        found = axis_labels(low, high, most, timed)
        delays = list(found)
        spacing = (delays[1] - delays[0]) / (high - low) * width if delays[1:] else width
        if all(Line(text, SMALL).width + 10 < spacing for text in found.values()):
            break
    return found


def _overhang(low: float, high: float, width: float, labels: Mapping[float, str]) -> tuple[float, float]:
    """How far the labels of an axis extend past its left and right ends."""
    spans = [((at - low) / (high - low) * width, Line(text, SMALL).width / 2) for at, text in labels.items()]
    return max([0, *(half - x for x, half in spans)]), max([0, *(x + half - width for x, half in spans)])


def _set_time_axis(canvas: TextCanvas, low: float, high: float, labels: Mapping[float, str]) -> None:
    ax = canvas.ax
    _set_ticks(canvas, ax.xaxis, labels, length=3)
    ax.set_xlim(low, high)
    ax.set_title("", y=1)  # A fixed position saves Matplotlib from measuring every tick.
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set(color=colours.FAINT, linewidth=0.7 * canvas.scale)


def _set_ticks(canvas: TextCanvas, axis: Axis, labels: Mapping[float, str], length: float) -> None:
    lengths = {"length": length, "pad": 2.5, "width": 0.7, "labelsize": SMALL.size}
    scaled: dict[str, Any] = {name: points * canvas.scale for name, points in lengths.items()}
    axis.set_tick_params(
        color=colours.FAINT, labelcolor=SMALL.colour, labelfontfamily=[FONT, "sans-serif"], **scaled
    )
    axis.set_major_locator(FixedLocator(list(labels)))
    axis.set_major_formatter(FixedFormatter(list(labels.values())))


_PLOT_HEIGHT = 78
_LEGEND = [("■ in a match", colours.MATCH), ("■ other pairs", colours.TICK), ("╌ chance", colours.CHANCE)]


def least_width(histogram: Histogram) -> float:
    """The width that fits its heading without wrapping, kept between 150 and 260 points."""
    heading = lines_of(histogram.title, CAPTION) + lines_of(histogram.summary, SMALL)
    return min(max(size_of(heading)[0], 150), 260)


class HistogramPanel:
    def __init__(self, histogram: Histogram, width: float, with_legend: bool) -> None:
        self._histogram, low, high = histogram, histogram.edges[0], histogram.edges[-1]
        self._legend = _LEGEND if with_legend else []
        self._heading = lines_of(histogram.title, CAPTION, width)
        self._heading += lines_of(histogram.summary, SMALL, width)
        self._top = max(*histogram.pairs, histogram.chance, 1) * 1.08
        step = max(1, int(round_step(Fraction(self._top) / 3, timed=False)))
        self._counts: dict[float, str] = {
            number: f"{number:,}" for number in range(0, int(self._top) + 1, step)
        }
        left = max(Line(text, SMALL).width for text in self._counts.values()) + 5
        self._delays = _fitting_labels(low, high, width - left - 12, histogram.timed)
        before, after = _overhang(low, high, width - left, self._delays)
        below = SMALL.height + 5 + (SMALL.height + 3) * with_legend
        self.margins = max(left, before + 2), size_of(self._heading)[1] + 6, after + 2, below
        self.size = width, self.margins[1] + _PLOT_HEIGHT + self.margins[3]

    def draw(self, canvas: TextCanvas) -> None:
        ax, histogram, edges = canvas.ax, self._histogram, self._histogram.edges
        low, high = histogram.bounds
        allowed = edges[0] if low is None else low, edges[-1] if high is None else high
        ax.axvspan(*allowed, color=colours.PALE, linewidth=0)
        ax.stairs(histogram.pairs, edges, fill=True, color=colours.FAINT, linewidth=0, label="other pairs")
        ax.stairs(histogram.matched, edges, fill=True, color=colours.MATCH, linewidth=0, label="in a match")
        for bound in (bound for bound in histogram.bounds if bound is not None):
            ax.axvline(bound, color=colours.MATCH, linewidth=0.7 * canvas.scale)
        ax.axhline(
            histogram.chance,
            color=colours.CHANCE,
            linewidth=1.2 * canvas.scale,
            dashes=(3, 2),
            label="chance",
        )
        _set_time_axis(canvas, edges[0], edges[-1], self._delays)
        _set_ticks(canvas, ax.yaxis, self._counts, length=0)
        ax.set_ylim(0, self._top)
        left = -self.margins[0]
        canvas.write(self._heading, (0, 1), raised=1, shift=(left, -6), transform=ax.transAxes)
        for text, colour in self._legend:
            entry = Line(text, SMALL._replace(size=7.5, colour=colour))
            canvas.write([entry], (0, 0), shift=(left, SMALL.height + 8), transform=ax.transAxes)
            left += entry.width + 8


_LANE_HEIGHT = 15
_BAND_HEIGHT = 11
_GAP = 7
_MANY_MATCHES = 40
"""With more matches than this, dots and links are drawn finer."""


class TimelinePanel:
    def __init__(self, timeline: Timeline, width: float) -> None:
        self._timeline = timeline
        self._heading = lines_of(timeline.title, CAPTION, width)
        self._heading += lines_of(timeline.subtitle, SMALL, width)
        self._names = [_name_lines(lane, width * 0.45) for lane in timeline.lanes]
        self._remarks = [
            lines_of(lane.remark, SMALL._replace(colour=colours.FAULT) if lane.marked else SMALL)
            for lane in timeline.lanes
        ]
        heights = [max(_LANE_HEIGHT, size_of(lines)[1] + 3) for lines in self._names]
        self._middles = [end - height / 2 for end, height in zip(accumulate(heights), heights, strict=True)]
        self._height = sum(heights) + 2
        left, right = (
            max(size_of(lines)[0] for lines in side) + _GAP for side in (self._names, self._remarks)
        )
        self._delays = _fitting_labels(*timeline.period, (width - left - right) * 0.4, timeline.timed)
        before, after = _overhang(*timeline.period, width - left - right, self._delays)
        left, right = max(left, before + 2), max(right, after + 2)
        self._origin = lines_of(f"time since {timeline.origin}", SMALL._replace(size=7.5), width - left)
        fault = BODY._replace(colour=colours.FAULT)
        self._notes = [line for note in timeline.notes for line in lines_of(note.text, fault, width)]
        below = SMALL.height + 7 + size_of(self._origin + self._notes)[1] + 3 * bool(self._notes)
        self.margins = left, size_of(self._heading)[1] + 4, right, below
        self.size = width, self.margins[1] + self._height + below

    def draw(self, canvas: TextCanvas) -> None:
        ax, left = canvas.ax, -self.margins[0]
        self._draw_lanes(canvas)
        self._draw_matches(canvas)
        _set_time_axis(canvas, *self._timeline.period, self._delays)
        ax.set_ylim(self._height, 0)
        ax.yaxis.set_visible(False)
        for name, remark, y in zip(self._names, self._remarks, self._middles, strict=True):
            canvas.write(name, (0, y), "right", 0.5, (-_GAP + 2, 0), ax.get_yaxis_transform())
            canvas.write(remark, (1, y), "left", 0.5, (_GAP - 2, 0), ax.get_yaxis_transform())
        canvas.write(self._heading, (0, 1), raised=1, shift=(left, -4), transform=ax.transAxes)
        canvas.write(self._origin, (0, 0), shift=(0, SMALL.height + 6), transform=ax.transAxes)
        canvas.write(self._notes, (0, 0), raised=1, shift=(left, self.margins[3]), transform=ax.transAxes)

    def _draw_lanes(self, canvas: TextCanvas) -> None:
        ax, timeline = canvas.ax, self._timeline
        _draw_lines(canvas, [(timeline.period, (y, y)) for y in self._middles], colours.RULE, 0.6, zorder=0.5)
        for band in sorted(timeline.bands, key=lambda band: band.marked):
            colour, corner = colours.of(band), (band.low, self._middles[band.lane] - _BAND_HEIGHT / 2)
            shades: dict[str, Any] = {"facecolor": (colour, 0.12), "edgecolor": (colour, 0.45)}
            ax.add_artist(
                Rectangle(corner, band.high - band.low, _BAND_HEIGHT, linewidth=0.6 * canvas.scale, **shades)
            )
        for lane, y in zip(timeline.lanes, self._middles, strict=True):
            colour = colours.TICK if lane.kind == "plain" else colours.of(lane)
            _draw_lines(
                canvas,
                [((date, date), (y - 3.5, y + 3.5)) for date in sorted({*lane.dates} - {*lane.taken})],
                colour,
                0.8,
            )

    def _draw_matches(self, canvas: TextCanvas) -> None:
        timeline, middles = self._timeline, self._middles
        fine = max(len(lane.taken) for lane in timeline.lanes) > _MANY_MATCHES
        for marked, colour, width in (
            (False, colours.MATCH, 0.5 if fine else 1.1),
            (True, colours.FAULT, 1.8),
        ):
            links = (link for link in timeline.links if link.marked == marked)
            lines = [
                ((one.start_date, one.end_date), (middles[one.start], middles[one.end])) for one in links
            ]
            _draw_lines(canvas, lines, colour, width, dashed=marked)
        dots = [(date, y) for lane, y in zip(timeline.lanes, middles, strict=True) for date in lane.taken]
        size = (2.5 if fine else 5.5) * canvas.scale
        canvas.ax.plot(
            *zip(*dots, strict=True), marker="o", ls="", color=colours.MATCH, ms=size, mew=0, zorder=3
        )


def _name_lines(lane: TimelineLane, width: float) -> list[Line]:
    stands_out = lane.marked or lane.kind != "plain"
    colour = colours.of(lane) if stands_out else colours.INK if lane.taken else colours.MUTED
    return lines_of(lane.name, SMALL._replace(colour=colour), width)


def _draw_lines(
    canvas: TextCanvas,
    lines: list[tuple[tuple[float, float], tuple[float, float]]],
    colour: str,
    width: float,
    dashed: bool = False,
    zorder: float = 2,
) -> None:
    """Draw segments, each given as `((x0, x1), (y0, y1))`, as a single path to keep an SVG small."""
    if lines:
        xs, ys = ([value for line in lines for value in (*line[axis], float("nan"))] for axis in (0, 1))
        style = (0, (2.5, 1.2)) if dashed else "solid"
        canvas.ax.plot(
            xs, ys, color=colour, lw=width * canvas.scale, ls=style, solid_capstyle="butt", zorder=zorder
        )
