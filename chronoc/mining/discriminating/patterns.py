"""The tree-shaped patterns that the search grows, and their conversion to chronicles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from chronoc.logs.clock import Clock
from chronoc.mining.discriminating.scanning import BOUND_COST, UNBOUNDED
from chronoc.mining.drafts import Absence, Draft, name_for, unused
from chronoc.mining.finishing import finished
from chronoc.mining.options import MiningOptions
from chronoc.model import Chronicle, Count, Event, Interval, Selector


def at_least(rows: int, event: Event) -> Chronicle:
    """The chronicle of an event whose selector takes `rows` rows or more, at any dates."""
    return Chronicle("", (event,), counts=(Count(event.selector, None, None, min=rows - 1),) * (rows > 1))


def of_any_type(types: Sequence[str], rows: int, clock: Clock) -> Chronicle:
    """The chronicle "at least `rows` rows of these types in all"."""
    name = f"any-of-{name_for(types[:1])}-and-{len(types) - 1}-more" + f"-x{rows}" * (rows > 1)
    return replace(at_least(rows, Event("any", Selector(tuple(types)))), name=name, timed=clock.timed)


class TreeStep(NamedTuple):
    """An edge of a tree: an event `name` of this `type` comes `low` to `high` ticks after `parent`.

    If `absent`, no such event comes. If `required`, the user asked for the type, so it is never pruned.
    """

    parent: str
    name: str
    type: str
    low: int = -UNBOUNDED
    high: int = UNBOUNDED
    absent: bool = False
    required: bool = False

    @property
    def bound_cost(self) -> float:
        return BOUND_COST * ((self.low not in (-UNBOUNDED, 0, 1)) + (self.high not in (-1, 0, UNBOUNDED)))

    def interval(self, clock: Clock) -> Interval:
        """A bound of one tick is written as open at 0, so that it means strict order at any resolution."""
        low_open, high_open = self.low == 1 < self.high, self.low < self.high == -1
        low = None if self.low == -UNBOUNDED else clock.delay(self.low - low_open)
        high = None if self.high == UNBOUNDED else clock.delay(self.high + high_open)
        return Interval(low, high, low_open, high_open)


@dataclass(frozen=True)
class TreePattern:
    """A `root` chronicle, and steps that each attach to one of its events or to an earlier step.

    If `root_required`, the root is the user's: a required type, or the chronicle to extend.
    """

    root: Chronicle
    steps: tuple[TreeStep, ...] = ()
    root_required: bool = False

    @classmethod
    def of_type(cls, type_: str, rows: int = 1, name: str = "0") -> "TreePattern":
        """The pattern "at least `rows` rows of this type"."""
        return cls(at_least(rows, Event.of(name, type_)))

    @property
    def events(self) -> list[Event]:
        return [
            *self.root.events,
            *(Event.of(step.name, step.type) for step in self.steps if not step.absent),
        ]

    @property
    def types(self) -> list[str]:
        """The type of each of its events and absences."""
        own = (name for event in self.root.events for name in event.selector.types)
        return [*own, *(step.type for step in self.steps)]

    @property
    def free_types(self) -> list[str]:
        """The types that the search chose for a seed, as opposed to those that the user gave."""
        return (
            self.types
            if len(self.steps) == 1 and not self.root_required
            else [s.type for s in self.steps[-1:]]
        )

    @property
    def has_absence(self) -> bool:
        return any(step.absent for step in self.steps)

    def grown(
        self, parent: str, type_: str, low: int, high: int, absent: bool, required: bool = False
    ) -> "TreePattern":
        name = unused("step", [*self.root.positions, *(step.name for step in self.steps)])
        return replace(self, steps=(*self.steps, TreeStep(parent, name, type_, low, high, absent, required)))

    def with_step(self, new: TreeStep) -> "TreePattern":
        return replace(self, steps=tuple(new if step.name == new.name else step for step in self.steps))

    def cut(self, at: TreeStep) -> tuple["TreePattern", "TreePattern"]:
        """The two trees left by removing a step's edge: the one with the root, and the one below."""
        below = {at.name}
        for step in self.steps:
            if step.parent in below:
                below.add(step.name)
        upper = tuple(step for step in self.steps if step.name not in below)
        lower = tuple(step for step in self.steps if step.parent in below)
        return replace(self, steps=upper), TreePattern(TreePattern.of_type(at.type, name=at.name).root, lower)

    def prunings(self) -> Iterator["TreePattern"]:
        """Each pattern that is left by removing one leaf. What the user gave is never removed."""
        parents = [step.parent for step in self.steps]
        for step in self.steps:
            if step.name not in parents and not step.required:
                yield self.cut(step)[0]
        if not self.root_required and parents.count(self.events[0].name) == 1 and not self.steps[0].absent:
            lower = self.cut(self.steps[0])[1]
            yield replace(lower, root=replace(lower.root, within=self.root.within))

    def position(self, event: str) -> int:
        """The number of the event with this name, in `events` and in the `draft`."""
        return [one.name for one in self.events].index(event)

    def draft(self, clock: Clock) -> Draft:
        """The pattern in the form that the recogniser can count, with its root as the given chronicle."""
        present = [step for step in self.steps if not step.absent]
        edges = tuple(
            (self.position(step.parent), self.position(step.name), step.interval(clock))
            for step in present
            if (step.low, step.high) != (-UNBOUNDED, UNBOUNDED)
        )
        absences = tuple(
            Absence(self.position(step.parent), step.type, step.interval(clock))
            for step in self.steps
            if step.absent
        )
        types = tuple(step.type for step in present)
        return Draft(replace(self.root, timed=clock.timed), types, edges, absences)

    def finished(self, clock: Clock, options: MiningOptions) -> Chronicle:
        """The chronicle that the user sees. One of "at least 3 rows" has a name that ends in `-x3`."""
        draft = self.draft(clock)
        given = replace(draft.given, same=options.given.same)
        if options.extend:
            return finished(replace(draft, given=given), self._chronological_order(len(given.events)))
        # The root's one event is not the user's, so it is named and ordered like the others.
        [first] = given.events
        draft = replace(draft, given=replace(given, events=()), types=(*first.selector.types, *draft.types))
        chronicle = finished(draft, self._chronological_order(0))
        return replace(chronicle, name=chronicle.name + "".join(f"-x{c.min + 1}" for c in given.counts))

    def _chronological_order(self, fixed: int) -> list[int]:
        """The numbers of the events: the first `fixed` as they are, then the rest by their typical dates."""
        dates = dict.fromkeys(self.root.positions, 0.0)
        for step in self.steps:
            dates[step.name] = dates[step.parent] + (step.low + step.high) / 2
        names = [event.name for event in self.events]
        return [*range(fixed), *sorted(range(fixed, len(names)), key=lambda event: dates[names[event]])]
