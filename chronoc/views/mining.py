"""Mined chronicles in a terminal: a few lines of figures for each, then its constraints."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from itertools import permutations

from rich.console import Group, RenderableType

from chronoc.mining.results import (
    ChanceFigures,
    ClassFigures,
    ClassSummary,
    Figure,
    MinedChronicle,
    MiningRun,
    SurpriseSummary,
    WarningFigures,
    plain_figure,
)
from chronoc.model import Chronicle, Constraint
from chronoc.model.delays import Delay
from chronoc.model.episode import SIMULTANEOUS, event_names
from chronoc.model.rounding import approximate
from chronoc.specs.writing import count_text, event_text, within_text
from chronoc.text import counted, first_few, listed, percent
from chronoc.views.terminal import line

NOTABLE_CHANCE = 0.05
"""The count by chance is shown only if it is at least one match, and this share of the matches."""

_SHARES = ("precision", "recall")
_NOT_LISTED = ("core", *(one.name for one in fields(ChanceFigures)))
"""The figures that are shown in some other way than as a name and a value."""


def findings_view(run: MiningRun, remedies: Sequence[str] = ()) -> RenderableType:
    """The ranked chronicles or, if there are none, the `remedies`. A classifier shows only its core."""
    lines: list[RenderableType] = []
    shown = {name: mined for name, mined in run.chronicles.items() if _is_shown(mined)}
    for rank, (name, mined) in enumerate(shown.items(), 1):
        lines += [finding_view(f"{rank}. {name}", mined), line()]
    if not run.chronicles:
        lines += [line("No chronicle found."), *(line(f"  {remedy}", "dim") for remedy in remedies), line()]
    foot = [line(text, "dim") for text in _foot(run, len(shown))]
    return Group(*lines, *foot) if foot else Group(*lines[:-1])


def finding_view(title: str, mined: MinedChronicle) -> RenderableType:
    figures = (line(f"   {text}", "dim") for text in _figures(mined))
    return Group(line(title, "bold"), *figures, *(line(f"   {text}") for text in _parts(mined)))


def _is_shown(mined: MinedChronicle) -> bool:
    return not isinstance(mined.figures, ClassFigures) or mined.figures.core


def _foot(run: MiningRun, shown: int) -> Iterator[str]:
    if rest := len(run.chronicles) - shown:
        yield f"The spec (-o FILE.yaml) has {counted(rest, 'more chronicle')}, as further signs."
    if run.explained and not isinstance(run.summary, ClassSummary):
        subject = "This chronicle explains" if shown == 1 else "These chronicles explain"
        yield f"{subject} {percent(run.explained)} of the log's rows."
    if isinstance(run.summary, SurpriseSummary) and (chatter := run.summary.chatter):
        verb = "repeats itself" if len(chatter) == 1 else "repeat themselves"
        yield f"Chatter: {first_few(chatter, 3)} {verb}. --debounce folds such repeats."


def _figures(mined: MinedChronicle) -> Iterator[str]:
    counts = f"{counted(mined.count, 'match', 'matches')} in {counted(mined.sequences, 'sequence')}"
    if isinstance(mined.figures, ChanceFigures):
        counts += _against_chance(mined.count, mined.figures)
    yield f"{mined.kind}: {counts}" if mined.kind else counts
    # A warning and a class have a precision and a recall, which say the same in their own terms.
    if len(mined.confidence) > 1 and not isinstance(mined.figures, WarningFigures | ClassFigures):
        yield _confidence(mined)
    others = [
        (name, figure)
        for name, figure in mined.figures.named().items()
        if name not in _NOT_LISTED and figure is not None
    ]
    if mined.chronicle.signals:
        others.insert(0, ("signals", " ".join(mined.chronicle.signals)))
    if others:
        yield ", ".join(f"{name.replace('_', ' ')} {_text(name, figure)}" for name, figure in others)


def _against_chance(count: int, figures: ChanceFigures) -> str:
    is_notable = figures.expected >= max(1, NOTABLE_CHANCE * count)
    text = f" ({figures.expected:,.0f} by chance)" if is_notable else ""
    if figures.held_out is None:
        return f"{text}, not tested on held-out data"
    return text if figures.held_out else f"{text}, none in held-out data"


def _confidence(mined: MinedChronicle) -> str:
    """How often the event of highest confidence comes with the others."""
    event, share = mined.most_confident
    others = [name for name in mined.confidence if name != event]
    if len(others) > 1:
        return f"{percent(share)} of the {event} rows come with {_others(others)}"
    converse = percent(mined.confidence[others[0]])
    return f"{percent(share)} of the {event} rows come with {others[0]}, and {converse} the other way round"


def _others(names: Sequence[str]) -> str:
    return listed(names) if len(names) == 2 else f"the other {len(names)} events"


def _text(name: str, figure: Figure) -> str:
    value = plain_figure(figure)
    if not isinstance(value, float):
        return str(value)
    if name in _SHARES:
        return percent(value)
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _parts(mined: MinedChronicle) -> Iterator[str]:
    chronicle = mined.chronicle
    timed, linked = chronicle.timed, {name for c in chronicle.constraints for name in (c.start, c.end)}
    if chronicle.description:
        yield chronicle.description
    for event in chronicle.events:
        types = " or ".join(event.selector.types)
        if event.selector.where or event.selector.at_neighbour:
            yield event_text(event)
        # Show the type if the name hides it: names drop trailing symbols, and a user may choose any name.
        elif not types[-1:].isalnum() or not event.name.startswith(event_names([types])[0]):
            yield f"{event.name} = {types}"
        elif event.name not in linked:
            yield event.name
    yield from _constraints(mined)
    if chronicle.same:
        yield f"same {listed(chronicle.same)}"
    if chronicle.within:
        yield within_text(chronicle.within, timed)
    yield from (count_text(count, timed) for count in chronicle.counts)


def _constraints(mined: MinedChronicle) -> Iterator[str]:
    """A line for each group of events that come together, and then one for each other constraint."""
    chronicle, timed = mined.chronicle, mined.chronicle.timed
    typical = {one: mined.typical.get((one.start, one.end)) for one in chronicle.constraints}
    always = [one for one in typical if one.interval == SIMULTANEOUS]
    usually = [one for one, delay in typical.items() if delay and not delay.value and one not in always]
    yield from (f"{listed(group)} together" for group in _groups(chronicle, always))
    for group in _groups(chronicle, usually):
        yield f"{listed(group)} typically together, {_spread(chronicle, group)}"
    others = (one for one in typical if one not in always and one not in usually)
    yield from (_constraint(one, typical[one], timed) for one in others)


def _groups(chronicle: Chronicle, constraints: Sequence[Constraint]) -> list[list[str]]:
    """The groups of events that some constraints connect, in the chronicle's order."""
    group_of = {name: frozenset([name]) for name in chronicle.positions}
    for constraint in constraints:
        joined = group_of[constraint.start] | group_of[constraint.end]
        group_of |= dict.fromkeys(joined, joined)
    groups = (group for group in dict.fromkeys(group_of.values()) if len(group) > 1)
    return [sorted(group, key=chronicle.positions.__getitem__) for group in groups]


def _spread(chronicle: Chronicle, group: Sequence[str]) -> str:
    """How far apart a group's events can be: for two, the delay of the second."""
    places = [chronicle.positions[name] for name in group]
    bounds = [chronicle.network.bound(i, j) for i, j in permutations(places, 2)]
    ends = [bound.max for bound in bounds if bound.max is not None]
    if len(group) == 2 or len(ends) < len(bounds):
        return f"with a delay in {bounds[0].text(chronicle.timed)}"
    return f"and always within {Delay(max(ends), chronicle.timed)}"


def _constraint(constraint: Constraint, typical: Delay | None, timed: bool) -> str:
    interval = constraint.interval
    if typical is None or (interval.min is not None and interval.min == interval.max):
        return constraint.text(timed)
    return f"{constraint.text(timed)}, typically {approximate(typical, interval)}"
