"""The lines of chronicles that can be taken out: the ones in a conflict, and the ones that add nothing."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

from chronoc.model import Chronicle, Selector, Source
from chronoc.model.network import shortest_paths
from chronoc.solving.checking.dates import Arc, Grid, chronicle_limits, earliest, limits_of
from chronoc.solving.checking.matching import find_history, period_of
from chronoc.solving.checking.terms import Terms, Undecided
from chronoc.specs.writing import count_text, event_text, within_text

Kind = Literal["count", "constraint", "within", "event", "same", "compare"]


class Part(NamedTuple):
    """The part of a chronicle at `place` among those of its kind."""

    chronicle: str
    kind: Kind
    place: int
    text: str
    source: Source | None


def timing_parts(chronicle: Chronicle) -> list[Part]:
    """The constraints, `within` and the counts."""
    part, timed = partial(_part, chronicle), chronicle.timed
    parts = [
        part("constraint", n, one.text(timed), one.source) for n, one in enumerate(chronicle.constraints)
    ]
    if chronicle.within:
        parts.append(part("within", 0, within_text(chronicle.within, timed), chronicle.within_source))
    return parts + [
        part("count", n, count_text(one, timed), one.source) for n, one in enumerate(chronicle.counts)
    ]


def value_parts(chronicle: Chronicle) -> list[Part]:
    """The events, `same` and the comparisons."""
    part = partial(_part, chronicle)
    same = chronicle.source and chronicle.source._replace(text=f"same: [{', '.join(chronicle.same)}]")
    return [
        *(part("event", n, event_text(one), one.source) for n, one in enumerate(chronicle.events)),
        *([part("same", 0, f"same: [{', '.join(chronicle.same)}]", same)] if chronicle.same else []),
        *(part("compare", n, one.text(), one.source) for n, one in enumerate(chronicle.compare)),
    ]


def _part(chronicle: Chronicle, kind: Kind, place: int, text: str, source: Source | None) -> Part:
    return Part(chronicle.name, kind, place, source.text if source else text, source)


def with_only(chronicles: Sequence[Chronicle], parts: Sequence[Part]) -> list[Chronicle]:
    """The chronicles without their other parts. An event that is not among them may be any row."""
    kept = {part[:3] for part in parts}
    anything = Selector(tuple(dict.fromkeys(name for one in chronicles for name in one.types)))
    return [
        replace(
            one,
            events=tuple(
                event if (one.name, "event", n) in kept else replace(event, selector=anything)
                for n, event in enumerate(one.events)
            ),
            constraints=tuple(
                c for n, c in enumerate(one.constraints) if (one.name, "constraint", n) in kept
            ),
            within=one.within if (one.name, "within", 0) in kept else None,
            counts=tuple(count for n, count in enumerate(one.counts) if (one.name, "count", n) in kept),
            same=one.same if (one.name, "same", 0) in kept else (),
            compare=tuple(c for n, c in enumerate(one.compare) if (one.name, "compare", n) in kept),
        )
        for one in chronicles
    ]


def conflict_of(chronicles: Sequence[Chronicle], terms: Terms) -> tuple[list[Part], str | None]:
    """Parts that cannot hold together, and can once any one is removed, of chronicles that cannot hold.

    They are constraints, `within` and counts, unless the events' types and values clash by themselves.
    The text is a caveat, if a limit kept a part from being tried.
    """
    caveat = None

    def clash(parts: Sequence[Part]) -> bool:
        nonlocal caveat
        try:
            return find_history(with_only(chronicles, parts), terms) is None
        except Undecided as undecided:
            caveat = f"Fewer of these may be enough to conflict: {undecided}."
            return False

    values = [part for chronicle in chronicles for part in value_parts(chronicle)]
    if clash(values):
        return _least(values, clash), caveat
    timing = [part for chronicle in chronicles for part in timing_parts(chronicle)]
    bounds = [part for part in timing if part.kind != "count"]
    return _least(bounds if clash(values + bounds) else timing, lambda parts: clash(values + parts)), caveat


def _least(parts: list[Part], clash: Callable[[list[Part]], bool]) -> list[Part]:
    """Delete ever smaller runs of parts, down to single ones, while the rest still clash."""
    run = len(parts)
    while run > 1:
        run, at = (run + 1) // 2, 0
        while at < len(parts):
            rest = parts[:at] + parts[at + run :]
            parts, at = (rest, at) if clash(rest) else (parts, at + run)
    return parts


def redundant_parts(chronicle: Chronicle, terms: Terms) -> list[Part]:
    """Constraints, `within` and counts that follow from the others, and can all be removed together."""
    return _redundant_bounds(chronicle, terms) + _redundant_counts(chronicle, terms)


def _redundant_counts(chronicle: Chronicle, terms: Terms) -> list[Part]:
    places, lean = [], chronicle
    for place in reversed(range(len(chronicle.counts))):
        with suppress(Undecided):
            if _always_holds(lean, place, terms):
                places.append(place)
                lean = replace(lean, counts=lean.counts[:place] + lean.counts[place + 1 :])
    parts = timing_parts(chronicle) if places else []
    return [part for part in parts if part.kind == "count" and part.place in places]


def _always_holds(chronicle: Chronicle, place: int, terms: Terms) -> bool:
    count, size = chronicle.counts[place], len(chronicle.events)
    if sum(not {*count.selector.types}.isdisjoint(one.selector.types) for one in chronicle.counts) > 1:
        from chronoc.solving.checking.questions import breaking

        return breaking(chronicle, place, terms) is None
    if count.min or count.max is None:
        return not count.min
    grid = Grid.of(chronicle.delays(), size + 1, terms.resolution)
    edges = *chronicle.network.edges, *period_of(chronicle, count, size)
    return earliest(size + 1, [grid.arc(limit) for edge in edges for limit in limits_of(*edge)]) is None


def _redundant_bounds(chronicle: Chronicle, terms: Terms) -> list[Part]:
    size, positions = len(chronicle.events), chronicle.positions
    if chronicle.within is None and not _may_repeat(chronicle):
        return []
    grid = Grid.of(chronicle.delays(), size, terms.resolution)
    arcs = [
        [grid.arc(limit) for limit in limits_of(positions[one.start], positions[one.end], one.interval)]
        for one in chronicle.constraints
    ]
    if chronicle.within:
        arcs.append([grid.arc(limit) for limit in chronicle_limits(replace(chronicle, constraints=()))])
    redundant = []
    for place in reversed(range(len(arcs))):
        own, arcs[place] = arcs[place], []
        if _follow(own, [arc for others in arcs for arc in others], size):
            redundant.append(place)
        else:
            arcs[place] = own
    parts = timing_parts(chronicle) if redundant else []
    return [parts[place] for place in reversed(redundant)]


def _may_repeat(chronicle: Chronicle) -> bool:
    """False if the constraints form a forest, and each has a bound."""
    group = {name: {name} for name in chronicle.positions}
    for one in chronicle.constraints:
        if group[one.start] is group[one.end] or (one.interval.min is None and one.interval.max is None):
            return True
        joined = group[one.start] | group[one.end]
        group.update(dict.fromkeys(joined, joined))
    return False


def _follow(own: Sequence[Arc], others: Sequence[Arc], size: int) -> bool:
    """Whether no dates satisfy `others` and break one of `own`."""
    if len(own) <= 2:
        return all(earliest(size, [*others, (j, i, -ticks - 1)]) is None for i, j, ticks in own)
    distances = shortest_paths(size, others) or []
    return all((most := distances[i][j]) is not None and most <= ticks for i, j, ticks in own)
