"""A chronicle: events, bounds on the delays between them, and what else may or must happen."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from fractions import Fraction
from functools import cached_property
from itertools import combinations
from typing import Any, Literal, NamedTuple

from chronoc.drawable import Drawable
from chronoc.model.delays import format_number
from chronoc.model.interval import LATER, Interval
from chronoc.model.network import Network
from chronoc.model.summary import Placeholder, summary_pieces

Operator = Literal["==", "!=", "<", "<=", ">", ">="]

MIRRORED: dict[Operator, Operator] = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
"""The operator that says the same when the two sides are swapped."""

_NEEDS_QUOTES = re.compile(r"[<>=+*^]|\s[-/%]|[-/%]\s")
"""What would make an attribute's name read as an expression in a comparison."""

COUNTED = "it"
"""What a count's comparisons call the counted row."""

_DERIVED = "\x1f"
PART_PREFIX, NEIGHBOUR_PREFIX = f"{_DERIVED}part ", f"{_DERIVED}neighbour "
"""These begin the types of derived rows: a part's matches, and the copies of neighbours' rows."""
ALL_DERIVED = f"{_DERIVED}all"
"""A type with no rows. A log that lists it is given its derived rows from elsewhere, as in a stream."""
DURATION, NEIGHBOUR_ID = "duration", "neighbour:id"
"""The attributes that those rows gain."""

_DESCRIPTIVE = {"descriptive": True}
"""Marks a field of `Chronicle` that has no effect on its matches."""


class Source(NamedTuple):
    """Where a part of a spec was written."""

    file: str
    line: int
    text: str


@dataclass(frozen=True)
class Condition:
    """What one attribute of a row must be. An empty cell fails every condition.

    Values are compared as text, apart from a zero fraction (`3.0` is `3`). A cell that is
    not a number fails `range`. `matches` may match anywhere in the cell. `subnets` are networks, one of
    which holds the cell's address. `excluded` is `not` around values, and `negated` around any other test.
    """

    attribute: str
    values: tuple[str, ...] | None = None
    excluded: tuple[str, ...] = ()
    range: Interval | None = None
    matches: str | None = None
    subnets: tuple[str, ...] = ()
    negated: "Condition | None" = None


@dataclass(frozen=True)
class Selector:
    """The rows that have one of `types` and meet every condition.

    `types` is empty if `excepted` or `chronicle` stands in its place. With `excepted`, the rows have any type
    but those. With `chronicle`, they are the matches of the chronicle of that name. If `at_neighbour`,
    they come from the neighbours of the match's sequence. A `Spec` sets `part` to the chronicle so named.
    """

    types: tuple[str, ...]
    where: tuple[Condition, ...] = ()
    excepted: tuple[str, ...] | None = None
    chronicle: str | None = None
    at_neighbour: bool = False
    part: "Chronicle | None" = field(default=None, hash=False, repr=False)

    @cached_property
    def row_types(self) -> tuple[str, ...]:
        """The types that it names, as a log with derived rows has them."""
        names = self.types if self.chronicle is None else (PART_PREFIX + self.chronicle,)
        return tuple(NEIGHBOUR_PREFIX + name for name in names) if self.at_neighbour else names

    def takes(self, type_name: str) -> bool:
        """Whether a row of the log that has this type may be selected."""
        if self.excepted is None:
            return type_name in self.row_types
        own = type_name.removeprefix(NEIGHBOUR_PREFIX)
        is_in_place = (own != type_name) == self.at_neighbour
        return is_in_place and own not in self.excepted and not own.startswith(_DERIVED)

    def type_text(self, separator: str = " or ") -> str:
        """The types that it takes, in words.

        >>> Selector(("A", "B")).type_text(), Selector((), excepted=("PING",)).type_text()
        ('A or B', 'any type but PING')
        """
        if self.excepted is None:
            return self.chronicle or separator.join(self.types)
        return f"any type but {', '.join(self.excepted)}" if self.excepted else "any type"


@dataclass(frozen=True)
class Event:
    name: str
    selector: Selector
    source: Source | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, name: str, *types: str) -> "Event":
        return cls(name, Selector(types))


@dataclass(frozen=True)
class Constraint:
    """date(end) - date(start) lies in `interval`."""

    start: str
    end: str
    interval: Interval = LATER
    source: Source | None = field(default=None, compare=False, repr=False)

    def text(self, timed: bool) -> str:
        bounds = "" if self.interval == LATER else f" in {self.interval.text(timed)}"
        return f"{self.start} -> {self.end}{bounds}"


@dataclass(frozen=True)
class Comparison:
    """An attribute of one event against an attribute of another.

    `==` and `!=` compare text, as a `Condition` does; the others hold only between numbers.
    If there is a `factor`, the right side is `factor` times its attribute plus `offset`, and every
    operator compares numbers.
    """

    left: str
    left_attribute: str
    operator: Operator
    right: str
    right_attribute: str
    factor: Fraction | None = None
    offset: Fraction = Fraction(0)
    source: Source | None = field(default=None, compare=False, repr=False)

    @property
    def numeric(self) -> bool:
        """Whether it compares numbers, and not text."""
        return self.factor is not None or self.operator not in ("==", "!=")

    def text(self) -> str:
        right = self.with_arithmetic(_reference(self.right, self.right_attribute))
        return f"{_reference(self.left, self.left_attribute)} {self.operator} {right}"

    def with_arithmetic(self, right: str) -> str:
        """The text `right` with the factor and the offset written around it."""
        if self.factor is not None and (self.factor != 1 or not self.offset):
            right = f"{format_number(self.factor)} * {right}"
        if self.offset:
            right += f" {'+' if self.offset > 0 else '-'} {format_number(abs(self.offset))}"
        return right


def _reference(event: str, attribute: str) -> str:
    quote = '"' if _NEEDS_QUOTES.search(attribute) and '"' not in attribute else ""
    return f"{event}.{quote}{attribute}{quote}"


@dataclass(frozen=True)
class Anchor:
    """One end of a count's period: the date of `event` plus `offset`. If `open`, that date is excluded."""

    event: str
    offset: Fraction = Fraction(0)
    open: bool = False


@dataclass(frozen=True)
class Count:
    """Bounds on the number of other rows in a period. An absence has `max == 0`.

    A missing `start` or `end` leaves the period unbounded on that side. A counted row agrees with every
    event of the occurrence on `same`, which is the chronicle's own if it is `None`. With `distinct`,
    the non-empty values of that attribute are counted in place of rows. With `sum`, `min` and `max` bound
    the sum of that attribute, and only then may they be fractions. If `own`, the occurrence's own rows
    are counted too.
    """

    selector: Selector
    start: Anchor | None
    end: Anchor | None
    min: int | Fraction = 0
    max: int | Fraction | None = None
    same: tuple[str, ...] | None = None
    compare: tuple[Comparison, ...] = ()
    distinct: str | None = None
    own: bool = False
    sum: str | None = None
    source: Source | None = field(default=None, compare=False, repr=False)


class Row(NamedTuple):
    """One event of a history. An attribute that is not listed is empty."""

    type: str
    date: Fraction
    attributes: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Example:
    """A whole history that its chronicle must match, or must not. Dates are in the chronicle's unit."""

    history: tuple[Row, ...]
    matches: bool
    source: Source | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Chronicle(Drawable):
    """A timed pattern. Its delays are seconds if `timed`, and otherwise numbers in the log's own unit.

    `within` is an upper bound on the last date minus the first. `weights` are the support that a match
    gives to states. A state in `signals` that has no weight gets 1. `trigger` names the event whose
    rows should each be in a match. An `internal` chronicle is only a part of others, and is not reported.
    """

    name: str
    events: tuple[Event, ...]
    constraints: tuple[Constraint, ...] = ()
    timed: bool = False
    within: Interval | None = None
    same: tuple[str, ...] = ()
    compare: tuple[Comparison, ...] = ()
    counts: tuple[Count, ...] = ()
    cooldown: Fraction | None = None
    signals: tuple[str, ...] = field(default=(), metadata=_DESCRIPTIVE)
    weights: tuple[tuple[str, Fraction], ...] = field(default=(), metadata=_DESCRIPTIVE)
    description: str = field(default="", metadata=_DESCRIPTIVE)
    examples: tuple[Example, ...] = field(default=(), metadata=_DESCRIPTIVE)
    throttle: Fraction | None = None
    trigger: str | None = None
    internal: bool = False
    severity: str | None = field(default=None, metadata=_DESCRIPTIVE)
    labels: tuple[tuple[str, str], ...] = field(default=(), metadata=_DESCRIPTIVE)
    summary: str = field(default="", metadata=_DESCRIPTIVE)
    source: Source | None = field(default=None, compare=False, repr=False)
    within_source: Source | None = field(default=None, compare=False, repr=False)

    @cached_property
    def positions(self) -> Mapping[str, int]:
        """The index of each event, in the spec's order."""
        return {event.name: position for position, event in enumerate(self.events)}

    @cached_property
    def selectors(self) -> tuple[Selector, ...]:
        """The selectors of its events, then those of its counts."""
        return (*(event.selector for event in self.events), *(count.selector for count in self.counts))

    @cached_property
    def types(self) -> tuple[str, ...]:
        """The log's types that it and its parts name, each once. With `except` it takes others too."""
        return tuple(dict.fromkeys(name for selector in self._all_selectors for name in selector.types))

    @cached_property
    def row_types(self) -> tuple[str, ...]:
        """The types that its own events and counts name, as a log with derived rows has them."""
        return tuple(dict.fromkeys(name for selector in self.selectors for name in selector.row_types))

    @cached_property
    def parts(self) -> tuple["Chronicle", ...]:
        """The chronicles that its events and counts take as rows, each once."""
        return tuple(
            {one.chronicle: one.part for one in self.selectors if one.chronicle and one.part}.values()
        )

    @cached_property
    def all_parts(self) -> tuple["Chronicle", ...]:
        """Its parts at every level, each once, and after those that it uses."""
        return tuple({one.name: one for part in self.parts for one in (*part.all_parts, part)}.values())

    @cached_property
    def depth(self) -> int:
        """How many levels of parts it has."""
        return max((part.depth + 1 for part in self.parts), default=0)

    @cached_property
    def is_derived(self) -> bool:
        """Whether it takes derived rows: those of a part, or of a neighbour."""
        return any(selector.chronicle or selector.at_neighbour for selector in self.selectors)

    @cached_property
    def needs_topology(self) -> bool:
        return any(selector.at_neighbour for selector in self._all_selectors)

    @property
    def _all_selectors(self) -> Iterator[Selector]:
        return (selector for one in (self, *self.all_parts) for selector in one.selectors)

    @cached_property
    def has_except(self) -> bool:
        """Whether it takes rows of types that are not in `types`."""
        return any(selector.excepted is not None for selector in self._all_selectors)

    def takes(self, type_name: str) -> bool:
        """Whether one of its events or counts may take a row of this type."""
        return any(selector.takes(type_name) for selector in self.selectors)

    @cached_property
    def summary_pieces(self) -> tuple[str | Placeholder, ...]:
        return tuple(summary_pieces(self.summary, self.positions))

    @cached_property
    def attributes(self) -> tuple[str, ...]:
        """The attributes that it and its parts test, or that a summary shows, each once."""
        names = [*self.same, *(condition.attribute for one in self.selectors for condition in one.where)]
        for comparison in (*self.compare, *(c for count in self.counts for c in count.compare)):
            names += [comparison.left_attribute, comparison.right_attribute]
        for count in self.counts:
            names += [*(count.same or ()), *filter(None, (count.distinct, count.sum))]
        names += [one.attribute for one in self.summary_pieces if not isinstance(one, str) and one.event]
        names += [name for part in self.parts for name in part.attributes]
        return tuple(dict.fromkeys(names))

    @cached_property
    def network(self) -> Network:
        """The constraints and `within`, over the events' positions."""
        edges = [(self.positions[c.start], self.positions[c.end], c.interval) for c in self.constraints]
        if self.within is not None:
            pairs = list(combinations(range(len(self.events)), 2)) or [(0, 0)]
            edges += [(i, j, self.within & -self.within) for i, j in pairs]
        return Network(len(self.events), edges)

    def bounds(self, timed: bool | None = None) -> list[dict[str, Any]]:
        """The tight bounds on each pair of events, as results list them."""
        timed = self.timed if timed is None else timed
        return [
            {"from": first.name, "to": second.name, **self.network.bound(i, j).to_dict(timed)}
            for (i, first), (j, second) in combinations(enumerate(self.events), 2)
        ]

    def delays(self) -> Iterator[Fraction]:
        """Every amount of time that the chronicle states."""
        intervals = [c.interval for c in self.constraints] + ([self.within] if self.within else [])
        yield from (end for interval in intervals for end in (interval.min, interval.max) if end is not None)
        yield from (anchor.offset for c in self.counts for anchor in (c.start, c.end) if anchor)
        yield from (delay for delay in (self.cooldown, self.throttle) if delay is not None)

    def restated(self, change: Callable[[Fraction], Fraction], timed: bool) -> "Chronicle":
        """The chronicle with `change` applied to each delay. The new unit is the second if `timed`."""

        def anchor(end: Anchor | None) -> Anchor | None:
            return end and replace(end, offset=change(end.offset))

        return replace(
            self,
            timed=timed,
            constraints=tuple(
                replace(one, interval=one.interval.restated(change)) for one in self.constraints
            ),
            within=self.within and self.within.restated(change),
            counts=tuple(replace(one, start=anchor(one.start), end=anchor(one.end)) for one in self.counts),
            cooldown=self.cooldown and change(self.cooldown),
            throttle=self.throttle and change(self.throttle),
            examples=tuple(
                replace(one, history=tuple(row._replace(date=change(row.date)) for row in one.history))
                for one in self.examples
            ),
        )

    def without_descriptive_fields(self) -> "Chronicle":
        """The chronicle with only the fields that decide its matches."""
        defaults: dict[str, Any] = {it.name: it.default for it in fields(self) if it.metadata == _DESCRIPTIVE}
        return replace(self, **defaults)

    @property
    def folds(self) -> bool:
        """Whether a cooldown or a throttle lets a match leave out later ones."""
        return self.cooldown is not None or self.throttle is not None

    def key_of(self, count: Count) -> tuple[str, ...]:
        """The attributes on which the rows of `count` agree with the events."""
        return self.same if count.same is None else count.same

    def interchangeable(self, i: int, j: int, distances: Sequence[Sequence[object]]) -> bool:
        """Whether swapping the rows of events `i` and `j` turns every match into another match.

        `distances` is the chronicle's minimal network, in any unit.
        """
        first, second = self.events[i], self.events[j]
        if first.selector != second.selector or not self.referenced_events.isdisjoint(
            (first.name, second.name)
        ):
            return False
        others = (k for k in range(len(self.events)) if k not in (i, j))
        return distances[i][j] == distances[j][i] and all(
            distances[i][k] == distances[j][k] and distances[k][i] == distances[k][j] for k in others
        )

    @cached_property
    def referenced_events(self) -> frozenset[str]:
        """The names that a comparison or a count refers to."""
        comparisons = (*self.compare, *(one for count in self.counts for one in count.compare))
        anchors = (anchor for count in self.counts for anchor in (count.start, count.end) if anchor)
        compared = (name for one in comparisons for name in (one.left, one.right))
        return frozenset((*compared, *(anchor.event for anchor in anchors)))
