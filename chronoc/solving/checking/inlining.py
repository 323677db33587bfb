"""A composed chronicle written out as a flat one, which bounds the rows of its bare matches from above.

The flat chronicle has events for each match of a part that is needed. It drops maximum counts, throttles and
tests on durations, and never shares a row. So each bare match of the original, with its shared rows doubled,
lies within a bare match of the flat one. A match of the flat one need not match the original.
"""

from dataclasses import replace
from itertools import pairwise

from chronoc.model import Anchor, Chronicle, Comparison, Constraint, Count, Event, Selector
from chronoc.model.chronicle import COUNTED
from chronoc.solving.checking.difference_constraints import NOT_EARLIER, period_edges

MAX_EVENTS = 24


def without_maximums(chronicle: Chronicle) -> Chronicle:
    """The chronicle less the limits that a further row can break."""
    return replace(chronicle, counts=tuple(replace(one, max=None) for one in chronicle.counts if one.min))


def inlined(chronicle: Chronicle) -> Chronicle | None:
    """The flat chronicle, or `None` if it is too large, has neighbours, or a part has no fixed last event."""
    flat = _FlatChronicle()
    try:
        flat.add(chronicle, "")
    except _CannotInline:
        return None
    # Where two counts can take one row, doubling it could leave another row to spare.
    counted = [name for count in flat.counts for name in count.selector.types]
    if len(flat.counts) > 1 and (chronicle.has_except or len(set(counted)) < len(counted)):
        return None
    return Chronicle(
        chronicle.name,
        tuple(flat.events),
        tuple(flat.constraints),
        chronicle.timed,
        compare=tuple(flat.compare),
        counts=tuple(flat.counts),
    )


class _CannotInline(Exception):
    pass


class _FlatChronicle:
    def __init__(self) -> None:
        self.events: list[Event] = []
        self.constraints: list[Constraint] = []
        self.compare: list[Comparison] = []
        self.counts: list[Count] = []

    def add(self, chronicle: Chronicle, prefix: str) -> dict[str, str]:
        """Add one match, and return the name of the event that dates each of its own events."""
        names = {
            one.name: self._add_row(one.selector, f"{prefix}/{n}") for n, one in enumerate(chronicle.events)
        }
        rows = list(names.values())
        self.constraints += [Constraint(rows[i], rows[j], bounds) for i, j, bounds in chronicle.network.edges]
        for key in _keys_of_real_rows(chronicle, chronicle.same):
            self.compare += [
                Comparison(one, key, "==", other, key) for one, other in pairwise([rows[0], *rows])
            ]
        real = {COUNTED: COUNTED} | {
            one.name: names[one.name] for one in chronicle.events if not one.selector.part
        }

        def renamed(comparisons: tuple[Comparison, ...]) -> list[Comparison]:
            kept = (one for one in comparisons if one.left in real and one.right in real)
            return [replace(one, left=real[one.left], right=real[one.right]) for one in kept]

        def anchor(end: Anchor | None) -> Anchor | None:
            return end and replace(end, event=names[end.event])

        self.compare += renamed(chronicle.compare)
        for number, count in enumerate(without_maximums(chronicle).counts):
            keys = _keys_of_real_rows(chronicle, chronicle.key_of(count))
            if count.selector.at_neighbour or (count.selector.part and count.sum):
                raise _CannotInline
            if not count.selector.part:
                compare = (
                    *renamed(count.compare),
                    *(Comparison(COUNTED, it, "==", rows[0], it) for it in keys),
                )
                self.counts.append(
                    replace(
                        count,
                        start=anchor(count.start),
                        end=anchor(count.end),
                        same=(),
                        compare=compare,
                        own=False,
                    )
                )
                continue
            for copy in range(int(count.min) - _counts_its_event(chronicle, count)):
                row = self._add_row(count.selector, f"{prefix}/{number}.{copy}")
                self.constraints += [
                    Constraint(rows[i], row, it) for i, _, it in period_edges(chronicle, count, 0)
                ]
                self.compare += [Comparison(row, key, "==", rows[0], key) for key in keys]
        return names

    def _add_row(self, selector: Selector, name: str) -> str:
        if selector.at_neighbour or len(self.events) >= MAX_EVENTS:
            raise _CannotInline
        if not (part := selector.part):
            self.events.append(Event(name, selector))
            return name
        last = self.add(part, name)[_last_event(part)]
        place = next(n for n, event in enumerate(self.events) if event.name == last)
        own = self.events[place].selector
        on_key = tuple(one for one in selector.where if one.attribute in part.same)
        self.events[place] = Event(last, replace(own, where=own.where + on_key))
        return last


def _keys_of_real_rows(chronicle: Chronicle, keys: tuple[str, ...]) -> list[str]:
    """The keys that each part's match takes from its own rows."""
    return [key for key in keys if all(key in part.same for part in chronicle.parts)]


def _last_event(part: Chronicle) -> str:
    if part.network.consistent:
        for place, event in enumerate(part.events):
            if all(part.network.bound(other, place) <= NOT_EARLIER for other in range(len(part.events))):
                return event.name
    raise _CannotInline


def _counts_its_event(chronicle: Chronicle, count: Count) -> bool:
    """Whether the chronicle has one event, and the count certainly takes it."""
    if not count.own or count.compare or count.distinct or len(chronicle.events) > 1:
        return False
    in_period = all(0 in bounds for _, _, bounds in period_edges(chronicle, count, 0))
    return in_period and count.selector == chronicle.events[0].selector and count.same is None
