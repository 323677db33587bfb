"""What Jupyter displays. Without the plot extra, it falls back on text."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from html import escape
from importlib.util import find_spec

from chronoc.errors import ChronocError
from chronoc.model import Chronicle, Spec
from chronoc.model.episode import Episode
from chronoc.views.pictures.graphs import episode_graph, spec_graphs
from chronoc.views.pictures.parts import Part
from chronoc.views.pictures.shapes import Note
from chronoc.views.terminal import counted

MOST_DISPLAYED = 6
"""The chronicles, episodes or sequences that are drawn unasked. `show` draws more."""


def svg_or_none(parts: Iterable[Part]) -> str | None:
    if find_spec("matplotlib"):
        from chronoc.views.pictures.page import inline_svg

        with suppress(ChronocError):  # it is too large to draw
            return inline_svg(listed) if (listed := list(parts)) else None
    return None


def chronicle_svg(chronicle: Chronicle) -> str | None:
    return spec_svg(Spec({chronicle.name: chronicle}))


def episode_svg(episode: Episode) -> str | None:
    return svg_or_none([episode_graph(episode)])


def spec_svg(spec: Spec) -> str | None:
    names = list(spec.chronicles)
    graphs = spec_graphs(spec, names[:MOST_DISPLAYED])
    if rest := len(names[MOST_DISPLAYED:]):
        more = Note(f"{counted(rest, 'more chronicle')} not drawn: chronoc.show draws them all")
        graphs[-1] = replace(graphs[-1], notes=[*graphs[-1].notes, more])
    return svg_or_none(graphs)


def result_html(text: str, parts: Iterable[Part]) -> str:
    """What the command prints, then its picture. The class keeps MathJax away from dollar signs."""
    summary = f'<pre style="max-height: 28em; overflow: auto; white-space: pre">{escape(text)}</pre>'
    picture = f'<div style="overflow-x: auto">{svg}</div>' if (svg := svg_or_none(parts)) else ""
    return f'<div class="tex2jax_ignore mathjax_ignore">{summary}{picture}</div>'
