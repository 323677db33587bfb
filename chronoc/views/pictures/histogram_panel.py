"""A histogram of delays, drawn."""

from fractions import Fraction

from chronoc.views.pictures import colours
from chronoc.views.pictures.axis import round_step
from chronoc.views.pictures.charts import fitting_marks, overhang, set_marks, set_time_axis
from chronoc.views.pictures.histogram import Histogram
from chronoc.views.pictures.pen import CAPTION, SMALL, Line, Pen, lines_of, size_of

_PLOT_HEIGHT = 78
_KEY = [("■ in a match", colours.MATCH), ("■ other pairs", colours.TICK), ("╌ chance", colours.CHANCE)]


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

    def draw(self, pen: Pen) -> None:
        ax, histogram, edges = pen.ax, self._histogram, self._histogram.edges
        low, high = histogram.bounds
        allowed = edges[0] if low is None else low, edges[-1] if high is None else high
        ax.axvspan(*allowed, color=colours.PALE, linewidth=0)
        ax.stairs(histogram.pairs, edges, fill=True, color=colours.FAINT, linewidth=0, label="other pairs")
        ax.stairs(histogram.matched, edges, fill=True, color=colours.MATCH, linewidth=0, label="in a match")
        for bound in (bound for bound in histogram.bounds if bound is not None):
            ax.axvline(bound, color=colours.MATCH, linewidth=0.7 * pen.scale)
        ax.axhline(
            histogram.chance, color=colours.CHANCE, linewidth=1.2 * pen.scale, dashes=(3, 2), label="chance"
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
