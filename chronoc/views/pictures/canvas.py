"""Text in Matplotlib: measured before it is drawn, and never read as TeX or mathematics."""

import os
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from itertools import chain
from logging import LogRecord, getLogger
from typing import Any, Literal, NamedTuple
from unicodedata import category

from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties, findfont, findSystemFonts, fontManager
from matplotlib.ft2font import FT2Font, LoadFlags
from matplotlib.transforms import ScaledTranslation, Transform

from chronoc.views.pictures.colours import INK, MUTED
from chronoc.views.pictures.diagrams import visible

FONT = "DejaVu Sans"
"""Ships with Matplotlib. It is wider than most fonts, so text still fits if a viewer substitutes another."""
LONGEST_LINE = 72
"""A name with more characters than this is wrapped."""

_LEADING = 1.35
_WIDTH_MARGIN = 1.03
"""A safety factor on widths, since hinting and kerning can widen text."""
_EM = 100


class Style(NamedTuple):
    size: float
    colour: str = INK
    bold: bool = False

    @property
    def height(self) -> float:
        return self.size * _LEADING


TITLE = Style(12.5, bold=True)
NAME = Style(9.5, bold=True)
CAPTION = Style(9, bold=True)
BODY = Style(9)
SMALL = Style(8, MUTED)


class Line(NamedTuple):
    text: str
    style: Style

    @property
    def width(self) -> float:
        return (
            _WIDTH_MARGIN
            * self.style.size
            * sum(_advance(character, self.style.bold) for character in self.text)
        )


def lines_of(text: str, style: Style, width: float | None = None) -> list[Line]:
    """`text` in lines of at most `width` points, or else of `LONGEST_LINE` characters."""
    whole = Line(visible(text), style)
    columns = LONGEST_LINE if width is None else max(1, int(len(whole.text) * width / max(whole.width, 1)))
    while len(whole.text) > columns:
        lines = [Line(part, style) for part in textwrap.wrap(whole.text, columns)]
        if width is None or columns == 1 or all(line.width <= width for line in lines):
            return lines
        columns -= 1
    return [whole] if text else []


def size_of(lines: Sequence[Line]) -> tuple[float, float]:
    return max((line.width for line in lines), default=0), sum(line.style.height for line in lines)


@cache
def _font(bold: bool) -> FT2Font:
    font = FT2Font(findfont(FontProperties(family=[FONT], weight="bold" if bold else "normal")))
    font.set_size(_EM, 72)
    return font


@cache
def _advance(character: str, bold: bool) -> float:
    """A character's width in ems. A character that the font lacks is assumed to be very wide."""
    font = _font(bold)
    if not font.get_char_index(ord(character)):
        return 0 if category(character) in ("Mn", "Cf") else 1.2
    return font.load_char(ord(character), LoadFlags.NO_HINTING).linearHoriAdvance / 2**16 / _EM


_fallbacks: list[FT2Font] = []


@cache
def family_of(character: str) -> str | None:
    """The family of an installed font that has this character, if there is one."""
    fonts = chain([_font(False)], _fallbacks, _installed_fonts())
    font = next((font for font in fonts if font.get_char_index(ord(character))), None)
    if font and font.family_name != FONT and font not in _fallbacks:
        fontManager.addfont(os.fsdecode(font.fname))
        _fallbacks.append(font)
    return font and font.family_name


@contextmanager
def quiet_about_fallbacks() -> Iterator[None]:
    """Silence Matplotlib's warning about each use of a fallback font that has no bold face."""

    def is_about_another_font(record: LogRecord) -> bool:
        return not any(font.family_name in record.getMessage() for font in _fallbacks)

    logger = getLogger("matplotlib.font_manager")
    logger.addFilter(is_about_another_font)
    try:
        yield
    finally:
        logger.removeFilter(is_about_another_font)


@cache
def _font_files() -> list[str]:
    """The system's own list, since Matplotlib's misses fonts that were installed after its first run."""
    return sorted(findSystemFonts())


def _installed_fonts() -> Iterator[FT2Font]:
    for file in _font_files():
        with suppress(OSError, RuntimeError):  # FreeType cannot read it
            if (font := FT2Font(file)).scalable and "resort" not in font.family_name.lower():
                yield font


def _text_options(text: str, style: Style, scale: float) -> dict[str, Any]:
    families = dict.fromkeys([FONT, *filter(None, map(family_of, text)), "sans-serif"])
    return {
        "fontfamily": list(families),
        "fontsize": style.size * scale,
        "fontweight": "bold" if style.bold else "normal",
        "color": style.colour,
        "parse_math": False,
        "usetex": False,
    }


@dataclass(frozen=True)
class TextCanvas:
    """Draws on `ax`, with every length in points multiplied by `scale`."""

    ax: Axes
    scale: float = 1

    @property
    def size(self) -> tuple[float, float]:
        """The width and height of the axes, in points."""
        return self.ax.bbox.width * 72 / self.ax.figure.dpi, self.ax.bbox.height * 72 / self.ax.figure.dpi

    def write(
        self,
        lines: Sequence[Line],
        at: tuple[float, float],
        align: Literal["left", "center", "right"] = "left",
        raised: float = 0,
        shift: tuple[float, float] = (0, 0),
        transform: Transform | None = None,
    ) -> None:
        """Write a block of lines with its top at `at`, moved right and down by `shift` points.

        `raised` moves it up by a share of its height: 0.5 centres it, and 1 puts its bottom at `at`.
        """
        top = shift[1] - raised * size_of(lines)[1]
        for text, style in lines:
            offset = shift[0] * self.scale / 72, -(top + style.size) * self.scale / 72
            moved = ScaledTranslation(*offset, self.ax.figure.dpi_scale_trans)
            options = _text_options(text, style, self.scale)
            self.ax.text(*at, text, ha=align, transform=(transform or self.ax.transData) + moved, **options)
            top += style.height
