"""Chronicles that use others as events: resolving their names, and the order in which to recognise them."""

from collections.abc import Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from chronoc.model.chronicle import Chronicle, Selector

MOST_LEVELS = 50
"""How deeply chronicles may be nested."""
MOST_NESTED_EVENTS = 1_000
"""The most events in one match, with those of its parts at every level."""


def _sorter(chronicles: Mapping[str, Chronicle]) -> TopologicalSorter[str]:
    return TopologicalSorter(
        {
            name: [part for one in chronicle.selectors if (part := one.chronicle or "") in chronicles]
            for name, chronicle in chronicles.items()
        }
    )


def cycle_in(chronicles: Mapping[str, Chronicle]) -> list[str]:
    """Names of which each uses the next, with the first repeated at the end. Empty if there is no cycle."""
    try:
        _sorter(chronicles).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def linked(chronicles: Mapping[str, Chronicle]) -> Mapping[str, Chronicle]:
    """The chronicles, with each `chronicle: NAME` resolved to the one of that name among them.

    A name that is not among them keeps the part that it has. With a cycle, nothing is resolved.
    """
    uses_parts = any(one.chronicle for chronicle in chronicles.values() for one in chronicle.selectors)
    if not uses_parts or cycle_in(chronicles):
        return chronicles
    done = dict(chronicles)

    def resolved(selector: Selector) -> Selector:
        part = done.get(selector.chronicle or "", selector.part)
        return selector if part is selector.part else replace(selector, part=part)

    for name in _sorter(chronicles).static_order():
        chronicle = done[name]
        if any(resolved(selector) is not selector for selector in chronicle.selectors):
            done[name] = replace(
                chronicle,
                events=tuple(replace(one, selector=resolved(one.selector)) for one in chronicle.events),
                counts=tuple(replace(one, selector=resolved(one.selector)) for one in chronicle.counts),
            )
    return done


def with_parts(given: Mapping[str, Chronicle]) -> dict[str, Chronicle]:
    """The chronicles, after the parts that are not among them. Those become `internal`."""
    parts = (part for chronicle in given.values() for part in chronicle.all_parts)
    return {part.name: replace(part, internal=True) for part in parts if part.name not in given} | dict(given)


def too_large(chronicles: Mapping[str, Chronicle]) -> tuple[Chronicle, str] | None:
    """The first chronicle that is past a limit on nesting, and why. There must be no cycle."""
    levels: dict[str | None, int] = {}
    sizes: dict[str | None, int] = {}
    for name in _sorter(chronicles).static_order():
        chronicle = chronicles[name]
        levels[name] = 1 + max((levels.get(one.chronicle, 0) for one in chronicle.selectors), default=0)
        sizes[name] = sum(1 + sizes.get(event.selector.chronicle, 0) for event in chronicle.events)
        if levels[name] > MOST_LEVELS:
            return chronicle, f"is nested past the limit of {MOST_LEVELS} levels"
        if levels[name] > 1 and sizes[name] > MOST_NESTED_EVENTS:
            return chronicle, f"has more than the limit of {MOST_NESTED_EVENTS:,} events, with its parts' own"
    return None
