"""Witnesses made of real rows, for chronicles that have parts or neighbours."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import permutations

from chronoc.model import Chronicle, Condition, Constraint, Interval, Row
from chronoc.model.chronicle import DURATION, NEIGHBOUR_ID
from chronoc.solving.checking.consistency import MAX_COPIES, find_history
from chronoc.solving.checking.replay import (
    SHARED_VALUE,
    History,
    bare_match_size,
    first_matches,
    holds,
    without_spare_rows,
)
from chronoc.solving.checking.settings import CheckSettings, Undecided
from chronoc.solving.checking.translation import (
    Translation,
    durations_of,
    is_at_neighbour,
    is_computed,
    needed_parts,
    with_real_columns,
    without_place,
)

_MAX_SPACED_ROWS = 40


class Composer:
    """Turns core histories into real ones, by writing out a match of a part for each of the part's rows."""

    def __init__(self, translation: Translation, settings: CheckSettings) -> None:
        self.translation, self.settings = translation, settings
        self._impossible: dict[str, bool] = {}
        self._matches: dict[tuple[object, ...], History] = {}

    def never_occurs(self, chronicle: Chronicle) -> bool:
        """Whether it is proved that the chronicle, or a part that it needs, has no match."""
        if chronicle.name not in self._impossible:
            self._impossible[chronicle.name] = (
                any(map(self.never_occurs, needed_parts(chronicle)))
                or find_history([self.translation.core(chronicle)], self.settings) is None
            )
        return self._impossible[chronicle.name]

    def real(self, history: History, longest: bool = False) -> History:
        """The real rows for a core history, not yet replayed. With `longest`, each part is stretched."""
        rows: list[Row] = []
        for row in history:
            cells = dict(row.attributes)
            place = cells.pop(NEIGHBOUR_ID, SHARED_VALUE)
            own = Row(without_place(row.type), row.date, tuple(cells.items()))
            part = self.translation.parts.get(own.type)
            written = [own] if part is None else self._rows_of(part, own, longest)
            if is_at_neighbour(row.type):
                if part and part.needs_topology:
                    raise Undecided("its witness would need the neighbours of a neighbour")
                written = [it._replace(attributes=(*it.attributes, (NEIGHBOUR_ID, place))) for it in written]
            rows += written
            if len(rows) > MAX_COPIES and len(rows) > len(history):
                raise Undecided(f"its parts call for more than {MAX_COPIES:,} rows")
        if len(rows) > len(history) and (start := min(row.date for row in rows)):
            rows = [row._replace(date=row.date - start) for row in rows]
        return with_real_columns(rows)

    def witness(self, chronicle: Chronicle, core: History) -> History:
        """A real bare match, given one in the core language. Only a composed one has been replayed."""
        if not chronicle.is_derived:
            return with_real_columns(core)
        for history in self.arrangements(chronicle, core):
            if holds(chronicle, history):
                return bare_of(chronicle, history)
        raise Undecided(_why_no_witness(chronicle))

    def arrangements(self, chronicle: Chronicle, core: History) -> Iterator[History]:
        """Real histories that may match a composed chronicle: its parts together, spaced out or stretched."""
        for history in self._spacings(chronicle, core):
            yield from dict.fromkeys(self.real(history, longest) for longest in (False, True))

    def _spacings(self, chronicle: Chronicle, core: History) -> Iterator[History]:
        from chronoc.solving.checking.solver_queries import spaced_match

        yield core
        translated = self.translation.core(chronicle)
        parts = {
            name: self.translation.parts[name] for name in translated.types if name in self.translation.parts
        }
        if bare_match_size(translated) > _MAX_SPACED_ROWS:
            return
        options = {name: _separating_gaps(part) for name, part in parts.items()}
        for attempt in zip(*options.values(), strict=True):
            spacing = {
                name: _least_gap(part) & Interval(gap, min_open=True)
                for (name, part), gap in zip(parts.items(), attempt, strict=True)
            }
            if history := spaced_match(translated, spacing, self.settings):
                yield history

    def _rows_of(self, part: Chronicle, row: Row, longest: bool) -> list[Row]:
        """A match of the part with the row's date, key and duration. Its last row is first."""
        key = part.name, row.attributes, longest
        if key not in self._matches:
            self._matches[key] = self._match_ending_at_zero(part, dict(row.attributes), longest)
        return [own._replace(date=own.date + row.date) for own in self._matches[key]]

    def _match_ending_at_zero(self, part: Chronicle, cells: Mapping[str, str], longest: bool) -> History:
        key = tuple(Condition(name, (cells[name],)) for name in part.same if name in cells)
        first = replace(part.events[0].selector, where=part.events[0].selector.where + key)
        keyed = replace(part, events=(replace(part.events[0], selector=first), *part.events[1:]))
        variants = [keyed]
        if DURATION in cells:
            with suppress(ValueError):
                variants = [*lasting(keyed, Fraction(cells[DURATION])), keyed]
        elif longest and (most := durations_of(part).max):
            variants = [*lasting(keyed, most), keyed]
        for variant in variants:
            if core := find_history([self.translation.core(variant)], self.settings):
                rows = self.witness(variant, core)
                end = max(row.date for row in (core[: len(part.events)] if not part.is_derived else rows))
                end += 0 if part.is_derived else rows[0].date - core[0].date
                inherited = tuple(it for it in cells.items() if is_computed(it[0]) and it[0] not in part.same)
                return tuple(
                    Row(row.type, row.date - end, row.attributes + inherited * (row.date == end))
                    for row in sorted(rows, key=lambda row: row.date != end)
                )
        raise Undecided(f'no match of its part "{part.name}" was found that has the values it asks for')


def bare_of(chronicle: Chronicle, history: History) -> History:
    """A history that matches the chronicle, less the rows that it can do without."""
    return without_spare_rows(history, lambda many: [it is not None for it in first_matches(chronicle, many)])


def _least_gap(part: Chronicle) -> Interval:
    """The delays at which a second match survives the part's cooldown and throttle."""
    return Interval(part.cooldown, min_open=True) & Interval(part.throttle)


def _separating_gaps(part: Chronicle) -> tuple[Fraction, Fraction, Fraction]:
    """Ever wider gaps between the ends of two matches. The widest keeps their rows and periods apart."""
    reach = sum((abs(delay) for one in (part, *part.all_parts) for delay in one.delays()), Fraction(0))
    return Fraction(0), (durations_of(part).min or Fraction(0)) + 1, reach + 1


def lasting(chronicle: Chronicle, duration: Fraction) -> Iterator[Chronicle]:
    """Variants of the chronicle whose matches last exactly this long, one for each first and last event."""
    within = Interval(max=duration) & (chronicle.within or Interval())
    for (i, first), (j, last) in permutations(enumerate(chronicle.events), 2):
        if chronicle.network.consistent and duration in chronicle.network.bound(i, j):
            exact = Constraint(first.name, last.name, Interval(duration, duration))
            yield replace(chronicle, constraints=(*chronicle.constraints, exact), within=within)


def _why_no_witness(chronicle: Chronicle) -> str:
    for selector in chronicle.selectors:
        tested = [one.attribute for one in selector.where]
        tested += chronicle.same if any(event.selector is selector for event in chronicle.events) else ()
        if part := selector.part:
            for name in tested:
                if name not in (DURATION, *part.same) and not is_computed(name):
                    return f'it tests "{name}", but a match of "{part.name}" has only its key and duration'
    return "no arrangement of its parts that was tried gave a match"
