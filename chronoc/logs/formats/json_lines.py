"""JSON Lines. Nested fields are named with dots, and every value, even an array, is text as written.

Polars reads the lines, with a schema made from one line of each shape. It cannot say which line is broken,
nor read a field that changes its kind, so a run with such lines is left to the standard library.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from chronoc.logs.content import Content
from chronoc.logs.formats.dialect import Dialect
from chronoc.logs.formats.frames import leaves, no_events
from chronoc.logs.formats.records import RecordColumns, check_width
from chronoc.logs.settings import Settings
from chronoc.logs.table import Table, computed, quoted


class _Number(str):
    """The digits of a number, as written."""


DECODER = json.JSONDecoder(parse_float=_Number, parse_int=_Number, parse_constant=lambda _: None)
_MAX_DEPTH = 50
"""Deeper lines go to the standard library, which refuses deep nesting where Polars might crash."""
_VALUE = r'":\s*(?:"(?:[^"\\]|\\.)*"|-?[0-9][-+.0-9eE]*|true|false)'
_INEXACT = r"-?[0-9]+(?:[.eE][-+.0-9eE]+|[0-9]{18})|-0"
"""The numbers that Polars would round or respell."""
_OBJECT_LINE = re.compile(r'^\{\s*"[^"]', re.MULTILINE)


def fits(head: Content, settings: Settings) -> bool:
    """Whether an early line is an object. It may follow a banner, or half a line."""
    return _OBJECT_LINE.search(head.head[:10_000]) is not None


def read_records(content: Content, dialect: Dialect, settings: Settings) -> Table:
    lines = content.lines()
    regular = _regular_lines(lines["text"], content.name)
    frame, faults = _any_lines(lines["text"], content.name) if regular is None else (regular, {})
    if not frame.width:
        frame = no_events(settings).clear(lines.height)
    return Table(content.name, frame, frame.columns, lines["line"].to_numpy(), faults=faults, has_json=True)


def _regular_lines(text: pl.Series, source: str) -> pl.DataFrame | None:
    """The rows, if every line is an object that Polars reads exactly."""
    shapes = computed(text, pl.first().str.replace_all(_VALUE, '":_'))
    examples = shapes.arg_unique()
    # Polars would respell an inexact number that cannot be quoted below, or an escape in an array.
    if shapes.gather(examples).str.contains(rf"(?:[\[,]|\s:)\s*(?:{_INEXACT})|\\").any():
        return None
    kinds: dict[str, Any] = {}
    try:
        for line in text.gather(examples):
            _add_kinds(kinds, DECODER.decode(line), _MAX_DEPTH)
    except (ValueError, RecursionError):
        return None
    schema = _schema(kinds)
    cells = leaves(schema)
    check_width(source, len(cells))
    if not cells or list(cells) != [name for name, _ in flattened(kinds)]:  # Two fields have one name.
        return None
    exact = pl.first().str.replace_all(rf'([^\\]":\s*)({_INEXACT})(\s*[,}}])', '$1"$2"$3')
    try:
        data = computed(text, exact).str.join("\n").cast(pl.Binary).item()
        frame = pl.read_ndjson(data, schema=schema).select(**cells)
    except pl.exceptions.PolarsError:
        return None
    return frame if frame.height == len(text) else None


def _add_kinds(kinds: dict[str, Any], fields: Any, depth: int) -> None:
    """Note each field as `str`, None or its own fields. Raise `ValueError` if Polars cannot read it."""
    if not isinstance(fields, dict) or not depth:
        raise ValueError
    for key, value in fields.items():
        known = kinds.setdefault(key, None)
        if isinstance(value, dict) and not isinstance(known, type):
            kinds[key] = known or {}
            _add_kinds(kinds[key], value, depth - 1)
        elif value is not None:
            items = value if isinstance(value, list) else [value]
            if isinstance(known, dict) or any(isinstance(item, dict | list) for item in items):
                raise ValueError
            kinds[key] = str


def _schema(kinds: dict[str, Any]) -> dict[str, Any]:
    schema: dict[str, Any] = {}
    for key, kind in kinds.items():
        if not isinstance(kind, dict):
            schema[key] = pl.String
        elif fields := _schema(kind):
            schema[key] = pl.Struct(fields)
    return schema


def _any_lines(text: pl.Series, source: str) -> tuple[pl.DataFrame, dict[int, str]]:
    records, faults = RecordColumns(source), {}
    for row, line in enumerate(text):
        try:
            add_event(records, DECODER.decode(line))
        except (ValueError, RecursionError):
            records.add({})
            faults[row] = f"{quoted(line)} is not one whole JSON object."
    return records.frame(), faults


def add_event(records: RecordColumns, event: Any) -> None:
    if not isinstance(event, dict):
        raise ValueError(f"{quoted(event)} is not an object")
    records.add({name: _as_text(value) for name, value in flattened(event)})


def flattened(fields: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value that is not an object, under its dotted name."""
    for key, value in fields.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else _as_json(value)


def _as_json(value: Any) -> str:
    """As `json.dumps`, which cannot write a number's own digits."""
    if isinstance(value, list):
        return f"[{', '.join(map(_as_json, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_json(key)}: {_as_json(item)}" for key, item in value.items()) + "}"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)
