"""Several diagrams on one Matplotlib figure, or inside a user's axes."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from itertools import groupby
from math import ceil
from typing import NamedTuple, Protocol

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from mpl_toolkits.axes_grid1 import Size, make_axes_locatable  # type: ignore[import-untyped]

from chronoc.errors import LimitError
from chronoc.progress import notes
from chronoc.views.pictures import colours
from chronoc.views.pictures.canvas import FONT, TextCanvas, family_of, quiet_about_fallbacks
from chronoc.views.pictures.charts import HistogramPanel, TimelinePanel, least_width
from chronoc.views.pictures.diagrams import Diagram, Graph, Histogram, Timeline
from chronoc.views.pictures.graph_panel import GraphPanel

MOST_DIAGRAMS = 400
GRAPH_WIDTH = 940
"""A wider graph continues on another row."""
CHART_WIDTH = 660
"""The least width of a page with charts. A wider graph widens it."""

_BORDER = 12
_GUTTER = 18
_DPI = 144
_MOST_PIXELS = 60_000_000
_SETTINGS = {
    "svg.fonttype": "none",
    "text.hinting": "no_hinting",
    "svg.hashsalt": "chronoc",
    "font.sans-serif": [FONT, "Verdana"],
}

Rectangle = tuple[float, float, float, float]


class Panel(Protocol):
    """A diagram ready to draw. Its axes fill `size` except for the left, top, right and bottom `margins`."""

    size: tuple[float, float]
    margins: Rectangle

    def draw(self, canvas: TextCanvas) -> None: ...


class Page(NamedTuple):
    """Panels, each with its left and top in points. `rules` are the heights of the separating lines."""

    width: float
    height: float
    placed: list[tuple[Panel, float, float]]
    rules: list[float]

    @classmethod
    def of(cls, diagrams: Sequence[Diagram], width: float = CHART_WIDTH) -> "Page":
        if len(diagrams) > MOST_DIAGRAMS:
            raise LimitError(
                f"{len(diagrams):,} graphs and charts are too many for one picture"
                f" (the limit is {MOST_DIAGRAMS}). Choose some with --chronicle, --top or --view."
            )
        rows = list(_rows(diagrams, width))
        placed: list[tuple[Panel, float, float]] = []
        rules, top = [], float(_BORDER)
        for row in rows:
            if placed and isinstance(row[0], GraphPanel):
                rules.append(top - _GUTTER / 4)
                top += _GUTTER / 2
            axes_top = top + max(panel.margins[1] for panel in row)
            for place, panel in enumerate(row):
                placed.append(
                    (panel, _BORDER + place * (panel.size[0] + _GUTTER), axes_top - panel.margins[1])
                )
            top = max(y + panel.size[1] for panel, _, y in placed[-len(row) :]) + _GUTTER
        right = max(left + panel.size[0] for panel, left, _ in placed)
        return cls(right + _BORDER, top - _GUTTER + _BORDER, placed, rules)

    def draw(self, add_axes: Callable[[Rectangle], Axes], scale: float = 1) -> None:
        """`add_axes` takes the left, bottom, width and height as shares of the page."""
        for panel, x, y in self.placed:
            (width, height), (left, top, right, bottom) = panel.size, panel.margins
            across = (x + left) / self.width, (width - left - right) / self.width
            down = 1 - (y + height - bottom) / self.height, (height - top - bottom) / self.height
            panel.draw(TextCanvas(add_axes((across[0], down[0], across[1], down[1])), scale))


def _rows(diagrams: Sequence[Diagram], least_width: float) -> Iterator[Sequence[Panel]]:
    """Histograms share rows. Any other diagram has a row to itself."""
    graphs = {
        id(diagram): GraphPanel(diagram, GRAPH_WIDTH) for diagram in diagrams if isinstance(diagram, Graph)
    }
    width = max([least_width, *(min(panel.size[0], GRAPH_WIDTH) for panel in graphs.values())])
    for _, group in groupby(diagrams, type):
        run = list(group)
        yield from ([graphs[id(diagram)]] for diagram in run if isinstance(diagram, Graph))
        yield from ([TimelinePanel(diagram, width)] for diagram in run if isinstance(diagram, Timeline))
        yield from _grid([diagram for diagram in run if isinstance(diagram, Histogram)], width)


def _grid(histograms: Sequence[Histogram], width: float) -> Iterator[Sequence[Panel]]:
    """Rows of about equal length, with one legend under the last row."""
    if histograms:
        fitting = (width + _GUTTER) // (max(map(least_width, histograms)) + _GUTTER)
        across = ceil(len(histograms) / ceil(len(histograms) / max(1, fitting)))
        each, starts = (width + _GUTTER) / max(across, 2) - _GUTTER, range(0, len(histograms), across)
        panels = [HistogramPanel(one, each, n == starts[-1]) for n, one in enumerate(histograms)]
        yield from (panels[at : at + across] for at in starts)


def figure_of(diagrams: Sequence[Diagram], width: float = CHART_WIDTH) -> Figure:
    page = Page.of(diagrams, width)
    figure = Figure(figsize=(page.width / 72, page.height / 72))
    figure.set_layout_engine("none")
    page.draw(figure.add_axes)
    for ax in figure.axes:  # Fixed label positions save Matplotlib from measuring every tick.
        ax.xaxis.set_label_coords(0.5, -0.3)
        ax.yaxis.set_label_coords(-0.15, 0.5)
    for rule in page.rules:
        ends = _BORDER / page.width, 1 - _BORDER / page.width
        figure.add_artist(Line2D(ends, [1 - rule / page.height] * 2, color=colours.RULE, linewidth=0.8))
    return figure


def new_axes(diagrams: Sequence[Diagram]) -> Axes:
    """Axes that fill a new pyplot figure, of the size that these diagrams need."""
    from matplotlib import pyplot

    page = Page.of(diagrams)
    return pyplot.figure(figsize=(page.width / 72, page.height / 72), layout="none").add_axes((0, 0, 1, 1))


def draw_on(ax: Axes, diagrams: Sequence[Diagram]) -> None:
    """Draw one diagram on `ax` itself, or several on inset axes."""
    width, height = TextCanvas(ax).size
    if diagrams[1:]:
        page = Page.of(diagrams)
        ax.set(xlim=(0, page.width), ylim=(0, page.height), aspect="equal")
        ax.set_axis_off()
        page.draw(ax.inset_axes, min(width / page.width, height / page.height))
        return
    # A lone histogram is given half of a page.
    [[panel]] = _rows(diagrams, 2 * width + _GUTTER if isinstance(diagrams[0], Histogram) else width)
    if any(panel.margins) and ax.figure.get_layout_engine() is None:
        # Without a layout engine, nothing else leaves space for the labels.
        inches = np.minimum(panel.margins, 0.48 * np.tile([width, height], 2)) / 72
        (left, top, right, bottom), frame = map(Size.Fixed, inches), make_axes_locatable(ax)
        frame.set_horizontal([left, Size.Scaled(1), right])
        frame.set_vertical([bottom, Size.Scaled(1), top])
        ax.set_axes_locator(frame.new_locator(1, 1))  # Unlike a position, this survives `tight_layout`.
    panel.draw(TextCanvas(ax))


def as_image(diagrams: Sequence[Diagram], format: str, width: float = CHART_WIDTH) -> bytes:
    """SVG, whose text stays text, or PNG. The same diagrams give the same bytes."""
    image = BytesIO()
    with _default_style():
        figure = figure_of(diagrams, width)
        if format == "svg":
            figure.savefig(image, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        else:
            _warn_of_missing_fonts(figure)
            dpi = min(_DPI, (_MOST_PIXELS / figure.get_size_inches().prod()) ** 0.5)
            figure.savefig(image, format="png", dpi=dpi, metadata={"Software": None})
    return image.getvalue()


@contextmanager
def _default_style() -> Iterator[None]:
    """Use Matplotlib's defaults, which the layout assumes, and keep the text of an SVG as text."""
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings(), quiet_about_fallbacks():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def inline_svg(diagrams: Sequence[Diagram], width: float = CHART_WIDTH) -> str:
    """An SVG to embed in HTML: no XML prologue, no ids that would clash, and fewer digits."""
    svg = as_image(diagrams, "svg", width).decode()
    return re.sub(r"\s*<[^>]+>", lambda tag: _shortened(tag[0]), svg[svg.index("<svg") :])


def _shortened(tag: str) -> str:
    """The tag without needless white space and digits. Space before `</text>` is content, so it stays."""
    if tag.endswith("</text>"):
        return tag
    tag = re.sub(r'(?<=<g) id="\w+"| transform="rotate\(-0 [^"]*"|(?<=\.\d\d)\d+', "", tag)
    return " ".join(tag.split())


def _warn_of_missing_fonts(figure: Figure) -> None:
    characters = dict.fromkeys("".join(text.get_text() for text in figure.findobj(Text)))
    if missing := "".join(character for character in characters if family_of(character) is None):
        notes.warning(
            f'no installed font has "{missing[:12]}", so the PNG shows boxes.'
            " Write an SVG, or install a font such as Noto."
        )
