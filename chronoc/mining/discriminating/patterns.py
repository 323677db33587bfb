"""Candidates as the search holds them: trees of bounded steps, in ticks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from chronoc.logs.clock import Clock
from chronoc.mining.discriminating.scanning import BOUND_COST, FAR
from chronoc.mining.naming import unused
from chronoc.model import Anchor, Chronicle, Constraint, Count, Event, Interval, Selector


class Step(NamedTuple):
    """A row of `type`, called `name`, comes `low` to `high` ticks after the event `parent`; or none does."""

    parent: str
    name: str
    type: str
    low: int = -FAR
    high: int = FAR
    absent: bool = False
    required: bool = False

    @property
    def bound_cost(self) -> float:
        return BOUND_COST * ((self.low not in (-FAR, 0, 1)) + (self.high not in (-1, 0, FAR)))

    def interval(self, clock: Clock) -> Interval:
        """One tick from 0 is written as an open end, so that it means strict order in any log."""
        low_open, high_open = self.low == 1 < self.high, self.low < self.high == -1
        low = None if self.low == -FAR else clock.delay(self.low - low_open)
        high = None if self.high == FAR else clock.delay(self.high + high_open)
        return Interval(low, high, low_open, high_open)


@dataclass(frozen=True)
class Pattern:
    """A chronicle to start from, and steps that each hang from one of its events or from an earlier step."""

    root: Chronicle
    steps: tuple[Step, ...] = ()

    @classmethod
    def of_type(cls, type_: str, rows: int = 1, name: str = "0") -> "Pattern":
        """At least so many rows of one type."""
        others = (Count(Selector((type_,)), None, None, min=rows - 1),) * (rows > 1)
        return cls(Chronicle("", (Event.of(name, type_),), counts=others))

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
        """The types that the search chose, and not the analyst."""
        return (
            self.types if len(self.steps) == 1 and not self.root.name else [s.type for s in self.steps[-1:]]
        )

    @property
    def has_absence(self) -> bool:
        return any(step.absent for step in self.steps)

    def grown(
        self, parent: str, type_: str, low: int, high: int, absent: bool, required: bool = False
    ) -> "Pattern":
        name = unused("step", [*self.root.positions, *(step.name for step in self.steps)])
        return replace(self, steps=(*self.steps, Step(parent, name, type_, low, high, absent, required)))

    def with_step(self, new: Step) -> "Pattern":
        return replace(self, steps=tuple(new if step.name == new.name else step for step in self.steps))

    def cut(self, at: Step) -> tuple["Pattern", "Pattern"]:
        """The two trees that a step joins."""
        below = {at.name}
        for step in self.steps:
            if step.parent in below:
                below.add(step.name)
        upper = tuple(step for step in self.steps if step.name not in below)
        lower = tuple(step for step in self.steps if step.parent in below)
        return Pattern(self.root, upper), Pattern(Pattern.of_type(at.type, name=at.name).root, lower)

    def prunings(self) -> Iterator["Pattern"]:
        """The patterns with one event or absence fewer, which the search and not the analyst chose."""
        parents = [step.parent for step in self.steps]
        for step in self.steps:
            if step.name not in parents and not step.required:
                yield self.cut(step)[0]
        if not self.root.name and parents.count(self.events[0].name) == 1 and not self.steps[0].absent:
            lower = self.cut(self.steps[0])[1]
            yield replace(lower, root=replace(lower.root, within=self.root.within))

    def chronicle(self, clock: Clock) -> Chronicle:
        bounded = (step for step in self.steps if not step.absent and (step.low, step.high) != (-FAR, FAR))
        constraints = (Constraint(step.parent, step.name, step.interval(clock)) for step in bounded)
        return replace(
            self.root,
            events=tuple(self.events),
            constraints=(*self.root.constraints, *constraints),
            counts=(*_absences(self.steps, clock), *self.root.counts),
            timed=clock.timed,
        )


def _absences(steps: Iterable[Step], clock: Clock) -> Iterable[Count]:
    for step in steps:
        if step.absent:
            period = step.interval(clock)
            start = Anchor(step.parent, period.min or Fraction(0), period.min_open)
            end = Anchor(step.parent, period.max or Fraction(0), period.max_open)
            yield Count(Selector((step.type,)), start, end, max=0)
