"""CSV and TSV.

Polars reads a file that has one whole row on each line. It can merge or clip other rows without a word,
so any sign of those sends the file to the standard library's slower reader, which knows each row's line.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from io import StringIO
from itertools import islice

import numpy as np
import polars as pl

from chronoc.errors import LogError
from chronoc.logs.columns import find_columns, needed
from chronoc.logs.content import MAX_LINE, Content
from chronoc.logs.formats.headers import TITLE_ROWS, Header, best_header
from chronoc.logs.names import distinct
from chronoc.logs.settings import Settings
from chronoc.logs.table import Table, quoted

SEPARATORS = ",;\t|"
_SURPLUS = "\0surplus"
_ROWS_AT_ONCE = 100_000


@dataclass(frozen=True)
class Layout:
    """The `names` of the columns, and the number of lines down to the first row. `found` says how surely."""

    separator: str
    names: list[str]
    top: int
    found: Header


def read(content: Content, settings: Settings) -> Table:
    return read_rows(content, find_layout(content, settings), settings)


def find_layout(content: Content, settings: Settings) -> Layout:
    layout = best_layout(content, settings)
    if not layout.found.roles:
        content.text()  # Another encoding is the likeliest cause, and the one to name.
        if not content.head.strip():
            raise LogError(f"{content.name} is empty. A log needs at least its header, such as time,event.")
    return layout


def best_layout(content: Content, settings: Settings) -> Layout:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    lines = content.head.split("\n", TITLE_ROWS)[:TITLE_ROWS]
    layouts = []
    for separator in SEPARATORS:
        rows = [_cells(line, separator) for line in lines]
        found = best_header(rows, settings)
        layouts.append(Layout(separator, distinct(rows[found.row]), found.row + 1, found))
        if found.roles:
            break
    return max(layouts, key=lambda layout: layout.found)


def _cells(line: str, separator: str) -> list[str]:
    return next(
        csv.reader([line[:MAX_LINE].replace("\r", "")], delimiter=separator, skipinitialspace=True), []
    )


def read_rows(content: Content, layout: Layout, settings: Settings) -> Table:
    """The rows of `content` below its first `layout.top` lines."""
    wanted = needed(layout.names, settings)
    table = Table(
        content.name,
        pl.DataFrame(),
        layout.names,
        lines=content.first_line + layout.top,
        decimal_comma=layout.separator in ";\t",
    )
    for columns, whole in (
        (wanted, _whole_dates(content, layout, settings)),
        (wanted, None),
        (layout.names, None),
    ):
        frame = _regular_rows(content, layout, columns, whole)
        if frame is None and whole is None:
            break
        if frame is not None:
            table = replace(table, frame=frame)
            # A row is empty only if the columns that were not read are empty too.
            if (whole is None and columns == layout.names) or table.empty_rows() is None:
                return table.without_empty_rows()
    return _any_rows(content, layout, table).without_empty_rows()


def _whole_dates(content: Content, layout: Layout, settings: Settings) -> str | None:
    """The column of dates, if it begins with whole numbers: Polars can then skip their text."""
    try:
        time = find_columns("", layout.names, settings, {}).time
    except LogError:
        return None
    first = content.head.split("\n", layout.top + 1)[layout.top : layout.top + 1]
    cells = dict(zip(layout.names, _cells("".join(first), layout.separator), strict=False))
    is_whole = len(time) == 1 and re.fullmatch("-?[0-9]+", cells.get(time[0], ""))
    return time[0] if is_whole and "time_format" not in settings.given else None


def _regular_rows(
    content: Content, layout: Layout, columns: list[str], whole: str | None
) -> pl.DataFrame | None:
    """The rows, unless some line is not exactly one of them."""
    has_quotes = content.data.find(b'"') >= 0
    if has_quotes and f'{layout.separator} "' in content.head:
        return None
    schema = {name: pl.Int64 if name == whole else pl.String for name in (*layout.names, _SURPLUS)}
    rows = pl.scan_csv(
        content.for_polars,
        has_header=False,
        separator=layout.separator,
        quote_char='"' if has_quotes else None,
        skip_lines=layout.top,
        schema=schema,
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
        raise_if_empty=False,
        glob=False,
    )
    try:
        frame = rows.select(*map(pl.selectors.by_name, columns), pl.col(_SURPLUS).is_not_null()).collect()
    except pl.exceptions.PolarsError:
        return None
    if frame[_SURPLUS].any():
        return None
    if (
        has_quotes
        and content.line_at(len(content.data) - 1) - content.first_line + 1 != layout.top + frame.height
    ):
        return None
    return frame.drop(_SURPLUS)


def _any_rows(content: Content, layout: Layout, table: Table) -> Table:
    lines = StringIO(content.text(), newline="\n").readlines()
    records = _records(lines, layout)
    schema = dict.fromkeys(layout.names, pl.String)
    frames, numbers, faults = [pl.DataFrame(schema=schema)], [], {}
    while block := list(islice(records, _ROWS_AT_ONCE)):
        faults |= {len(numbers) + row: why for row, (_, _, why) in enumerate(block) if why}
        numbers += [line for line, _, _ in block]
        frames.append(pl.DataFrame([cells for _, cells, _ in block], schema, orient="row"))
    frame = pl.concat(frames).select(pl.all().replace("", None))
    return replace(table, frame=frame, lines=np.array(numbers, np.int64) + content.first_line, faults=faults)


def _records(lines: list[str], layout: Layout) -> Iterator[tuple[int, list[str], str | None]]:
    """The index of each row's first line, its cells, and why it has none if so."""
    width, start = len(layout.names), layout.top
    while start < len(lines):
        origin = start
        following = (lines[index] for index in range(origin, len(lines)))
        reader = csv.reader(following, delimiter=layout.separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                if len(cells) > width and "".join(cells[width:]).strip():
                    why = f"{quoted(lines[start].strip())} has {len(cells)} cells, and the header {width}."
                    yield start, [""] * width, f"{why} A cell that holds {layout.separator!r} needs quotes."
                else:
                    yield start, cells if len(cells) == width else (cells + [""] * width)[:width], None
                start = origin + reader.line_num
        except csv.Error:
            yield (
                start,
                [""] * width,
                f"a quote is not closed, or is out of place, in {quoted(lines[start].strip())}.",
            )
            start += 1
