"""JSON Lines and JSON documents.

Nested fields are named with dots, and every value, even an array, is kept as the text that was written. A
field of the objects in an array is itself an array.
Polars reads JSON Lines, with a schema made from one line of each shape. It cannot say which line is broken,
nor read a field whose type changes, so the standard library reads such lines. That also reads documents: an
array of events, events under a key, or objects that span several lines.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from chronoc.errors import LogError
from chronoc.logs.columns import displaces_a_column, is_header, time_column
from chronoc.logs.content import MAX_LINE, Content
from chronoc.logs.formats.dialect import Dialect
from chronoc.logs.formats.frames import leaves, no_events
from chronoc.logs.settings import Settings
from chronoc.logs.table import RawTable, RecordColumns, check_width, computed
from chronoc.text import quoted


class _Number(str):
    """The digits of a number, as written."""


_DECODER = json.JSONDecoder(parse_float=_Number, parse_int=_Number, parse_constant=lambda _: None)
_MAX_DEPTH = 50
"""Deeper lines go to the standard library, which refuses deep nesting where Polars might crash."""
_VALUE = r'":\s*(?:"(?:[^"\\]|\\.)*"|-?[0-9][-+.0-9eE]*|true|false)'
_INEXACT = r"-?[0-9]+(?:[.eE][-+.0-9eE]+|[0-9]{18})|-0"
"""The numbers that Polars would round or respell."""
_EXACT_VALUE = (
    r'":\s*(?:"(?:[^"\\]|\\.)*"|true|false|0|-?[1-9][0-9]{0,17}'
    r"|-?(?:0|[1-9][0-9]{0,9})\.[0-9]{0,3}[1-9]|-?(?:0|[1-9][0-9]{0,5})\.[0-9]{0,2}[1-9][0-9]{0,4}[1-9])"
)
"""A `_VALUE` that Polars surely gives back as written. A decimal has at most 14 digits and no final zero."""
_MANY_LINES, _FIRST_LINES, _LONGEST_SHAPES = 2000, 200, 4000
_OBJECT_LINE = re.compile(r'^\{\s*"[^"]', re.MULTILINE)


def has_object_lines(head: Content, settings: Settings) -> bool:
    """Whether an early line is an object. It may follow a banner, or half a line."""
    return _OBJECT_LINE.search(head.head[:10_000]) is not None


def read_records(content: Content, dialect: Dialect, settings: Settings) -> RawTable:
    lines = content.lines()
    regular = _regular_lines(lines["text"], content.name)
    frame, faults = _any_lines(lines["text"], content.name) if regular is None else (regular, {})
    if not frame.width:
        frame = no_events(settings).clear(lines.height)
    return RawTable(
        content.name, frame, frame.columns, lines["line"].to_numpy(), faults=faults, has_json=True
    )


def _regular_lines(text: pl.Series, source: str) -> pl.DataFrame | None:
    """The rows, if every line is an object that Polars reads exactly."""
    unusual = _unusual_lines(text)
    studied = text.gather(unusual)
    shapes = _shapes(studied)
    examples = shapes.arg_unique()
    # Polars would respell an inexact number that cannot be quoted below, or an escape in an array.
    if shapes.gather(examples).str.contains(rf"(?:[\[,]|\s:)\s*(?:{_INEXACT})|\\").any():
        return None
    structure: dict[str, Any] = {}
    try:
        for line in studied.gather(examples):
            _add_structure(structure, _DECODER.decode(line), _MAX_DEPTH)
    except (ValueError, RecursionError):
        return None
    schema = _schema(structure)
    cells = leaves(schema)
    check_width(source, len(cells))
    if not cells or list(cells) != [name for name, _ in _flattened(structure)]:  # Two fields have one name.
        return None
    try:
        data = _with_quoted_numbers(text, unusual).str.join("\n").cast(pl.Binary).item()
        frame = pl.read_ndjson(data, schema=schema).select(**cells)
    except pl.exceptions.PolarsError:
        return None
    return frame if frame.height == len(text) else None


def _shapes(text: pl.Series) -> pl.Series:
    """Each line without the values of its fields."""
    return computed(text, pl.first().str.replace_all(_VALUE, '":_'))


def _unusual_lines(text: pl.Series) -> pl.Series:
    """The positions of the first lines, and of those that have another shape or an inexact number.

    To match a line against known shapes is much faster than to work out its own.
    """
    positions = pl.int_range(len(text), dtype=pl.UInt32, eager=True)
    if len(text) < _MANY_LINES:
        return positions
    shapes = _shapes(text.head(_FIRST_LINES)).unique(maintain_order=True)
    shapes = shapes.filter(shapes.str.len_bytes().cum_sum() <= _LONGEST_SHAPES).str.escape_regex()
    known = "|".join(shapes).replace('":_', _EXACT_VALUE)
    is_usual = computed(text, pl.first().str.contains(f"^(?:{known})$"))
    return positions.filter(~is_usual | (positions < _FIRST_LINES))


def _with_quoted_numbers(text: pl.Series, rows: pl.Series) -> pl.Series:
    """The lines with the inexact numbers in `rows` as strings, which Polars leaves as they are."""
    quoted = pl.first().str.replace_all(rf'([^\\]":\s*)({_INEXACT})(\s*[,}}])', '$1"$2"$3')
    return text.clone().scatter(rows, computed(text.gather(rows), quoted))


def _add_structure(structure: dict[str, Any], fields: Any, depth: int) -> None:
    """Record each field as `str`, None or its nested fields. Raise `ValueError` if Polars cannot read it."""
    if not isinstance(fields, dict) or not depth:
        raise ValueError
    for key, value in fields.items():
        known = structure.setdefault(key, None)
        if isinstance(value, dict) and not isinstance(known, type):
            structure[key] = known or {}
            _add_structure(structure[key], value, depth - 1)
        elif value is not None:
            items = value if isinstance(value, list) else [value]
            if isinstance(known, dict) or any(isinstance(item, dict | list) for item in items):
                raise ValueError
            structure[key] = str


def _schema(structure: dict[str, Any]) -> dict[str, Any]:
    schema: dict[str, Any] = {}
    for key, kind in structure.items():
        if not isinstance(kind, dict):
            schema[key] = pl.String
        elif fields := _schema(kind):
            schema[key] = pl.Struct(fields)
    return schema


def _any_lines(text: pl.Series, source: str) -> tuple[pl.DataFrame, dict[int, str]]:
    """The rows as the standard library reads them, and the reason for each line that it cannot read."""
    records, faults = RecordColumns(source), {}
    for row, line in enumerate(text):
        try:
            _add_event(records, _DECODER.decode(line))
        except (ValueError, RecursionError):
            records.add({})
            faults[row] = f"{quoted(line)} is not one whole JSON object."
    return records.frame(), faults


def _add_event(records: RecordColumns, event: Any) -> None:
    if not isinstance(event, dict):
        raise ValueError(f"{quoted(event)} is not an object")
    cells = dict(_flattened(event))
    for name, items in [(name, cell) for name, cell in cells.items() if isinstance(cell, list)]:
        for field, values in _fields_of_items(items).items():
            cells.setdefault(f"{name}.{field}", values)
    records.add({name: _as_text(value) for name, value in cells.items()})


def _fields_of_items(items: list[Any]) -> dict[str, list[Any]]:
    """The values of each field of the objects in a list, at any depth.

    >>> _fields_of_items([{"id": 1, "port": {"name": "a"}}, {"id": 2}, "other"])
    {'id': [1, 2], 'port.name': ['a']}
    """
    found: dict[str, list[Any]] = {}

    def visit(value: Any, path: tuple[str, ...]) -> None:
        if isinstance(value, list):
            for item in value:
                visit(item, path)
        elif isinstance(value, dict):
            for key, inner in value.items():
                if inner is not None and not isinstance(inner, dict):
                    found.setdefault(".".join((*path, key)), []).append(inner)
                visit(inner, (*path, key))

    visit(items, ())
    return found


def _flattened(fields: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value that is not an object, under its dotted name."""
    for key, value in fields.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _as_text(value: Any) -> str | None:
    text = value if value is None or isinstance(value, str) else _as_json(value)
    # Half of a surrogate pair, as a cut-off message leaves it, is kept as its escape.
    return text if text is None or text.isascii() else text.encode(errors="backslashreplace").decode()


def _as_json(value: Any) -> str:
    """As `json.dumps`, which cannot write a number's own digits."""
    if isinstance(value, list):
        return f"[{', '.join(map(_as_json, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_json(key)}: {_as_json(item)}" for key, item in value.items()) + "}"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)


_NEXT_LINE = re.compile(r'\s*["}\[\]]|[ \t]+\{')
"""How the second line of a document can begin. No line of JSON Lines begins so."""
_NOT_SPACE = re.compile(r"\S")


def is_document(head: Content, settings: Settings) -> bool:
    return re.match(r'\s*(\[\s*)?\{\s*"', head.head) is not None


def settle(head: Content, settings: Settings, complete: bool) -> Dialect | None:
    """Tell JSON Lines from a document, by the first line."""
    first, _, rest = head.head.lstrip().partition("\n")
    try:
        value = _DECODER.decode(first)
        whole = isinstance(value, list) or (isinstance(value, dict) and _record_lists(value, settings))
    except (ValueError, RecursionError):
        if re.fullmatch(r"\{[^}]*[\[:]|\{", first.strip()) and not rest.strip() and not complete:
            return None
        continues = _NEXT_LINE.match(rest) or (first.rstrip().endswith(("[", "},")) and rest.strip())
        is_object = first.startswith("{") and (continues or len(first.encode()) > MAX_LINE)
        whole = bool(is_object or re.match(r"\[\s*(\{|$)", first))
    return Dialect("json" if whole else "json_lines")


def read_document(content: Content, settings: Settings) -> RawTable:
    records = RecordColumns(content.name)
    try:
        for value in _values(content.text(settings.given.get("encoding") or "utf-8").lstrip("\ufeff")):
            for event in _events(value, content.name, settings):
                _add_event(records, event)
    except LogError:
        raise
    except (ValueError, RecursionError) as error:
        line = getattr(error, "lineno", 1)
        raise LogError(f"{content.name}:{line}: this is not a JSON array of objects: {error}.") from None
    frame = records.frame()
    frame = frame if frame.width else no_events(settings)
    return RawTable(content.name, frame, frame.columns, 0, "event", has_json=True)


def _values(text: str) -> Iterator[Any]:
    end = 0
    while start := _NOT_SPACE.search(text, end):
        value, end = _DECODER.raw_decode(text, start.start())
        yield value


def _events(value: Any, source: str, settings: Settings) -> list[Any]:
    if isinstance(value, list):
        return value
    lists = _record_lists(value, settings) if isinstance(value, dict) else {}
    if not lists:
        return [value]
    if len(lists) > 1:
        raise LogError(
            f"{source} has several arrays that may be its events: {', '.join(lists)}."
            " Save one of them alone, or name its fields with --time and --event."
        )
    [events] = lists.values()
    own = [name for event in events[:1] if isinstance(event, dict) for name, _ in _flattened(event)]
    # A field next to the array, such as the device, applies to all of its events.
    shared = {
        name: cell
        for name, cell in _flattened(value)
        if not isinstance(cell, list) and not displaces_a_column(name, own, settings)
    }
    return [{**shared, **event} if isinstance(event, dict) else event for event in events]


def _record_lists(fields: dict[str, Any], settings: Settings) -> dict[str, list[Any]]:
    """The arrays of events in an object, by their keys, unless the object is an event itself."""
    own = dict(_flattened(fields))
    names = [name for name, cell in own.items() if not isinstance(cell, list)]
    if is_header(names, settings):
        return {}
    arrays = {name: cell for name, cell in own.items() if isinstance(cell, list)}
    lists = {name: items for name, items in arrays.items() if items and isinstance(items[0], dict)}
    sure = {
        name: items for name, items in lists.items() if is_header(list(dict(_flattened(items[0]))), settings)
    }
    is_dated = time_column(names, settings)
    return sure or ({} if is_dated else lists or (arrays if list(arrays.values()) == [[]] else {}))
