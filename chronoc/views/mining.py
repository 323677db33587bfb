"""Mined chronicles in a terminal: a line of figures for each, then its constraints."""

from collections.abc import Iterator, Mapping, Sequence

from rich.console import Group, RenderableType

from chronoc.mining.results import Figure, MinedChronicle
from chronoc.model import Chronicle
from chronoc.model.episode import event_names
from chronoc.specs.writing import count_text, within_text
from chronoc.views.terminal import counted, line

_SHARES = ("precision", "recall")
_SPELLED_OUT = ("core", "expected", "held_out", "held_out_expected")


def findings_view(findings: Mapping[str, MinedChronicle], remedies: Sequence[str] = ()) -> RenderableType:
    if not findings:
        return Group(line("No chronicle found."), *(line(f"  {remedy}", "dim") for remedy in remedies))
    lines = []
    listed = {name: finding for name, finding in findings.items() if dict(finding.figures).get("core", True)}
    for rank, (name, finding) in enumerate(listed.items(), 1):
        lines += [line(f"{rank}. {name}", "bold"), *(line(f"   {text}", "dim") for text in _figures(finding))]
        lines += [*(line(f"   {text}") for text in _parts(finding.chronicle)), line()]
    if rest := len(findings) - len(listed):
        lines += [
            line(f"The spec (-o FILE.yaml) has {counted(rest, 'more chronicle')}, as further signs.", "dim"),
            line(),
        ]
    return Group(*lines[:-1])


def _figures(finding: MinedChronicle) -> Iterator[str]:
    figures = dict(finding.figures)
    facts = f"{counted(finding.count, 'match', 'matches')} in {counted(finding.sequences, 'sequence')}"
    facts += _by_chance(figures.get("expected"))
    if isinstance(held := figures.get("held_out"), int):
        facts += f", {held:,} in held-out data{_by_chance(figures.get('held_out_expected'))}"
    elif "held_out" in figures:
        facts += ", not tested on held-out data"
    yield f"{facts}, score {_text('score', finding.score)}"
    others = [(key, value) for key, value in figures.items() if key not in _SPELLED_OUT and value is not None]
    if finding.chronicle.signals:
        others.insert(0, ("signals", " ".join(finding.chronicle.signals)))
    if others:
        yield ", ".join(f"{key.replace('_', ' ')} {_text(key, value)}" for key, value in others)


def _by_chance(expected: Figure) -> str:
    if not isinstance(expected, float):
        return ""
    return f" ({expected:,.0f} by chance)" if expected >= 1 else " (<1 by chance)"


def _text(key: str, value: Figure) -> str:
    if not isinstance(value, float):
        return str(value)
    if key in _SHARES:
        return "<1%" if 0 < value < 0.01 else f"{value:.0%}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _parts(chronicle: Chronicle) -> Iterator[str]:
    timed, linked = chronicle.timed, {name for c in chronicle.constraints for name in (c.start, c.end)}
    if chronicle.description:
        yield chronicle.description
    for event in chronicle.events:
        types = " or ".join(event.selector.types)
        # A name drops the signs at the end of a type, and one from the analyst's spec may be anything.
        if not types[-1:].isalnum() or not event.name.startswith(event_names([types])[0]):
            yield f"{event.name} = {types}"
        elif event.name not in linked:
            yield event.name
    yield from (constraint.text(timed) for constraint in chronicle.constraints)
    if chronicle.within:
        yield within_text(chronicle.within, timed)
    yield from (count_text(count, timed) for count in chronicle.counts)
