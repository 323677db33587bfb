"""The translation of chronicles into the core language that the solver's models know.

In the core, every selector is a list of types. `except` becomes the types that the set names, and one that
stands for all the others. The matches of a part, and the rows of neighbours, become rows of *derived* types.
A computed attribute becomes a column like any other. Each real history thus has a core history with the same
matches, so what no core history does, no real one does. The converse is false: a core witness counts only
once it has been turned into real rows and replayed.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from fractions import Fraction
from itertools import count, permutations

from chronoc.model import Chronicle, Condition, Event, Interval, Row, Selector
from chronoc.model.chronicle import DURATION

ORIGIN = datetime(2000, 1, 1)
"""The date-time at which a history of durations starts."""

_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
CALENDAR = {
    "date:hour": Condition("date:hour", tuple(map(str, range(24)))),
    "date:weekday": Condition("date:weekday", _WEEKDAYS),
}
"""The computed attributes that have few values, and a condition that every row meets."""

_PART, _NEIGHBOUR = "\0part ", "\0at "


def is_computed(attribute: str) -> bool:
    return attribute.startswith(("case:", "lower:", "date:"))


def is_derived_type(type_name: str) -> bool:
    return type_name.startswith((_PART, _NEIGHBOUR))


def is_at_neighbour(type_name: str) -> bool:
    return type_name.startswith(_NEIGHBOUR)


def without_place(type_name: str) -> str:
    """The type that a neighbour's row has in its own sequence."""
    return type_name.removeprefix(_NEIGHBOUR)


def part_type(part: Chronicle) -> str:
    return _PART + part.name


def asking_only(selector: Selector) -> Chronicle:
    """The chronicle that each row of the selector matches by itself, as its trigger."""
    return Chronicle("row", (Event("row", selector),), trigger="row")


def needed_selectors(chronicle: Chronicle) -> list[Selector]:
    """The selectors that take at least one row in every match."""
    return [
        *(one.selector for one in chronicle.events),
        *(one.selector for one in chronicle.counts if one.min),
    ]


def needed_parts(chronicle: Chronicle) -> Iterator[Chronicle]:
    """The parts that match in the chronicle's own sequence whenever it does."""
    return (one.part for one in needed_selectors(chronicle) if one.part and not one.at_neighbour)


def durations_of(chronicle: Chronicle) -> Interval:
    """Bounds on the delay from a match's first date to its last."""
    if not chronicle.network.consistent:
        return Interval()
    bounds = [chronicle.network.bound(i, j) for i, j in permutations(range(len(chronicle.events)), 2)]
    least = max([Fraction(0), *(one.min for one in bounds if one.min is not None)])
    most = [one.max for one in bounds if one.max is not None]
    return Interval(least, max(most, default=Fraction(0)) if len(most) == len(bounds) else None)


class Translation:
    """Translates the chronicles of one set. With `bounds_durations`, a `duration` is in the delays' unit."""

    def __init__(self, chronicles: Iterable[Chronicle], bounds_durations: bool = False) -> None:
        everything = [one for chronicle in chronicles for one in (chronicle, *chronicle.all_parts)]
        selectors = [selector for chronicle in everything for selector in chronicle.selectors]
        named = dict.fromkeys(name for one in selectors for name in (*one.types, *(one.excepted or ())))
        other = next(name for serial in count() if (name := f"OTHER{serial or ''}") not in named)
        self._types = (other, *named)
        self._bounds_durations = bounds_durations
        self.parts: Mapping[str, Chronicle] = {
            part_type(part): part for chronicle in everything for part in chronicle.parts
        }

    def core(self, chronicle: Chronicle) -> Chronicle:
        """The chronicle in the core language. A cooldown or a throttle always keeps a first match."""
        if chronicle.cooldown is not None or chronicle.throttle is not None or chronicle.summary:
            chronicle = replace(chronicle, cooldown=None, throttle=None, summary="")
        if not chronicle.has_except and not chronicle.is_derived:
            return chronicle
        return replace(
            chronicle,
            events=tuple(
                replace(one, selector=self._selector(one.selector, chronicle)) for one in chronicle.events
            ),
            counts=tuple(
                replace(one, selector=self._selector(one.selector, chronicle)) for one in chronicle.counts
            ),
        )

    def _selector(self, selector: Selector, owner: Chronicle) -> Selector:
        types, where = selector.types, selector.where
        if selector.excepted is not None:
            types = tuple(filter(selector.takes, self._types))
        elif part := selector.part:
            types, where = (part_type(part),), (*where, *map(Condition, part.same))
            if self._bounds_durations and DURATION in owner.attributes and not part.parts:
                where += (Condition(DURATION, range=durations_of(part)),)
        if selector.at_neighbour:
            return Selector(tuple(_NEIGHBOUR + name for name in types), where)
        return Selector(types, where)


def moved_to_a_neighbour(core: Chronicle) -> Chronicle:
    """The chronicle as a sequence sees its matches in a neighbour. It must have no maximum count."""

    def moved(selector: Selector) -> Selector:
        there = (_NEIGHBOUR + without_place(name) for name in selector.types)
        back = (without_place(name) for name in selector.types if is_at_neighbour(name))
        return replace(selector, types=(*there, *back))

    return replace(
        core,
        events=tuple(replace(one, selector=moved(one.selector)) for one in core.events),
        counts=tuple(replace(one, selector=moved(one.selector)) for one in core.counts),
    )


def with_real_columns(history: Sequence[Row]) -> tuple[Row, ...]:
    """Replace computed attributes by columns and dates that should give those values. Replay the result."""
    if not any(is_computed(name) for row in history for name, _ in row.attributes):
        return tuple(history)
    shift = _calendar_shift(history)
    cells = [dict(row.attributes) for row in history]
    earliest = cells[min(range(len(history)), key=lambda place: history[place].date)]
    spellings: dict[str, list[str]] = {}
    for own in cells:
        for name in list(filter(is_computed, own)):
            (kind, _, column), value = name.partition(":"), own.pop(name)
            if kind == "case":
                earliest.setdefault(column, value)
            elif kind == "lower" and (text := own.setdefault(column, value)).lower() != value:
                # Cells that differ, and are equal once folded, become the value in two letter cases.
                seen = spellings.setdefault(value, [])
                seen += [text] * (text not in seen)
                own[column] = value if seen.index(text) else value.upper()
    return tuple(
        Row(row.type, row.date + shift, tuple(own.items())) for row, own in zip(history, cells, strict=True)
    )


def _calendar_shift(history: Sequence[Row]) -> Fraction:
    """The shift of dates that gives the first row with `date:` attributes their values."""
    for row in sorted(history, key=lambda row: row.date):
        cells = {name: value for name, value in row.attributes if name.startswith("date:")}
        if not cells:
            continue
        moment = ORIGIN
        for name, form in (("date:year", "%Y"), ("date:month", "%Y-%m"), ("date:day", "%Y-%m-%d")):
            with suppress(KeyError, ValueError):
                moment = datetime.strptime(cells[name], form)
        with suppress(KeyError, ValueError, OverflowError):
            moment += timedelta(days=(_WEEKDAYS.index(cells["date:weekday"]) - moment.weekday()) % 7)
        with suppress(KeyError, ValueError):
            moment = moment.replace(hour=int(cells["date:hour"]))
        return int((moment - ORIGIN).total_seconds()) - row.date
    return Fraction(0)
