"""Mined chronicles in a terminal: a line of figures for each, then its constraints."""

from collections.abc import Iterator, Mapping

from rich.console import Group, RenderableType

from chronoc.mining.findings import Figure, Finding
from chronoc.model import Chronicle
from chronoc.specs.writing import count_text, within_text
from chronoc.views.terminal import counted, line

_SHARES = ("precision", "recall")
_SPELLED_OUT = ("expected", "held_out", "held_out_count")


def findings_view(findings: Mapping[str, Finding]) -> RenderableType:
    if not findings:
        return line(
            "No chronicle found. Check that --sequence parts the log by device, or try a wider --window."
        )
    lines = []
    for rank, (name, finding) in enumerate(findings.items(), 1):
        lines += [line(f"{rank}. {name}", "bold"), *(line(f"   {text}", "dim") for text in _figures(finding))]
        lines += [*(line(f"   {text}") for text in _parts(finding.chronicle)), line()]
    return Group(*lines[:-1])


def _figures(finding: Finding) -> Iterator[str]:
    figures = finding.figures
    facts = [f"{counted(finding.count, 'match', 'matches')} in {counted(finding.sequences, 'sequence')}"]
    if isinstance(expected := figures.get("expected"), float):
        facts.append(f"{expected:,.0f} by chance" if expected >= 1 else "under 1 by chance")
    if isinstance(held := figures.get("held_out"), float):
        facts.append(f"{held:.0%} as frequent in held-out data")
    yield ", ".join([*facts, f"score {_text('score', finding.score)}"])
    others = [(key, value) for key, value in figures.items() if key not in _SPELLED_OUT and value is not None]
    if finding.chronicle.signals:
        others.insert(0, ("signals", " ".join(finding.chronicle.signals)))
    if others:
        yield ", ".join(f"{key.replace('_', ' ')} {_text(key, value)}" for key, value in others)


def _text(key: str, value: Figure) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0%}" if key in _SHARES else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _parts(chronicle: Chronicle) -> Iterator[str]:
    timed, linked = chronicle.timed, {name for c in chronicle.constraints for name in (c.start, c.end)}
    if chronicle.description:
        yield chronicle.description
    yield from (event.name for event in chronicle.events if event.name not in linked)
    yield from (constraint.text(timed) for constraint in chronicle.constraints)
    if chronicle.within:
        yield within_text(chronicle.within, timed)
    yield from (count_text(count, timed) for count in chronicle.counts)
