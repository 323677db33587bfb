"""A pattern as a chronicle that is fit to read."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from chronoc.logs.clock import Clock
from chronoc.mining.discriminating.scanning import BOUND_COST, FAR
from chronoc.mining.finishing import events_of, name_for, unused
from chronoc.mining.options import MiningOptions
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


def worded(pattern: Pattern, clock: Clock, steering: MiningOptions) -> Chronicle:
    """Its events are named after their types, and they and its constraints run from early to late."""
    given = steering.extend.events if steering.extend else ()
    order = _middles(pattern)
    chosen = sorted(pattern.events[len(given) :], key=lambda event: order[event.name])
    named = events_of([event.selector.types[0] for event in chosen], given)
    names = {old.name: new.name for old, new in zip((*given, *chosen), (*given, *named), strict=True)}
    root = pattern.root if given else replace(pattern.root, events=(named[chosen.index(pattern.events[0])],))
    steps = (
        step._replace(parent=names[step.parent], name=names.get(step.name, "")) for step in pattern.steps
    )
    chronicle = Pattern(root, tuple(steps)).chronicle(clock)
    own = len(root.constraints)
    forwards = (_forwards(c, list(names.values())) for c in chronicle.constraints[own:])
    chronicle = replace(
        chronicle,
        name=_name(pattern, [event.selector.types[0] for event in named], steering),
        events=(*given, *named),
        constraints=(*root.constraints, *forwards),
        same=tuple(dict.fromkeys((*root.same, *steering.same))),
        source=None,
    )
    return _without_idle_within(chronicle)


def signalling(chronicle: Chronicle, state: str, weights: tuple[tuple[str, Fraction], ...]) -> Chronicle:
    """Named after its state too, since classes may differ in nothing but the bounds."""
    prefix = name_for([f"class {state}" if state[0].isdigit() else state])
    return replace(chronicle, name=f"{prefix}-{chronicle.name}", signals=(state,), weights=weights)


def _middles(pattern: Pattern) -> dict[str, float]:
    """A typical date for each event."""
    dates = dict.fromkeys(pattern.root.positions, 0.0)
    for step in pattern.steps:
        dates[step.name] = dates[step.parent] + (step.low + step.high) / 2
    return dates


def _forwards(constraint: Constraint, order: list[str]) -> Constraint:
    if order.index(constraint.start) < order.index(constraint.end):
        return constraint
    return Constraint(constraint.end, constraint.start, -constraint.interval)


def _name(pattern: Pattern, types: list[str], steering: MiningOptions) -> str:
    parts = [steering.extend.name] if steering.extend else []
    parts += [name_for(types)] if types else []
    parts += [f"no-{name_for([step.type])}" for step in pattern.steps if step.absent]
    parts += [] if steering.extend else [f"x{count.min + 1}" for count in pattern.root.counts]
    return "-".join(parts)


def _without_idle_within(chronicle: Chronicle) -> Chronicle:
    bare = replace(chronicle, within=None, within_source=None)
    return bare if bare.bounds() == chronicle.bounds() else chronicle
