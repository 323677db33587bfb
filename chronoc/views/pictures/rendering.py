"""Diagrams as the bytes of each format, and as markup for a notebook."""

from collections.abc import Sequence
from contextlib import suppress
from html import escape
from importlib.util import find_spec

from chronoc.errors import ChronocError, OptionError
from chronoc.views.pictures.diagrams import NOTHING_TO_DRAW, Diagram, Graph
from chronoc.views.pictures.formats import Format, picture_format
from chronoc.views.pictures.text_formats import plain_view, to_dot, to_mermaid
from chronoc.views.terminal import as_text

MOST_DISPLAYED = 6
"""How many chronicles, episodes or sequences a notebook draws automatically. `show` draws more."""


def render(diagrams: Sequence[Diagram], format: Format) -> bytes:
    diagrams = diagrams or [NOTHING_TO_DRAW]
    if picture_format(format, None) in ("svg", "png"):
        from chronoc.views.pictures.page import as_image

        return as_image(diagrams, format)
    if format == "text":
        return as_text(plain_view(diagrams)).encode() + b"\n"
    graphs = [diagram for diagram in diagrams if isinstance(diagram, Graph)]
    if len(graphs) < len(diagrams):
        raise OptionError(f"{format} holds graphs only. For delays and timelines, use svg, png or text.")
    return (to_dot if format == "dot" else to_mermaid)(graphs).encode()


def notebook_svg(diagrams: Sequence[Diagram]) -> str | None:
    """An SVG, or `None` if it cannot be drawn, in which case a notebook shows text."""
    if diagrams and find_spec("matplotlib"):
        from chronoc.views.pictures.page import inline_svg

        with suppress(ChronocError):  # The picture is too large.
            return inline_svg(diagrams)
    return None


def result_html(text: str, diagrams: Sequence[Diagram]) -> str:
    """What the command prints, then its picture. The CSS classes stop MathJax from reading dollar signs."""
    summary = f'<pre style="max-height: 28em; overflow: auto; white-space: pre">{escape(text)}</pre>'
    picture = f'<div style="overflow-x: auto">{svg}</div>' if (svg := notebook_svg(diagrams)) else ""
    return f'<div class="tex2jax_ignore mathjax_ignore">{summary}{picture}</div>'
