"""A pattern as a chronicle that is fit to read."""

from dataclasses import replace
from fractions import Fraction

from chronoc.logs.clock import Clock
from chronoc.mining.discriminating.patterns import Pattern
from chronoc.mining.naming import events_of, name_for
from chronoc.mining.steering import Steering
from chronoc.model import Chronicle, Constraint


def worded(pattern: Pattern, clock: Clock, steering: Steering) -> Chronicle:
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


def _name(pattern: Pattern, types: list[str], steering: Steering) -> str:
    parts = [steering.extend.name] if steering.extend else []
    parts += [name_for(types)] if types else []
    parts += [f"no-{name_for([step.type])}" for step in pattern.steps if step.absent]
    parts += [] if steering.extend else [f"x{count.min + 1}" for count in pattern.root.counts]
    return "-".join(parts)


def _without_idle_within(chronicle: Chronicle) -> Chronicle:
    bare = replace(chronicle, within=None, within_source=None)
    return bare if bare.bounds() == chronicle.bounds() else chronicle
