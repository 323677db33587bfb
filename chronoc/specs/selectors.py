"""Reading `type` and `where`: which rows can be an event, or are counted."""

from collections.abc import Mapping
from functools import reduce
from operator import and_

from chronoc.errors import SpecError
from chronoc.model import Condition, Interval, Selector
from chronoc.specs import phrases
from chronoc.specs.fields import Problems, entries, filled, phrase, quoted, text, type_name
from chronoc.specs.nodes import Node

SELECTOR_KEYS = ("type", "where")
RANGE_KEYS = ("min", "max", "above", "below")
CONDITION_KEYS = (*RANGE_KEYS, "in", "not", "matches")


def read_selector(fields: Mapping[str, Node], problems: Problems) -> Selector:
    if "type" not in fields:
        raise SpecError('"type" is missing. Name an event type, or a list of them.')
    types = problems.attempt(lambda node: _values(node, problems), fields["type"])
    where = problems.attempt(lambda node: _conditions(node, problems), fields.get("where"))
    return Selector(tuple(dict.fromkeys(map(type_name, types or ()))), where or ())


def _values(node: Node, problems: Problems) -> tuple[str, ...]:
    if node.value == []:
        raise SpecError("this list is empty. Name at least one value.")
    return tuple(dict.fromkeys(problems.each(_value, node)))


def _value(node: Node) -> str:
    if not text(node):
        raise SpecError("a value is missing here. An empty cell never matches, so write one.")
    return text(node)


def _conditions(node: Node, problems: Problems) -> tuple[Condition, ...]:
    def condition(attribute: str, test: Node) -> Condition | None:
        return problems.attempt(lambda node: _condition(attribute, node, problems), filled(test))

    return tuple(filter(None, (condition(*entry) for entry in entries(node, '"where"').items())))


def _condition(attribute: str, node: Node, problems: Problems) -> Condition:
    if not isinstance(node.value, dict):
        return Condition(attribute, values=_values(node, problems))
    tests = problems.fields(node, CONDITION_KEYS, f"the condition on {quoted(attribute)}")
    ranges = [bound for key in RANGE_KEYS if (bound := _range(key, tests.get(key), problems))]
    return Condition(
        attribute,
        values=problems.attempt(lambda node: _values(node, problems), tests.get("in")),
        excluded=problems.attempt(lambda node: _values(node, problems), tests.get("not")) or (),
        range=reduce(and_, ranges) if ranges else None,
        matches=problems.attempt(_pattern, tests.get("matches")),
    )


def _range(key: str, node: Node | None, problems: Problems) -> Interval | None:
    limit = problems.attempt(lambda node: phrases.number(phrase(node)), node)
    if limit is None:
        return None
    if key in ("min", "above"):
        return Interval(min=limit, min_open=key == "above")
    return Interval(max=limit, max_open=key == "below")


def _pattern(node: Node) -> str:
    import polars as pl  # it will run the expression, so it is the judge of the syntax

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
