"""A timeline, drawn."""

from itertools import accumulate
from typing import Any

from matplotlib.patches import Rectangle

from chronoc.views.pictures import colours
from chronoc.views.pictures.charts import fitting_marks, overhang, set_time_axis
from chronoc.views.pictures.pen import BODY, CAPTION, SMALL, Line, Pen, lines_of, size_of
from chronoc.views.pictures.timeline import Lane, Timeline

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
            lines_of(lane.remark, SMALL._replace(colour=colours.FAULT) if lane.marked else SMALL)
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
        fault = BODY._replace(colour=colours.FAULT)
        self._notes = [line for note in timeline.notes for line in lines_of(note.text, fault, width)]
        below = SMALL.height + 7 + size_of(self._origin + self._notes)[1] + 3 * bool(self._notes)
        self.margins = left, size_of(self._heading)[1] + 4, right, below
        self.size = width, self.margins[1] + self._height + below

    def draw(self, pen: Pen) -> None:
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

    def _draw_lanes(self, pen: Pen) -> None:
        ax, timeline = pen.ax, self._timeline
        _draw_lines(pen, [(timeline.period, (y, y)) for y in self._middles], colours.RULE, 0.6, zorder=0.5)
        for band in sorted(timeline.bands, key=lambda band: band.marked):
            colour, corner = colours.of(band), (band.low, self._middles[band.lane] - _BAND / 2)
            shades: dict[str, Any] = {"facecolor": (colour, 0.12), "edgecolor": (colour, 0.45)}
            ax.add_artist(Rectangle(corner, band.high - band.low, _BAND, linewidth=0.6 * pen.scale, **shades))
        for lane, y in zip(timeline.lanes, self._middles, strict=True):
            colour = colours.TICK if lane.kind == "plain" else colours.of(lane)
            _draw_lines(
                pen,
                [((date, date), (y - 3.5, y + 3.5)) for date in sorted({*lane.dates} - {*lane.taken})],
                colour,
                0.8,
            )

    def _draw_matches(self, pen: Pen) -> None:
        timeline, middles = self._timeline, self._middles
        fine = max(len(lane.taken) for lane in timeline.lanes) > _MANY
        for marked, colour, width in (
            (False, colours.MATCH, 0.5 if fine else 1.1),
            (True, colours.FAULT, 1.8),
        ):
            links = (link for link in timeline.links if link.marked == marked)
            lines = [
                ((one.start_date, one.end_date), (middles[one.start], middles[one.end])) for one in links
            ]
            _draw_lines(pen, lines, colour, width, dashed=marked)
        dots = [(date, y) for lane, y in zip(timeline.lanes, middles, strict=True) for date in lane.taken]
        size = (2.5 if fine else 5.5) * pen.scale
        pen.ax.plot(
            *zip(*dots, strict=True), marker="o", ls="", color=colours.MATCH, ms=size, mew=0, zorder=3
        )


def _name_lines(lane: Lane, width: float) -> list[Line]:
    stands_out = lane.marked or lane.kind != "plain"
    colour = colours.of(lane) if stands_out else colours.INK if lane.taken else colours.MUTED
    return lines_of(lane.name, SMALL._replace(colour=colour), width)


def _draw_lines(
    pen: Pen,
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
