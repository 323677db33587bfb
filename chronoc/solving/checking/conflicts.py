"""Minimal conflicts among the lines of chronicles that cannot occur, and redundant lines of the others."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from chronoc.model import Chronicle
from chronoc.model.network import Arc, limits_of, shortest_paths, without_implied
from chronoc.solving.checking.consistency import find_history
from chronoc.solving.checking.difference_constraints import Grid, earliest, period_edges
from chronoc.solving.checking.settings import CheckSettings, Undecided
from chronoc.solving.spec_lines import SpecLine, timing_parts, value_parts, with_only


def conflict_of(
    chronicles: Sequence[Chronicle], cores: Sequence[Chronicle], settings: CheckSettings
) -> tuple[list[SpecLine], str | None]:
    """A minimal conflict: lines that cannot hold together, but can if any one is removed.

    The lines are constraints, `within` and counts, unless the events' types and values conflict by
    themselves. The second result is a caveat, if a limit kept minimality from being proven.
    `cores` are the chronicles in the core language.
    """
    caveat = None

    def conflicting(lines: Sequence[SpecLine]) -> bool:
        nonlocal caveat
        try:
            return find_history(with_only(cores, lines), settings) is None
        except Undecided as undecided:
            caveat = f"Fewer of these may be enough to conflict: {undecided}."
            return False

    values = [line for chronicle in chronicles for line in value_parts(chronicle)]
    if conflicting(values):
        return _minimal_conflict(values, conflicting), caveat
    timing = [line for chronicle in chronicles for line in timing_parts(chronicle)]
    bounds = [line for line in timing if line.kind != "count"]
    return _minimal_conflict(
        bounds if conflicting(values + bounds) else timing, lambda lines: conflicting(values + lines)
    ), caveat


def _minimal_conflict(lines: list[SpecLine], conflicting: Callable[[list[SpecLine]], bool]) -> list[SpecLine]:
    """Shrink a conflict by deletion: try removing ever shorter runs of lines, down to single ones."""
    run = len(lines)
    while run > 1:
        run, at = (run + 1) // 2, 0
        while at < len(lines):
            rest = lines[:at] + lines[at + run :]
            lines, at = (rest, at) if conflicting(rest) else (lines, at + run)
    return lines


def redundant_lines(chronicle: Chronicle, core: Chronicle, settings: CheckSettings) -> list[SpecLine]:
    """Constraints, `within` and counts that follow from the others, and can all be removed together."""
    return _redundant_bounds(chronicle, settings) + _redundant_counts(chronicle, core, settings)


def _redundant_counts(chronicle: Chronicle, core: Chronicle, settings: CheckSettings) -> list[SpecLine]:
    places, reduced = [], core
    for place in reversed(range(len(chronicle.counts))):
        with suppress(Undecided):
            if _always_holds(reduced, place, settings):
                places.append(place)
                reduced = replace(reduced, counts=reduced.counts[:place] + reduced.counts[place + 1 :])
    lines = timing_parts(chronicle) if places else []
    return [line for line in lines if line.kind == "count" and line.place in places]


def _always_holds(chronicle: Chronicle, place: int, settings: CheckSettings) -> bool:
    """Whether the count at index `place` follows from the rest of the chronicle."""
    count, size = chronicle.counts[place], len(chronicle.events)
    if (
        sum(not {*count.selector.types}.isdisjoint(one.selector.types) for one in chronicle.counts) > 1
        or count.own
    ):
        from chronoc.solving.checking.solver_queries import count_violation

        return count_violation(chronicle, place, settings) is None
    if count.min or count.max is None:
        return not count.min
    grid = Grid.of(chronicle.delays(), size + 1, settings.resolution)
    edges = *chronicle.network.edges, *period_edges(chronicle, count, size)
    return earliest(size + 1, [grid.arc(limit) for edge in edges for limit in limits_of(*edge)]) is None


def _redundant_bounds(chronicle: Chronicle, settings: CheckSettings) -> list[SpecLine]:
    size, positions = len(chronicle.events), chronicle.positions
    if chronicle.within is None and not _may_be_redundant(chronicle):
        return []
    grid = Grid.of(chronicle.delays(), size, settings.resolution)
    arcs = [
        [grid.arc(limit) for limit in limits_of(positions[one.start], positions[one.end], one.interval)]
        for one in chronicle.constraints
    ]
    if chronicle.within:
        arcs.append([grid.arc(limit) for limit in replace(chronicle, constraints=()).network.limits()])
    kept = without_implied(
        range(len(arcs))[::-1],
        lambda own, others: _implied(arcs[own], [arc for other in others for arc in arcs[other]], size),
    )
    redundant = [place for place in range(len(arcs)) if place not in kept]
    lines = timing_parts(chronicle) if redundant else []
    return [lines[place] for place in redundant]


def _may_be_redundant(chronicle: Chronicle) -> bool:
    """A quick test: no constraint is redundant if they form a forest and each has a bound."""
    group = {name: {name} for name in chronicle.positions}
    for one in chronicle.constraints:
        if group[one.start] is group[one.end] or (one.interval.min is None and one.interval.max is None):
            return True
        joined = group[one.start] | group[one.end]
        group.update(dict.fromkeys(joined, joined))
    return False


def _implied(own: Sequence[Arc], others: Sequence[Arc], size: int) -> bool:
    """Whether all dates that satisfy `others` satisfy `own`."""
    if len(own) <= 2:
        return all(earliest(size, [*others, (j, i, -ticks - 1)]) is None for i, j, ticks in own)
    distances = shortest_paths(size, others) or []
    return all((most := distances[i][j]) is not None and most <= ticks for i, j, ticks in own)
