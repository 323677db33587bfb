"""The lines that make chronicles impossible, and those that add nothing."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from chronoc.model import Chronicle
from chronoc.model.network import Arc, limits_of, shortest_paths
from chronoc.solving.checking.matching import find_history, period_of
from chronoc.solving.checking.settings import CheckSettings, Grid, Undecided, earliest
from chronoc.solving.spec_lines import SpecLine, timing_parts, value_parts, with_only


def conflict_of(chronicles: Sequence[Chronicle], terms: CheckSettings) -> tuple[list[SpecLine], str | None]:
    """A minimal conflict among the parts of chronicles that cannot hold: it needs each part that it has.

    They are constraints, `within` and counts, unless the events' types and values clash by themselves.
    The text is a caveat, if a limit kept a part from being tried.
    """
    caveat = None

    def clash(parts: Sequence[SpecLine]) -> bool:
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


def _least(parts: list[SpecLine], clash: Callable[[list[SpecLine]], bool]) -> list[SpecLine]:
    """Delete ever smaller runs of parts, down to single ones, while the rest still clash."""
    run = len(parts)
    while run > 1:
        run, at = (run + 1) // 2, 0
        while at < len(parts):
            rest = parts[:at] + parts[at + run :]
            parts, at = (rest, at) if clash(rest) else (parts, at + run)
    return parts


def redundant_parts(chronicle: Chronicle, terms: CheckSettings) -> list[SpecLine]:
    """Constraints, `within` and counts that follow from the others, and can all be removed together."""
    return _redundant_bounds(chronicle, terms) + _redundant_counts(chronicle, terms)


def _redundant_counts(chronicle: Chronicle, terms: CheckSettings) -> list[SpecLine]:
    places, lean = [], chronicle
    for place in reversed(range(len(chronicle.counts))):
        with suppress(Undecided):
            if _always_holds(lean, place, terms):
                places.append(place)
                lean = replace(lean, counts=lean.counts[:place] + lean.counts[place + 1 :])
    parts = timing_parts(chronicle) if places else []
    return [part for part in parts if part.kind == "count" and part.place in places]


def _always_holds(chronicle: Chronicle, place: int, terms: CheckSettings) -> bool:
    count, size = chronicle.counts[place], len(chronicle.events)
    if sum(not {*count.selector.types}.isdisjoint(one.selector.types) for one in chronicle.counts) > 1:
        from chronoc.solving.checking.questions import breaking

        return breaking(chronicle, place, terms) is None
    if count.min or count.max is None:
        return not count.min
    grid = Grid.of(chronicle.delays(), size + 1, terms.resolution)
    edges = *chronicle.network.edges, *period_of(chronicle, count, size)
    return earliest(size + 1, [grid.arc(limit) for edge in edges for limit in limits_of(*edge)]) is None


def _redundant_bounds(chronicle: Chronicle, terms: CheckSettings) -> list[SpecLine]:
    size, positions = len(chronicle.events), chronicle.positions
    if chronicle.within is None and not _may_repeat(chronicle):
        return []
    grid = Grid.of(chronicle.delays(), size, terms.resolution)
    arcs = [
        [grid.arc(limit) for limit in limits_of(positions[one.start], positions[one.end], one.interval)]
        for one in chronicle.constraints
    ]
    if chronicle.within:
        arcs.append([grid.arc(limit) for limit in replace(chronicle, constraints=()).network.limits()])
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
