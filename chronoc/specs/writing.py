"""Writing a spec as readable YAML that loads back to the same spec."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import takewhile
from typing import Any

import yaml

from chronoc.errors import SpecError
from chronoc.model import (
    Anchor,
    Chronicle,
    Condition,
    Count,
    Event,
    Example,
    Interval,
    Row,
    Selector,
    Spec,
    spell_delay,
)
from chronoc.model.composition import with_parts
from chronoc.model.delays import format_number
from chronoc.model.spec import HasSpec
from chronoc.specs.keys import CHRONICLE_KEYS, SETTING_KEYS, VERSION, Form, field_of
from chronoc.specs.nodes import scalar_text

WIDTH = 100
"""A mapping or a list that would make a line longer than this is written with a line for each entry."""

_PLAIN_IN_BRACKETS = re.compile(r"[\w/](?:[\w/.+\-<>=!()@%]|:(?=\w)| (?=[^ ]))*")
_PLAIN_ON_A_LINE = re.compile(r"[\w/<](?:[\w/.+\-<>=!()@%,;'\"\[\]]|:(?=\w)| (?=[^ ]))*")
_NUMERIC = re.compile(r"[0-9][0-9_.:+\-eE]*|0[xob].*")
_WORDS = {"yes", "no", "on", "off", "true", "false", "null", "<<"}
_WORD = re.compile(r"[^\s=@,]+")


class _BlockMapping(dict[str, Any]):
    """A mapping with a line for each entry, however short."""


class _BlockList(list[Any]):
    """A list with a line for each item, however short."""


def dump(spec: Spec | Chronicle | HasSpec) -> str:
    """Write a spec as YAML.

    Parameters
    ----------
    spec
        A spec, one chronicle, or a result that holds chronicles.

    Returns
    -------
    str
        Text that `loads` reads back as the same spec.

    Examples
    --------
    >>> from chronoc.model import Constraint, Event
    >>> events = Event.of("down", "DOWN"), Event.of("up", "UP")
    >>> flap = Chronicle("flap", events, (Constraint("down", "up"),))
    >>> print(dump(flap), end="")
    version: 1
    chronicles:
      flap:
        events: {down: DOWN, up: UP}
        constraints:
          - down -> up
    """
    whole = Spec({spec.name: spec}) if isinstance(spec, Chronicle) else getattr(spec, "spec", spec)
    if not isinstance(whole, Spec):
        raise SpecError(f"{spec!r:.80} is not a spec. Read one with chronoc.load.")
    return "".join(f"{line}\n" for line in _lines(as_mapping(whole), ""))


def as_mapping(spec: Spec) -> dict[str, Any]:
    """A spec in the shape that `load` takes."""
    settings = {key: _written(form, getattr(spec, key), timed=False) for key, form in SETTING_KEYS.items()}
    head = _non_empty(
        version=VERSION, resolution=settings.pop("resolution"), log=_non_empty(**spec.log), **settings
    )
    every = with_parts(spec.chronicles)
    chronicles = _BlockMapping({name: _chronicle(chronicle) for name, chronicle in every.items()})
    expect = _BlockList(_BlockMapping({expected.kind: list(expected.chronicles)}) for expected in spec.expect)
    return _BlockMapping(head | {"chronicles": chronicles} | _non_empty(expect=expect))


def count_text(count: Count, timed: bool) -> str:
    """A count or an absence on one line."""
    return (
        f"{'absent' if _is_absence(count) else 'count'}: {_inline(_count(count, timed, _is_absence(count)))}"
    )


def event_text(event: Event) -> str:
    return f"{event.name}: {_inline(_event(event.selector))}"


def within_text(within: Interval, timed: bool) -> str:
    return f"within: {_inline(_within(within, timed), alone=True)}"


def history_text(history: Sequence[Row], timed: bool) -> str:
    """A history on one line, as `examples` takes it."""
    written = _history(history, timed)
    return written if isinstance(written, str) else _inline(written)


def _non_empty(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value not in (None, "", [], {}, ())}


def _one_or_list(values: Sequence[str]) -> str | list[str]:
    return values[0] if len(values) == 1 else list(values)


def _delay(value: Fraction, timed: bool) -> str | Fraction:
    return spell_delay(value, timed=True) if timed else value


def _chronicle(chronicle: Chronicle) -> _BlockMapping:
    if len(chronicle.positions) != len(chronicle.events):
        raise SpecError(f'chronicle "{chronicle.name}" has two events of one name. Rename one.')
    values = {
        key: _written(form, getattr(chronicle, field_of(key)), chronicle.timed)
        for key, form in CHRONICLE_KEYS.items()
    }
    return _BlockMapping(_non_empty(**values))


def _written(form: Form, value: Any, timed: bool) -> Any:
    """The value of one of the model's fields, as a spec has it."""
    writers: dict[Form, Callable[[], Any]] = {
        "text": lambda: value,
        "flag": lambda: value or None,
        "event": lambda: value,
        "labels": lambda: dict(value),
        "summary": lambda: value,
        "name": lambda: value,
        "names": lambda: list(value),
        "name or names": lambda: _one_or_list(value),
        "weights": lambda: dict(value),
        "delay": lambda: _delay(value, timed),
        "resolution": lambda: _delay(*value),
        "events": lambda: {event.name: _event(event.selector) for event in value},
        "comparisons": lambda: [comparison.text() for comparison in value],
        "constraints": lambda: _BlockList(constraint.text(timed) for constraint in value),
        "within": lambda: _within(value, timed),
        "absences": lambda: _BlockList(_count(count, timed, absent=True) for count in _absences(value)),
        "counts": lambda: _BlockList(
            _count(count, timed, absent=False) for count in value[len(_absences(value)) :]
        ),
        "examples": lambda: _examples(value, timed),
    }
    return None if value is None else writers[form]()


def _absences(counts: Sequence[Count]) -> list[Count]:
    """The leading absences. A later one is written as a count, so that the order survives reloading."""
    return list(takewhile(_is_absence, counts))


def _examples(examples: Sequence[Example], timed: bool) -> _BlockMapping:
    def histories(matches: bool) -> _BlockList:
        return _BlockList(
            _history(example.history, timed) for example in examples if example.matches == matches
        )

    return _BlockMapping(_non_empty(match=histories(True), reject=histories(False)))


def _within(within: Interval, timed: bool) -> str | Fraction | None:
    if within.max is None:
        return None
    return f"<{spell_delay(within.max, timed)}" if within.max_open else _delay(within.max, timed)


def _event(selector: Selector) -> Any:
    fields = _selector(selector)
    return fields["type"] if list(fields) == ["type"] else fields


def _selector(selector: Selector) -> dict[str, Any]:
    where = {condition.attribute: _condition(condition) for condition in selector.where}
    if len(where) != len(selector.where):
        raise SpecError(f"{selector.type_text()} has two conditions on one attribute. Join them into one.")
    taken: dict[str, Any] = {"type": _one_or_list(selector.types)}
    if selector.chronicle is not None:
        taken = {"chronicle": selector.chronicle}
    elif selector.excepted is not None:
        taken = {"except": list(selector.excepted)}
    return taken | _non_empty(at="neighbour" if selector.at_neighbour else None, where=where)


def _condition(condition: Condition) -> Any:
    bounds = condition.range or Interval()
    ends = {
        "above" if bounds.min_open else "min": bounds.min,
        "below" if bounds.max_open else "max": bounds.max,
    }
    opposite: Any = _one_or_list(condition.excluded)
    if condition.negated is not None:
        if condition.excluded:
            raise SpecError(f'the condition on "{condition.attribute}" has "not" twice. Keep one.')
        inner = _condition(condition.negated)
        opposite = inner if isinstance(inner, dict) else {"in": inner}
    tests = _non_empty(
        **ends, **{"not": opposite}, matches=condition.matches, subnet=_one_or_list(condition.subnets)
    )
    if condition.values is None:
        return tests
    return {"in": _one_or_list(condition.values)} | tests if tests else _one_or_list(condition.values)


def _is_absence(count: Count) -> bool:
    return count.min == 0 and count.max == 0 and not count.own and count.sum is None


def _count(count: Count, timed: bool, absent: bool) -> dict[str, Any]:
    fields = _selector(count.selector)
    if count.start:
        fields["after" if count.start.open else "from"] = _anchor(count.start, timed)
    if count.end:
        fields["before" if count.end.open else "to"] = _anchor(count.end, timed)
    if not absent:
        fields |= _non_empty(min=count.min if count.min or count.max is None else None, max=count.max)
    if count.same is not None:
        fields["same"] = list(count.same)
    return fields | _non_empty(
        distinct=count.distinct,
        sum=count.sum,
        own=count.own or None,
        compare=[comparison.text() for comparison in count.compare],
    )


def _anchor(anchor: Anchor, timed: bool) -> str:
    if not anchor.offset:
        return anchor.event
    return f"{anchor.event} {'+' if anchor.offset > 0 else '-'} {spell_delay(abs(anchor.offset), timed)}"


def _history(history: Sequence[Row], timed: bool) -> str | list[dict[str, Any]]:
    words = [word for row in history for word in row.type.split(" ")]
    words += [word for row in history for cell in row.attributes for word in cell]
    if history and all(map(_WORD.fullmatch, words)):
        return " ".join(
            f"{row.type}@{spell_delay(row.date, timed).replace(' ', '')}"  # a space would end the row
            + "".join(f" {key}={value}" for key, value in row.attributes)
            for row in history
        )
    return [{"type": row.type, "time": _delay(row.date, timed), **dict(row.attributes)} for row in history]


def _lines(value: Mapping[str, Any] | Sequence[Any], indent: str) -> Iterator[str]:
    if isinstance(value, Mapping):
        entries = [(f"{indent}{_inline(key)}:", item) for key, item in value.items()]
    else:
        entries = [(f"{indent}-", item) for item in value]
    for head, item in entries:
        nested = bool(item) and isinstance(item, dict | list | tuple)
        line = (
            None
            if nested and isinstance(item, _BlockMapping | _BlockList)
            else f"{head} {_inline(item, alone=True)}"
        )
        if line and (not nested or len(line) <= WIDTH):
            yield line
        elif isinstance(value, Mapping):
            yield head
            yield from _lines(item, indent + "  ")
        else:
            first, *rest = _lines(item, indent + "  ")
            yield f"{head} {first.lstrip(' ')}"
            yield from rest


def _inline(value: Any, alone: bool = False) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_inline(key)}: {_inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, Fraction):
        return format_number(value)
    text = scalar_text(value, "spec")
    if isinstance(value, int | float) or _is_plain(text, alone):
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=2**31).rstrip("\n")


def _is_plain(text: str, alone: bool) -> bool:
    """Whether every YAML reader would read `text`, without quotes, as that same text."""
    shape = _PLAIN_ON_A_LINE if alone else _PLAIN_IN_BRACKETS
    return bool(shape.fullmatch(text)) and text.lower() not in _WORDS and not _NUMERIC.fullmatch(text)
