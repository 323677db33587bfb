"""Reading one chronicle from its tree: events, bounds, counts and examples."""

from collections.abc import Callable, Collection, Mapping
from fractions import Fraction
from functools import partial
from typing import Any

from chronoc.errors import LimitError, SpecError
from chronoc.model import (
    Anchor,
    Chronicle,
    Comparison,
    Constraint,
    Count,
    Event,
    Example,
    Row,
)
from chronoc.model.chronicle import COUNTED
from chronoc.model.summary import summary_pieces
from chronoc.specs import phrases
from chronoc.specs.comparisons import comparison as read_comparison
from chronoc.specs.fields import Problems, entries, filled, flag, phrase, text, type_name
from chronoc.specs.keys import (
    ABSENT_KEYS,
    CHRONICLE_KEYS,
    COUNT_KEYS,
    EXAMPLE_KEYS,
    SELECTOR_KEYS,
    Form,
    field_of,
)
from chronoc.specs.nodes import MAX_EVENTS, Node
from chronoc.specs.selectors import read_selector
from chronoc.text import quoted


def read_chronicle(name: str, line: int, node: Node, unit: Fraction | None, problems: Problems) -> Chronicle:
    """Read a chronicle. If the spec gives `unit`, the seconds in a bare 1, numbers and durations may mix."""
    reader = _ChronicleReader(problems)
    chronicle = reader.read(name, line, node)
    if reader.bare is None or reader.duration is None:
        return chronicle
    if unit is None:
        raise SpecError(
            f"the bare number {quoted(reader.bare)} cannot be compared with the duration"
            f" {quoted(reader.duration)}. Give each delay a unit, or say what 1 means: log: {{unit: s}}."
        )
    return _ChronicleReader(problems, unit).read(name, line, node)


def read_weights(node: Node) -> tuple[tuple[str, Fraction], ...]:
    """A mapping from states to numbers."""
    numbers = entries(node, "a number for each state").items()
    return tuple((state, phrases.number(phrase(filled(number)))) for state, number in numbers)


def _labels(node: Node) -> tuple[tuple[str, str], ...]:
    labels = entries(node, '"labels"').items()
    return tuple((phrase(Node(name)), phrase(filled(value))) for name, value in labels)


def _bound_of_sum(text: str) -> Fraction:
    bound = phrases.number(text)
    if bound < 0:
        raise SpecError(f"{quoted(text)} cannot bound a sum, which is never negative. Write 0 or more.")
    return bound


class _ChronicleReader:
    """Reads a chronicle's keys, and remembers the first `bare` number and the first `duration` in them."""

    def __init__(self, problems: Problems, unit: Fraction | None = None) -> None:
        self._problems, self._unit = problems, unit
        self._names: Collection[str] = ()
        self.bare: str | None = None
        self.duration: str | None = None

    def read(self, name: str, line: int, node: Node) -> Chronicle:
        fields = self._problems.fields(node, CHRONICLE_KEYS, "a chronicle")
        if "events" not in fields:
            raise SpecError('"events" is missing. Add one such as events: {down: LINK_DOWN, up: LINK_UP}.')
        values: dict[str, Any] = {"events": self._events(fields["events"])}
        for key, form in CHRONICLE_KEYS.items():
            if key in values or key not in fields:
                continue
            if (value := self._problems.attempt(self._reader(key, form), fields[key])) is not None:
                field = field_of(key)
                values[field] = values[field] + value if field in values else value
        if "within" in values:
            values["within_source"] = self._problems.source(
                fields["within"].line, f"within: {fields['within']}"
            )
        timed = self.duration is not None or self._unit is not None
        return Chronicle(name, timed=timed, source=self._problems.source(line, name), **values)

    def _reader(self, key: str, form: Form) -> Callable[[Node], Any]:
        each = self._problems.each
        readers: dict[Form, Callable[[Node], Any]] = {
            "text": text,
            "flag": partial(flag, key),
            "event": lambda node: phrases.event_name(phrase(node), self._names),
            "labels": _labels,
            "summary": self._summary,
            "name": phrase,
            "names": self._names_in,
            "name or names": self._names_in,
            "weights": read_weights,
            "delay": partial(self._length, key),
            "comparisons": partial(each, lambda node: self._comparison(node, self._names)),
            "constraints": partial(each, self._constraint),
            "within": lambda node: phrases.within(phrase(node), self._delay),
            "absences": partial(each, self._absence),
            "counts": partial(each, self._count),
            "examples": self._examples,
        }
        return readers[form]

    def _delay(self, written: str) -> Fraction:
        value, timed = phrases.delay_of(written)
        if timed:
            self.duration = self.duration or written.strip()
        elif value:
            self.bare = self.bare or written.strip()
        return value if timed or self._unit is None else value * self._unit

    def _summary(self, node: Node) -> str:
        for piece in summary_pieces(text(node) and phrase(node), self._names):
            if not isinstance(piece, str) and piece.event is not None:
                phrases.event_name(piece.event, self._names)
        return text(node)

    def _names_in(self, node: Node | None) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._problems.each(phrase, node)))

    def _events(self, node: Node) -> tuple[Event, ...]:
        if not isinstance(node.value, dict) or not node.value:
            raise SpecError(
                f'"events" must give each event a name and a type, not {quoted(node)}.'
                " Write events: {down: LINK_DOWN, up: LINK_UP}."
            )
        if len(node.value) > MAX_EVENTS:
            raise LimitError(f"{len(node.value):,} events are past the limit of {MAX_EVENTS}. Use a count.")
        self._names = node.value.keys()
        events = (
            self._problems.attempt(partial(self._event, name, node.key_lines.get(name, 0)), filled(body))
            for name, body in node.value.items()
        )
        return tuple(filter(None, events))

    def _event(self, name: str, line: int, node: Node) -> Event:
        if phrase(Node(name)) != name.strip() or "->" in name:
            raise SpecError(f'{quoted(name)} cannot name an event. Leave out "->" and spaces at its ends.')
        is_long = isinstance(node.value, dict)
        fields = self._problems.fields(node, SELECTOR_KEYS, "an event") if is_long else {"type": node}
        return Event(
            name, read_selector(fields, self._problems), self._problems.source(line, f"{name}: {node}")
        )

    def _constraint(self, node: Node) -> Constraint:
        return phrases.constraint(self._problems.source(node.line, phrase(node)), self._names, self._delay)

    def _comparison(self, node: Node, names: Collection[str]) -> Comparison:
        return read_comparison(self._problems.source(node.line, phrase(node)), names)

    def _length(self, key: str, node: Node) -> Fraction:
        length = self._delay(phrase(node))
        if length < 0:
            raise SpecError(f"the {key} {quoted(node)} is negative. Write a delay of 0 or more.")
        return length

    def _absence(self, node: Node) -> Count:
        return self._counted(self._problems.fields(node, ABSENT_KEYS, "an absence"), "absent", node, 0, 0)

    def _count(self, node: Node) -> Count:
        fields = self._problems.fields(node, COUNT_KEYS, "a count")
        if "min" not in fields and "max" not in fields:
            self._problems.add(node.line, 'a count needs "min", "max" or both.')
        if "sum" in fields and "distinct" in fields:
            self._problems.add(node.line, 'a count has "sum" or "distinct", not both. Make it two counts.')
        bound = _bound_of_sum if "sum" in fields else phrases.whole_number
        least, most = (
            self._problems.attempt(lambda node: bound(phrase(node)), fields.get(key))
            for key in ("min", "max")
        )
        return self._counted(fields, "count", node, least or 0, most)

    def _counted(
        self,
        fields: Mapping[str, Node],
        key: str,
        node: Node,
        least: int | Fraction,
        most: int | Fraction | None,
    ) -> Count:
        return Count(
            start=self._anchor(fields, "from", "after"),
            end=self._anchor(fields, "to", "before"),
            min=least,
            max=most,
            same=self._names_in(fields["same"]) if "same" in fields else None,
            compare=self._problems.each(self._counted_comparison, fields.get("compare")),
            distinct=self._problems.attempt(phrase, fields.get("distinct")),
            own=bool(self._problems.attempt(partial(flag, "own"), fields.get("own"))),
            sum=self._problems.attempt(phrase, fields.get("sum")),
            selector=read_selector(fields, self._problems),
            source=self._problems.source(node.line, f"{key}: {node}"),
        )

    def _anchor(self, fields: Mapping[str, Node], closed: str, open: str) -> Anchor | None:
        if closed in fields and open in fields:
            self._problems.add(fields[open].line, f'"{closed}" and "{open}" set the same end. Keep one.')
        return self._problems.attempt(
            lambda node: phrases.anchor(phrase(node), open in fields, self._names, self._delay),
            fields.get(open) or fields.get(closed),
        )

    def _counted_comparison(self, node: Node) -> Comparison:
        if COUNTED in self._names:
            raise SpecError(f'"{COUNTED}" is the counted row here, and also an event. Rename the event.')
        comparison = self._comparison(node, [*self._names, COUNTED])
        if COUNTED not in (comparison.left, comparison.right):
            raise SpecError(
                f'{quoted(node)} says nothing of the counted row. Call that row "{COUNTED}",'
                " or move the comparison to the chronicle's own compare."
            )
        return comparison

    def _examples(self, node: Node) -> tuple[Example, ...]:
        fields = self._problems.fields(node, EXAMPLE_KEYS, '"examples"')
        return tuple(
            example
            for key in EXAMPLE_KEYS
            for example in self._problems.each(partial(self._example, key == "match"), fields.get(key))
        )

    def _example(self, matches: bool, node: Node) -> Example:
        rows = (row for part in self._problems.each(self._rows, node) for row in part)
        return Example(tuple(rows), matches, self._problems.source(node.line, str(node).strip()))

    def _rows(self, node: Node) -> tuple[Row, ...]:
        if isinstance(node.value, str):
            return tuple(phrases.history(node.value, self._delay))
        cells = {key: text(filled(cell)) for key, cell in entries(node, "a row of a history").items()}
        if not cells.get("type") or not cells.get("time"):
            raise SpecError(f'the row {quoted(node)} needs "type" and "time".')
        return (Row(type_name(cells.pop("type")), self._delay(cells.pop("time")), tuple(cells.items())),)
