"""JSON that is not a line for each event: an array, records under a key, or objects over several lines."""

import re
from collections.abc import Iterator
from typing import Any

from chronoc.errors import LogError
from chronoc.logs.columns import is_header, usual
from chronoc.logs.content import MAX_LINE, Content
from chronoc.logs.formats.dialect import Dialect
from chronoc.logs.formats.frames import no_events
from chronoc.logs.formats.hive import displaces_a_column
from chronoc.logs.formats.json_lines import DECODER, add_event, flattened
from chronoc.logs.formats.records import RecordColumns
from chronoc.logs.names import find
from chronoc.logs.settings import Settings
from chronoc.logs.table import Table

_NEXT_LINE = re.compile(r'\s*["}\[\]]|[ \t]+\{')
"""How a document's second line begins, and a line of JSON Lines does not."""
_NOT_SPACE = re.compile(r"\S")


def fits(head: Content, settings: Settings) -> bool:
    return re.match(r'\s*(\[\s*)?\{\s*"', head.head) is not None


def settle(head: Content, settings: Settings, complete: bool) -> Dialect | None:
    """Tell JSON Lines from a document, by the first line."""
    first, _, rest = head.head.lstrip().partition("\n")
    try:
        value = DECODER.decode(first)
        is_document = isinstance(value, list) or (isinstance(value, dict) and _record_lists(value, settings))
    except (ValueError, RecursionError):
        if re.fullmatch(r"\{[^}]*[\[:]|\{", first.strip()) and not rest.strip() and not complete:
            return None
        goes_on = _NEXT_LINE.match(rest) or (first.rstrip().endswith(("[", "},")) and rest.strip())
        is_object = first.startswith("{") and (goes_on or len(first.encode()) > MAX_LINE)
        is_document = bool(is_object or re.match(r"\[\s*(\{|$)", first))
    return Dialect("json" if is_document else "json_lines")


def read(content: Content, settings: Settings) -> Table:
    records = RecordColumns(content.name)
    try:
        for value in _values(content.text(settings.given.get("encoding") or "utf-8").lstrip("\ufeff")):
            for event in _events(value, content.name, settings):
                add_event(records, event)
    except LogError:
        raise
    except (ValueError, RecursionError) as error:
        line = getattr(error, "lineno", 1)
        raise LogError(f"{content.name}:{line}: this is not a JSON array of objects: {error}.") from None
    frame = records.frame()
    frame = frame if frame.width else no_events(settings)
    return Table(content.name, frame, frame.columns, 0, "event", has_json=True)


def _values(text: str) -> Iterator[Any]:
    end = 0
    while start := _NOT_SPACE.search(text, end):
        value, end = DECODER.raw_decode(text, start.start())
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
    own = [name for event in events[:1] if isinstance(event, dict) for name, _ in flattened(event)]
    # A field beside the records, such as their device, holds for them all.
    shared = {
        name: cell
        for name, cell in flattened(value)
        if not isinstance(cell, list) and not displaces_a_column(name, own, settings)
    }
    return [{**shared, **event} if isinstance(event, dict) else event for event in events]


def _record_lists(fields: dict[str, Any], settings: Settings) -> dict[str, list[Any]]:
    """The arrays of events in an object, by their keys, unless the object is an event itself."""
    own = dict(flattened(fields))
    names = [name for name, cell in own.items() if not isinstance(cell, list)]
    if is_header(names, settings):
        return {}
    arrays = {name: cell for name, cell in own.items() if isinstance(cell, list)}
    lists = {name: items for name, items in arrays.items() if items and isinstance(items[0], dict)}
    sure = {
        name: items for name, items in lists.items() if is_header(list(dict(flattened(items[0]))), settings)
    }
    is_dated = find(settings.time[0], names) if settings.time else usual("time", names)
    return sure or ({} if is_dated else lists or (arrays if list(arrays.values()) == [[]] else {}))
