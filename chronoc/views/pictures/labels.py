"""How diagrams label the events and counts of a chronicle."""

from collections.abc import Collection, Iterator
from fractions import Fraction

from chronoc.model import Anchor, Chronicle, Condition, Count, Event, Selector, spell_delay
from chronoc.model.delays import format_number
from chronoc.model.episode import event_names
from chronoc.text import and_more
from chronoc.views.pictures.diagrams import Kind

MOST_NESTED = 8
"""The most events of a part that are drawn under it."""

Marks = Collection[tuple[str, int]]
"""The kind and index of each spec line to highlight, such as `("constraint", 2)`."""


def event_lines(event: Event) -> list[str]:
    """The event's name, types and conditions. A name that was derived from the type is left out."""
    types, conditions = event.selector.types, list(_conditions(event.selector))
    if len(types) == 1 and event.name in (types[0], *event_names(types)):
        return [_types(event.selector), *conditions]
    return [event.name, _types(event.selector), *conditions, *_part_lines(event.selector)]


def _part_lines(selector: Selector) -> list[str]:
    """The events within a part, with a dot for each level."""

    def lines(part: Chronicle | None, dots: str) -> Iterator[str]:
        for event in part.events if part else ():
            yield f"{dots}{event.name}: {_types(event.selector)}"
            yield from lines(event.selector.part, f"{dots}\N{MIDDLE DOT} ")

    found = list(lines(selector.part, "\N{MIDDLE DOT} "))
    left_out = len(found) - MOST_NESTED
    return found if left_out <= 1 else [*found[:MOST_NESTED], and_more(left_out).strip()]


def event_title(chronicle: Chronicle, name: str) -> str:
    return event_lines(chronicle.events[chronicle.positions[name]])[0]


def count_title(count: Count) -> str:
    """
    >>> [count_title(Count(Selector(("A",)), None, None, *ends)) for ends in [(0, 0), (3, None), (2, 5)]]
    ['no A', '≥ 3 × A', '2 to 5 × A']
    """  # noqa: RUF002
    what = _types(count.selector)
    if kind_of(count) == "absent" and not count.min:
        return f"no {what}"
    least, most = (format_number(Fraction(bound or 0)) for bound in (count.min, count.max))
    if count.max is None:
        amount = f"≥ {least}"
    elif count.min == count.max:
        amount = least
    else:
        amount = f"{least} to {most}" if count.min else f"≤ {most}"
    if count.sum:
        return f"{what}: sum of {count.sum} {amount}"
    return f"{amount} \N{MULTIPLICATION SIGN} {what}"


def count_lines(count: Count, timed: bool) -> list[str]:
    ends = (count.start, ("from", "after")), (count.end, ("to", "before"))
    period = " ".join(f"{words[end.open]} {_anchor(end, timed)}" for end, words in ends if end)
    lines = [count_title(count), period or "at any time", *_conditions(count.selector)]
    if count.distinct:
        lines.append(f"distinct {count.distinct}")
    if count.own:
        lines.append("own rows too")
    if count.same is not None:
        lines.append(f"same {', '.join(count.same) or 'sequence only'}")
    return lines + [comparison.text() for comparison in count.compare]


def _types(selector: Selector) -> str:
    return selector.type_text() + " at a neighbour" * selector.at_neighbour


def _anchor(anchor: Anchor, timed: bool) -> str:
    sign = "+" if anchor.offset > 0 else "-"
    return anchor.event + (f" {sign} {spell_delay(abs(anchor.offset), timed)}" if anchor.offset else "")


def _conditions(selector: Selector) -> Iterator[str]:
    for condition in selector.where:
        yield f"{condition.attribute} {' and '.join(_tests(condition))}"


def _tests(condition: Condition) -> Iterator[str]:
    if condition.values is not None:
        yield f"= {' or '.join(condition.values)}"
    if condition.excluded:
        yield f"≠ {', '.join(condition.excluded)}"
    if (bounds := condition.range) and bounds.min is not None:
        yield f"{'>' if bounds.min_open else '≥'} {format_number(bounds.min)}"
    if bounds and bounds.max is not None:
        yield f"{'<' if bounds.max_open else '≤'} {format_number(bounds.max)}"
    if condition.matches is not None:
        yield f"matches {condition.matches}"
    if condition.subnets:
        yield f"in {' or '.join(condition.subnets)}"
    if condition.negated is not None:
        inner = " and ".join(_tests(condition.negated))
        yield f"not ({inner})" if " and " in inner or " or " in inner else f"not {inner}"


def kind_of(count: Count) -> Kind:
    return "absent" if count.max == 0 and not count.sum else "count"
