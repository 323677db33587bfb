"""Parsing YAML, or the same shapes in Python, into a tree of text with line numbers.

Only PyYAML's parser is used. Its loaders would read `on` as true and `010` as 8, keep the last of two
equal keys, and follow any depth of nesting and of aliases.
"""

from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass, field
from datetime import date, timedelta
from fractions import Fraction
from numbers import Number
from os import PathLike

import yaml

from chronoc.errors import LimitError, SpecError
from chronoc.model.delays import format_number, parse_delay

MAX_BYTES = 16 * 2**20
"""The size of one file."""
MAX_DEPTH = 32
"""Lists and mappings inside one another."""
MAX_VALUES = 1_000_000
"""The keys and values of one file, with its aliases written out."""
MAX_EVENTS = 256
"""The events of one chronicle."""
MAX_PHRASE = 1_000
"""The characters of a name, a constraint or a comparison."""
MAX_DIGITS = 40
"""The digits of a number on each side of its point, once it is written out."""


_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


@dataclass(slots=True)
class Node:
    """A text, a list, a mapping, or `None` where nothing was written. `line` is 0 if it is not known."""

    value: "str | list[Node] | dict[str, Node] | None"
    line: int = 0
    key_lines: dict[str, int] = field(default_factory=dict)

    def __str__(self) -> str:
        if isinstance(self.value, list):
            return f"[{', '.join(map(str, self.value))}]"
        if isinstance(self.value, dict):
            return "{" + ", ".join(f"{key}: {node}" for key, node in self.value.items()) + "}"
        return self.value or ""


def compose(content: bytes, file: str, repeated: list[tuple[int, str]]) -> Node:
    """The tree of a YAML file. Keys that are written twice go to `repeated`, as (line, message)."""
    try:
        return _Composer(content, file, repeated).document()
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise SpecError(
            f"{file}:{line}: this is not UTF-8 text ({error.reason}). Save the spec as UTF-8."
        ) from None
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem) and error.problem_mark:  # PyYAML's own limit came first
            raise _past_limits(f"{file}:{error.problem_mark.line + 1}", MAX_DEPTH + 1) from None
        raise SpecError(_syntax_error(error, content, file)) from None
    except UnicodeError:
        raise SpecError(f"{file}: a tag or an escape is not UTF-8 text. Put it in single quotes.") from None


def _syntax_error(error: yaml.MarkedYAMLError, content: bytes, file: str) -> str:
    lines = content.decode(errors="replace").split("\n")
    marks = {min(mark.line, len(lines) - 1) for mark in (error.context_mark, error.problem_mark) if mark}
    shown = [f"  {number + 1} | {lines[number].rstrip()[:200]}" for number in sorted(marks)]
    if any("\t" in text for text in shown):
        remedy = "Indent with spaces, not tabs."
    elif any(
        "\u00a0" in text for text in lines[max(min(marks, default=0) - 1, 0) : max(marks, default=0) + 1]
    ):
        remedy = "Replace the non-breaking spaces with plain ones."
    elif any("->" in text for text in shown):
        remedy = 'Inside [ ] or { }, put a constraint in quotes: "a -> b in [0, 5]".'
    else:
        remedy = "Check the indentation and the brackets, and put text with special characters in quotes."
    found = " ".join(filter(None, [error.problem, error.context]))
    return "\n".join([f"{file}:{max(marks, default=0) + 1}: this is not YAML: {found}.", *shown, remedy])


class _Composer:
    """Builds the tree from the parser's events, and enforces the limits on its size and depth."""

    def __init__(self, content: bytes, file: str, repeated: list[tuple[int, str]]) -> None:
        self._next = _Parser(content).get_event
        self._file, self._repeated = file, repeated
        self._values = self._characters = 0
        self._anchors: dict[str, tuple[Node, int, int, int]] = {}

    def document(self) -> Node:
        self._next()
        if isinstance(self._next(), yaml.StreamEndEvent):
            return Node(None, 1)
        root = self._node(self._next(), 0)
        self._next()
        if not isinstance(after := self._next(), yaml.StreamEndEvent):
            raise SpecError(
                f"{self._file}:{after.start_mark.line + 1}: a second document starts here."
                " Keep one spec in each file."
            )
        return root

    def _node(self, event: yaml.NodeEvent, depth: int) -> Node:
        line = event.start_mark.line + 1 if event.start_mark else 0
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor or "", line, depth)
        values, characters = self._values, self._characters
        if isinstance(event, yaml.ScalarEvent):
            self._count_towards_limits(1, len(event.value), depth, line)
            node = Node(event.value if event.value or event.style else None, line)
        else:
            self._count_towards_limits(1, 0, depth, line)
            read = self._mapping if isinstance(event, yaml.MappingStartEvent) else self._list
            node = read(line, depth + 1)
        if event.anchor:
            size = self._values - values, self._characters - characters
            self._anchors[event.anchor] = node, *size, _height(node)
        return node

    def _alias(self, name: str, line: int, depth: int) -> Node:
        if name not in self._anchors:
            raise SpecError(
                f"{self._file}:{line}: the alias *{name} has no finished anchor &{name} before it."
                " Add the anchor, or put the text in quotes."
            )
        node, values, characters, height = self._anchors[name]
        self._count_towards_limits(values, characters, depth + height, line)
        return node

    def _count_towards_limits(self, values: int, characters: int, depth: int, line: int) -> None:
        self._values += values
        self._characters += characters
        if depth > MAX_DEPTH or self._values > MAX_VALUES or self._characters > MAX_BYTES:
            raise _past_limits(f"{self._file}:{line}", depth)

    def _list(self, line: int, depth: int) -> Node:
        items = []
        while not isinstance(event := self._next(), yaml.SequenceEndEvent):
            items.append(self._node(event, depth))
        return Node(items, line)

    def _mapping(self, line: int, depth: int) -> Node:
        entries: dict[str, Node] = {}
        lines: dict[str, int] = {}
        bases: list[Node] = []
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            key, value = self._node(event, depth), self._node(self._next(), depth)
            if not isinstance(key.value, str):
                raise SpecError(
                    f"{self._file}:{key.line}: a key must be text. Write a name before the colon."
                )
            if key.value == "<<" and not getattr(event, "style", True):
                bases += value.value if isinstance(value.value, list) else [value]
            elif key.value in entries:
                message = (
                    f'duplicate key "{key.value}", first on line {lines[key.value]}. Rename or remove one.'
                )
                self._repeated.append((key.line, message))
            else:
                entries[key.value], lines[key.value] = value, key.line
        return self._merged(entries, line, lines, bases) if bases else Node(entries, line, lines)

    def _merged(self, entries: dict[str, Node], line: int, lines: dict[str, int], bases: list[Node]) -> Node:
        """Apply YAML's merge key: the mapping's own keys win, and then the earlier bases."""
        merged: dict[str, Node] = {}
        for base in bases:
            if not isinstance(base.value, dict):
                raise SpecError(f"{self._file}:{base.line}: << takes an alias of a mapping.")
            for key, value in base.value.items():
                merged.setdefault(key, value)
                lines.setdefault(key, base.key_lines[key])
        return Node(merged | entries, line, lines)


def _height(node: Node) -> int:
    children = node.value.values() if isinstance(node.value, dict) else node.value
    return 0 if isinstance(children, str) or not children else 1 + max(map(_height, children))


def _past_limits(place: str, depth: int) -> LimitError:
    if depth > MAX_DEPTH:
        return LimitError(f"{place}: the nesting is past the limit of {MAX_DEPTH} levels. Flatten it.")
    return LimitError(
        f"{place}: with its aliases written out, the spec is past the limit of {MAX_VALUES:,} values"
        f" or {MAX_BYTES // 2**20} MB. Split it into several files, or use fewer aliases."
    )


def from_python(content: object, file: str) -> Node:
    """The tree of mappings, lists, texts, numbers, dates and time deltas."""
    values = 0

    def node(value: object, depth: int) -> Node:
        nonlocal values
        values += 1
        if depth > MAX_DEPTH or values > MAX_VALUES:
            raise _past_limits(file, depth)
        if isinstance(value, str) or value is None:
            return Node(value if value is None else str(value))
        if isinstance(value, Mapping):
            return Node({scalar_text(key, file): node(item, depth + 1) for key, item in value.items()})
        if isinstance(value, Collection) and not isinstance(value, bytes):
            items = sorted(value, key=str) if isinstance(value, Set) else value
            return Node([node(item, depth + 1) for item in items])
        return Node(scalar_text(value, file))

    return node(content, 0)


def scalar_text(value: object, file: str) -> str:
    if isinstance(value, bool) or getattr(value, "dtype", None) == "bool":  # np.bool_ is not a bool
        return str(value).lower()
    if isinstance(value, Fraction):
        return format_number(value)
    if isinstance(value, timedelta):
        return str(parse_delay(value))
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, str | Number | PathLike):
        return str(value)
    raise SpecError(f"{file}: a spec holds text, numbers, lists and mappings, not {value!r:.80}.")
