"""Where a chronicle's domains, and the attribute values that it tests, lie in the kernel's arrays."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chronoc.jit import Int64s, on_threads
from chronoc.model import Chronicle, Comparison, Condition, Count, Selector
from chronoc.model.chronicle import COUNTED
from chronoc.recognition.domains import Domains, Rows, key_codes, regrouped
from chronoc.recognition.problem import Store

Key = tuple[str, ...]


def overlap(first: Selector, second: Selector) -> bool:
    """Whether two selectors might take the same row."""
    if first.excepted is not None and second.excepted is not None:
        return first.at_neighbour == second.at_neighbour
    return any(map(first.takes, second.row_types)) or any(map(second.takes, first.row_types))


class Layout:
    """The domains of a chronicle's slots: its events, then its counts.

    `event_rows`, if given, replace the events' domains. Every comparison is then kept as a test.
    """

    def __init__(self, chronicle: Chronicle, domains: Domains, event_rows: Sequence[Rows] = ()) -> None:
        self.chronicle, self.log = chronicle, domains.log
        self.keys, self.comparisons = _event_keys(chronicle, merge_equalities=not event_rows)
        self.count_groups: dict[int, Int64s] = {}
        self.values = Store()
        selectors = [event.selector for event in chronicle.events] + list(
            map(_counted_selector, chronicle.counts)
        )
        domains.index.add(name for selector in selectors for name in selector.row_types)
        plain = not event_rows and all(
            len(selector.row_types) == 1 and not selector.where for selector in selectors
        )
        count_keys = [count_key(chronicle, count) for count in chronicle.counts]

        def regroup() -> tuple[Rows, list[slice], dict[int, Int64s]]:
            by_slot = [*event_rows, *map(domains.rows, selectors[len(event_rows) :])]
            return *_concatenated(self._grouped(by_slot)), self.count_groups

        if not plain:
            self.rows, ranges, _ = regroup()
        else:
            self.rows = domains.index.rows
            ranges = [domains.index.type_range(selector.row_types[0]) for selector in selectors]
        if plain and (self.keys[0] or any(pivot_key for pivot_key, _ in count_keys)):
            pivots = [pivot_of(chronicle, count) for count in chronicle.counts]
            grouping = chronicle.same, *selectors, *self.keys, *count_keys, *pivots
            size = sum(rows.stop - rows.start for rows in ranges)
            self.rows, ranges, self.count_groups = domains.index.cached(grouping, size, regroup)
        self.begin = np.array([rows.start for rows in ranges], np.int64)
        self.end = np.array([rows.stop for rows in ranges], np.int64)

    def domain(self, slot: int) -> Rows:
        return self.rows.at(slice(self.begin[slot], self.end[slot]))

    def store(self, slot: int, values: Int64s) -> int:
        """Keep a value for each row of a slot, and return their offset."""
        return self.values.add(values, self.begin[slot])

    def _grouped(self, slots: Sequence[Rows]) -> list[Rows]:
        """Each slot's rows, grouped by its key. Slots with the same rows and key share the result."""
        chronicle, size = self.chronicle, len(self.chronicle.events)
        keys = dict(enumerate(self.keys))
        for slot, count in enumerate(chronicle.counts, size):
            is_same = set(chronicle.key_of(count)) == set(chronicle.same) and not key_equalities(
                chronicle, count
            )
            if is_same and self.keys[0] == chronicle.same:
                keys[slot] = chronicle.same
        wanted = {(id(slots[slot]), key): (slots[slot], key) for slot, key in keys.items()}
        grouped = [rows for rows, _ in wanted.values()]
        if self.keys[0]:
            codes = key_codes(self.log, list(wanted.values()))
            grouped = on_threads(lambda keyed: regrouped(*keyed), zip(grouped, codes, strict=True))
        shared = dict(zip(wanted, grouped, strict=True))
        by_slot = {slot: shared[id(slots[slot]), key] for slot, key in keys.items()}
        for slot, count in enumerate(chronicle.counts, size):
            if slot not in by_slot:
                rows = by_slot[pivot_of(chronicle, count)], slots[slot]
                keyed = list(zip(rows, count_key(chronicle, count), strict=True))
                self.count_groups[slot], own = key_codes(self.log, keyed)
                by_slot[slot] = regrouped(slots[slot], own)
        return [by_slot[slot] for slot in range(len(slots))]


def anchors_of(chronicle: Chronicle, count: Count) -> tuple[int, int]:
    """The events on which a count's period starts and ends. An unbounded side may be on any event."""
    named = [anchor.event for anchor in (count.start, count.end) if anchor] or _compared_events(count)[:1]
    return (chronicle.positions[named[0]], chronicle.positions[named[-1]]) if named else (0, 0)


def pivot_of(chronicle: Chronicle, count: Count) -> int:
    """The event whose row decides which rows a count takes: one that it compares with, or else its start."""
    compared = _compared_events(count)
    return chronicle.positions[compared[0]] if compared else anchors_of(chronicle, count)[0]


def _compared_events(count: Count) -> list[str]:
    return [name for one in count.compare for name in (one.left, one.right) if name != COUNTED]


def key_equalities(chronicle: Chronicle, count: Count) -> list[Comparison]:
    """A count's equalities between the counted row and its pivot. They become part of its key."""
    sides = {COUNTED, chronicle.events[pivot_of(chronicle, count)].name}
    return [one for one in count.compare if _is_equality_of_text(one) and {one.left, one.right} == sides]


def count_key(chronicle: Chronicle, count: Count) -> tuple[Key, Key]:
    """The attributes of a count's pivot, and those of the counted rows, that must be equal."""
    pivot = counted = tuple(chronicle.key_of(count))
    for one in key_equalities(chronicle, count):
        names = (one.left_attribute, one.right_attribute)[:: 1 if one.right == COUNTED else -1]
        pivot, counted = (*pivot, names[0]), (*counted, names[1])
    return pivot, counted


def _counted_selector(count: Count) -> Selector:
    """The rows that a count takes. A count of distinct values leaves out the rows that have no value."""
    filled = (Condition(count.distinct),) if count.distinct else ()
    return replace(count.selector, where=count.selector.where + filled)


def _concatenated(domains: Sequence[Rows]) -> tuple[Rows, list[slice]]:
    """The domains end to end, with a shared one stored once, and the range of each."""
    distinct = {id(rows): rows for rows in domains}
    ends = dict(zip(distinct, np.cumsum([rows.size for rows in distinct.values()]), strict=True))
    return Rows.joined(list(distinct.values())), [slice(ends[id(r)] - r.size, ends[id(r)]) for r in domains]


def _is_equality_of_text(comparison: Comparison) -> bool:
    return comparison.operator == "==" and not comparison.numeric


def _event_keys(chronicle: Chronicle, merge_equalities: bool) -> tuple[list[Key], list[Comparison]]:
    """The attributes that group each event's rows, and the comparisons that are left to test.

    With `merge_equalities`, equalities that tie one attribute of every event become part of the key.
    """
    keys, left = [chronicle.same] * len(chronicle.events), list(chronicle.compare)
    if not merge_equalities:
        return keys, left
    classes: list[set[tuple[str, str]]] = []
    for equality in filter(_is_equality_of_text, chronicle.compare):
        tied = {(equality.left, equality.left_attribute), (equality.right, equality.right_attribute)}
        tied = tied.union(*(known for known in classes if known & tied))
        classes = [known for known in classes if not known & tied] + [tied]
    for tied in classes:
        attribute = dict(tied)
        if len(tied) == len(attribute) == len(keys) > 1 and all(
            attribute[first.name] == attribute[second.name] or not overlap(first.selector, second.selector)
            for first in chronicle.events  # a row that two events can take must be in one group only
            for second in chronicle.events
        ):
            keys = [(*key, attribute[event.name]) for key, event in zip(keys, chronicle.events, strict=True)]
            left = [c for c in left if not _is_equality_of_text(c) or (c.left, c.left_attribute) not in tied]
    return keys, left
