"""A fast way to read XES traces that are written in the usual, plain form. An XML parser reads any others."""

from typing import NamedTuple

import numpy as np
import polars as pl

from chronoc.jit import Flags, Int64s
from chronoc.logs.table import check_width

_SPACE = r"(?:[ \t]|\r?\n)*"
_TEXT = r'"[^"<&\x00-\x1f\x{fffe}\x{ffff}]*"'
_CELLS = rf"(?:{_SPACE}<(?:string|date|int|float|boolean|id) key={_TEXT} value={_TEXT} ?/>)*"
_TRACES = (
    rf"^(?:{_SPACE}<trace>{_CELLS}(?:{_SPACE}<event>{_CELLS}{_SPACE}</event>{_CELLS})*{_SPACE}</trace>)+$"
)
"""Text that matches is well-formed XML, with nothing in it that a parser would replace or skip."""
_FIELDS = dict.fromkeys(["tag", "key", "between", "value", "rest"], pl.String)


class PlainTraces(NamedTuple):
    """The columns of some traces and of their events. An event has a trace and a line, counted from 0."""

    trace_count: int
    traces: dict[str, pl.Series]
    events: dict[str, pl.Series]
    trace_numbers: Int64s
    lines: Int64s


def plain_traces(text: bytes, source: str) -> PlainTraces | None:
    """The traces that make up the UTF-8 `text`, or `None` unless it is all plain traces."""
    try:
        if not pl.Series([text.decode()]).str.contains(_TRACES).item():
            return None
    except UnicodeDecodeError:
        return None
    # Each "<" begins a tag and each quote ends a field, so the CSV reader can do the splitting.
    first = text.index(b"<") + 1
    tags = pl.read_csv(
        b'""""<' + text[first:],
        has_header=False,
        separator='"',
        eol_char="<",
        quote_char=None,
        schema=_FIELDS,
    )[1:]
    data = np.frombuffer(text, np.uint8)
    starts = np.flatnonzero(data == ord("<"))
    initials = data[starts + 1]
    opens_trace, opens_event, closes = (initials == ord(letter) for letter in "te/")
    is_cell = ~(opens_trace | opens_event | closes)
    in_event = np.cumsum(opens_trace | opens_event) - np.cumsum(closes) == 2
    cells = tags.select("key", "value").fill_null("")
    return PlainTraces(
        int(opens_trace.sum()),
        _records(cells, opens_trace, is_cell & ~in_event, source),
        _records(cells, opens_event, is_cell & in_event, source),
        np.cumsum(opens_trace)[opens_event] - 1,
        np.searchsorted(np.flatnonzero(data == ord("\n")), starts[opens_event]),
    )


def _records(cells: pl.DataFrame, opens: Flags, is_own: Flags, source: str) -> dict[str, pl.Series]:
    """A column for each key, with its last value in each record. A tag that `opens` begins a record."""
    count = int(opens.sum())
    own = cells.with_columns(record=np.cumsum(opens) - 1).filter(is_own)
    check_width(source, own["key"].n_unique())
    columns, empty = {}, pl.Series(dtype=pl.String).extend_constant(None, count)
    for (key,), part in own.partition_by("key", as_dict=True).items():
        records = part["record"].to_numpy()
        is_last = np.append(records[1:] != records[:-1], True)
        columns[key] = empty.clone().scatter(records[is_last], part["value"].filter(is_last))
    return columns
