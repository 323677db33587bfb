"""Reading which rows an event or a count takes: their types, and the conditions on their attributes."""

from collections.abc import Mapping
from functools import reduce
from ipaddress import ip_network
from operator import and_

from chronoc.errors import SpecError
from chronoc.model import (
    Condition,
    Interval,
    Selector,
)
from chronoc.specs import phrases
from chronoc.specs.fields import Problems, entries, filled, phrase, text, type_name
from chronoc.specs.keys import (
    CONDITION_KEYS,
    RANGE_KEYS,
    TYPE_KEYS,
)
from chronoc.specs.nodes import Node
from chronoc.text import quoted


def read_selector(fields: Mapping[str, Node], problems: Problems) -> Selector:
    given = [key for key in TYPE_KEYS if key in fields]
    if not given:
        raise SpecError('"type" is missing. Name an event type, or a list of them.')
    if len(given) > 1:
        raise SpecError(f'"{given[1]}" stands in place of "{given[0]}". Keep one.')
    types = problems.attempt(lambda node: _values(node, problems), fields.get("type"))
    return Selector(
        _type_names(types or ()),
        problems.attempt(lambda node: read_conditions(node, problems), fields.get("where")) or (),
        excepted=_type_names(problems.each(_value, fields["except"])) if "except" in fields else None,
        chronicle=problems.attempt(phrase, fields.get("chronicle")),
        at_neighbour=bool(problems.attempt(_at_neighbour, fields.get("at"))),
    )


def _type_names(written: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(type_name, written)))


def _at_neighbour(node: Node) -> bool:
    if text(node) != "neighbour":
        raise SpecError(f'"at" cannot be {quoted(node)}. Write at: neighbour, or leave it out.')
    return True


def _values(node: Node, problems: Problems) -> tuple[str, ...]:
    if node.value == []:
        raise SpecError("this list is empty. Name at least one value.")
    return tuple(dict.fromkeys(problems.each(_value, node)))


def _value(node: Node) -> str:
    if not text(node):
        raise SpecError("a value is missing here. An empty cell never matches, so write one.")
    return text(node)


def read_conditions(node: Node, problems: Problems) -> tuple[Condition, ...]:
    def condition(attribute: str, test: Node) -> Condition | None:
        return problems.attempt(lambda node: _condition(attribute, node, problems), filled(test))

    return tuple(filter(None, (condition(*entry) for entry in entries(node, '"where"').items())))


def _condition(attribute: str, node: Node, problems: Problems) -> Condition:
    if not isinstance(node.value, dict):
        return Condition(attribute, values=_values(node, problems))
    tests = problems.fields(node, CONDITION_KEYS, f"the condition on {quoted(attribute)}")
    ranges = [bound for key in RANGE_KEYS if (bound := _range(key, tests.get(key), problems))]
    opposite = tests.get("not")
    is_test = opposite is not None and isinstance(opposite.value, dict)
    excluded, negated = (None, opposite) if is_test else (opposite, None)
    return Condition(
        attribute,
        values=problems.attempt(lambda node: _values(node, problems), tests.get("in")),
        excluded=problems.attempt(lambda node: _values(node, problems), excluded) or (),
        range=reduce(and_, ranges) if ranges else None,
        matches=problems.attempt(_pattern, tests.get("matches")),
        subnets=problems.attempt(lambda node: _subnets(node, problems), tests.get("subnet")) or (),
        negated=problems.attempt(lambda node: _negated(attribute, node, problems), negated),
    )


def _negated(attribute: str, node: Node, problems: Problems) -> Condition:
    if not node.value:
        raise SpecError('"not" holds no test. Write one, as in {not: {min: 3}}.')
    return _condition(attribute, node, problems)


def _subnets(node: Node, problems: Problems) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(_subnet, _values(node, problems))))


def _subnet(written: str) -> str:
    try:
        network = ip_network(written.strip(), strict=False)
    except ValueError:
        raise SpecError(
            f"{quoted(written)} is not a network. Write one such as 192.0.2.0/25 or 2001:db8::/32."
        ) from None
    try:
        return str(ip_network(written.strip()))
    except ValueError:
        raise SpecError(
            f"{quoted(written)} has bits set past its prefix. Write {network} for the whole network,"
            " or the address alone for one host."
        ) from None


def _range(key: str, node: Node | None, problems: Problems) -> Interval | None:
    limit = problems.attempt(lambda node: phrases.number(phrase(node)), node)
    if limit is None:
        return None
    if key in ("min", "above"):
        return Interval(min=limit, min_open=key == "above")
    return Interval(max=limit, max_open=key == "below")


def _pattern(node: Node) -> str:
    import polars as pl  # Polars will run the expression, so let it check the syntax

    pattern = _value(node)
    try:
        pl.Series([""]).str.contains(pattern)
    except (pl.exceptions.PolarsError, UnicodeError) as error:
        reasons = [
            line.removeprefix("error: ") for line in str(error).splitlines() if line.startswith("error")
        ]
        raise SpecError(
            f"{quoted(pattern)} is not a regular expression: {reasons[0] if reasons else 'it is too large'}."
            " Use the syntax of Rust's regex crate, in single quotes."
        ) from None
    return pattern
