"""JSON Lines, and a JSON array of events. Nested fields are named with dots, and every cell is text."""

import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from chronoc.errors import LogError
from chronoc.logs.content import Content
from chronoc.logs.formats.frames import leaves, no_events
from chronoc.logs.formats.records import MAX_COLUMNS, Records
from chronoc.logs.formats.uniform_json import uniform_lines
from chronoc.logs.settings import Settings
from chronoc.logs.table import Table, quoted

_MAX_BRACKETS = 100
"""Lines with more go to the standard library, which refuses deep nesting where Polars might crash."""
_DECIMAL_VALUE = r'([^\\]":\s*)(-?[0-9]+\.[0-9]+(?:[eE][+-]?[0-9]+)?)(\s*[,}])'
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None)


def read(content: Content, settings: Settings) -> Table:
    encoding = settings.given.get("encoding")
    if content.head.lstrip().startswith("["):
        return _read_array(content, encoding or "utf-8-sig")
    return read_lines(content.as_lines(encoding), settings)


def read_lines(content: Content, settings: Settings) -> Table:
    lines = content.lines()
    regular = uniform_lines(lines["text"])
    if regular is None:
        regular = _regular_lines(lines["text"])
    frame, faults = _any_lines(lines["text"], content.name) if regular is None else (regular, {})
    if not frame.width:
        frame = no_events(settings).clear(lines.height)
    return Table(content.name, frame, frame.columns, lines["line"].to_numpy(), faults=faults)


def _regular_lines(text: pl.Series) -> pl.DataFrame | None:
    """The rows, if every line is an object that Polars can read."""
    plain = text.str.starts_with("{") & (text.str.count_matches(r"[\[{]") <= _MAX_BRACKETS)
    if text.is_empty() or not plain.all():
        return None
    # Polars takes quadratic time to find a schema of very many fields.
    keys = pl.first().str.extract_all(r'"[^"]*"\s*:').explode().n_unique()
    if text.to_frame().lazy().select(keys).collect(engine="streaming").item() > MAX_COLUMNS:
        return None
    # Quoted, a decimal keeps the digits that a float would lose.
    data = text.str.replace_all(_DECIMAL_VALUE, '$1"$2"$3').str.join("\n").cast(pl.Binary).item()
    try:
        found = pl.scan_ndjson(data, infer_schema_length=None).collect_schema()
        schema = {name: _as_text(dtype) for name, dtype in found.items()}
        cells = leaves(schema)
        if not 0 < len(cells) <= MAX_COLUMNS:
            return None
        frame = pl.read_ndjson(data, schema=schema).select(**cells)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None
    return frame if frame.height == len(text) else None


def _as_text(dtype: Any) -> Any:
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: _as_text(field.dtype) for field in dtype.fields})
    return pl.String


def _any_lines(text: pl.Series, source: str) -> tuple[pl.DataFrame, dict[int, str]]:
    records, faults = Records(source), {}
    for row, line in enumerate(text):
        try:
            cells = _cells(_DECODER.decode(line))
        except (ValueError, RecursionError):
            cells, faults[row] = {}, f"{quoted(line)} is not one whole JSON object."
        records.add(cells)
    return records.frame(), faults


def _read_array(content: Content, encoding: str) -> Table:
    records = Records(content.name)
    try:
        for event in _DECODER.decode(content.text(encoding)):
            records.add(_cells(event))
    except (ValueError, RecursionError) as error:
        line = getattr(error, "lineno", 1)
        raise LogError(f"{content.name}:{line}: this is not a JSON array of objects: {error}.") from None
    frame = records.frame()
    return Table(content.name, frame, frame.columns, 0, "event")


def _cells(event: Any) -> dict[str, str | None]:
    if not isinstance(event, dict):
        raise ValueError(f"{quoted(event)} is not an object")
    return dict(_flattened(event, ""))


def _flattened(fields: dict[str, Any], prefix: str) -> Iterator[tuple[str, str | None]]:
    for key, value in fields.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value if value is None or isinstance(value, str) else json.dumps(value)
