"""Mined chronicles in a terminal: a line of figures for each, then its constraints."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields

from rich.console import Group, RenderableType

from chronoc.mining.results import ChanceFigures, ClassFigures, Figure, MinedChronicle, plain_figure
from chronoc.model import Chronicle
from chronoc.model.episode import event_names
from chronoc.specs.writing import count_text, within_text
from chronoc.text import counted
from chronoc.views.terminal import line

_SHARES = ("precision", "recall")
_NOT_LISTED = ("core", *(one.name for one in fields(ChanceFigures)))
"""The figures that are shown in some other way than as a name and a value."""


def findings_view(findings: Mapping[str, MinedChronicle], remedies: Sequence[str] = ()) -> RenderableType:
    """The ranked chronicles or, if there are none, the `remedies`. A classifier shows only its core."""
    if not findings:
        return Group(line("No chronicle found."), *(line(f"  {remedy}", "dim") for remedy in remedies))
    lines = []
    shown = {name: mined for name, mined in findings.items() if _is_shown(mined)}
    for rank, (name, mined) in enumerate(shown.items(), 1):
        lines += [line(f"{rank}. {name}", "bold"), *(line(f"   {text}", "dim") for text in _figures(mined))]
        lines += [*(line(f"   {text}") for text in _parts(mined.chronicle)), line()]
    if rest := len(findings) - len(shown):
        lines += [
            line(f"The spec (-o FILE.yaml) has {counted(rest, 'more chronicle')}, as further signs.", "dim"),
            line(),
        ]
    return Group(*lines[:-1])


def _is_shown(mined: MinedChronicle) -> bool:
    return not isinstance(mined.figures, ClassFigures) or mined.figures.core


def _figures(mined: MinedChronicle) -> Iterator[str]:
    counts = f"{counted(mined.count, 'match', 'matches')} in {counted(mined.sequences, 'sequence')}"
    if isinstance(mined.figures, ChanceFigures):
        counts += _against_chance(mined.figures)
    yield f"{counts}, score {_text('score', mined.score)}"
    others = [
        (name, figure)
        for name, figure in mined.figures.named().items()
        if name not in _NOT_LISTED and figure is not None
    ]
    if mined.chronicle.signals:
        others.insert(0, ("signals", " ".join(mined.chronicle.signals)))
    if others:
        yield ", ".join(f"{name.replace('_', ' ')} {_text(name, figure)}" for name, figure in others)


def _against_chance(figures: ChanceFigures) -> str:
    text = _by_chance(figures.expected)
    if figures.held_out is None or figures.held_out_expected is None:
        return f"{text}, not tested on held-out data"
    return f"{text}, {figures.held_out:,} in held-out data{_by_chance(figures.held_out_expected)}"


def _by_chance(expected: float) -> str:
    return f" ({expected:,.0f} by chance)" if expected >= 1 else " (<1 by chance)"


def _text(name: str, figure: Figure) -> str:
    value = plain_figure(figure)
    if not isinstance(value, float):
        return str(value)
    if name in _SHARES:
        return "<1%" if 0 < value < 0.01 else f"{value:.0%}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _parts(chronicle: Chronicle) -> Iterator[str]:
    timed, linked = chronicle.timed, {name for c in chronicle.constraints for name in (c.start, c.end)}
    if chronicle.description:
        yield chronicle.description
    for event in chronicle.events:
        types = " or ".join(event.selector.types)
        # Show the type if the name hides it: names drop trailing symbols, and a user may choose any name.
        if not types[-1:].isalnum() or not event.name.startswith(event_names([types])[0]):
            yield f"{event.name} = {types}"
        elif event.name not in linked:
            yield event.name
    yield from (constraint.text(timed) for constraint in chronicle.constraints)
    if chronicle.within:
        yield within_text(chronicle.within, timed)
    yield from (count_text(count, timed) for count in chronicle.counts)
