"""CSV and TSV.

Polars reads a file that has one whole row on each line. It can merge or clip other rows without a word,
so any sign of those sends the file to the standard library's slower reader, which knows each row's line.
In a large file, a kernel first tries to read the dates and labels without making text of them.
"""

import csv
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from io import StringIO
from itertools import islice

import numpy as np
import polars as pl
import polars.selectors as cs

from chronoc.logs.columns import needed, simple_columns
from chronoc.logs.content import MAX_LINE, Content
from chronoc.logs.formats.headers import TITLE_ROWS, Header, best_header
from chronoc.logs.formats.records import MAX_COLUMNS, check_width
from chronoc.logs.formats.scanning import Shape, scan
from chronoc.logs.names import distinct
from chronoc.logs.settings import Settings
from chronoc.logs.table import Table, quoted

SEPARATORS = ",;\t|"
LARGE = 32 * 2**20
"""From this many bytes, a kernel saves more time than it takes to load."""
_SAMPLE = 200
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
    check_width(content.name, len(layout.names))
    if not layout.found.sure or "\0" in "".join(layout.names):
        content.text()  # Another encoding is the likeliest cause, and the one to name.
    return layout


def best_layout(content: Content, settings: Settings) -> Layout:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    lines = content.head.split("\n", TITLE_ROWS)[:TITLE_ROWS]
    layouts = []
    for separator in SEPARATORS:
        rows = [_cells(line, separator)[: MAX_COLUMNS + 1] for line in lines]
        found = best_header(rows, settings)
        layouts.append(Layout(separator, distinct(rows[found.row]), found.row + 1, found))
        if found.sure:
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
        decimal_comma=layout.separator == ";",
    )
    if len(content.data) >= LARGE and (scanned := _scanned(content, layout, settings, table)):
        others = [name for name in wanted if name not in scanned.frame]
        cells = _lazy_rows(content, layout).select(map(cs.by_name, others)) if others else pl.LazyFrame()
        with suppress(pl.exceptions.PolarsError):
            return replace(scanned, frame=scanned.frame.hstack(cells.collect()))
    for columns in (wanted, layout.names):
        if (frame := _regular_rows(content, layout, columns)) is None:
            break
        table = replace(table, frame=frame)
        # A row is empty only if the columns that were not read are empty too.
        if columns == layout.names or table.empty_rows() is None:
            return table.without_empty_rows()
    return _any_rows(content, layout, table).without_empty_rows()


def _scanned(content: Content, layout: Layout, settings: Settings, table: Table) -> Table | None:
    """`table` with its dates and labels, if the kernel can read them."""
    if not (used := simple_columns(layout.names, settings)):
        return None
    lines = content.head.split("\n")[layout.top : layout.top + _SAMPLE]
    rows = (_cells(line, layout.separator) for line in lines if line.strip())
    sample = dict(zip(layout.names, zip(*rows, strict=False), strict=False))
    # An attribute with few values is read as a label too, which spares a second pass.
    few = [
        name for name in needed(layout.names, settings) if len(set(sample.get(name, ()))) <= len(lines) // 2
    ]
    time, *labels = dict.fromkeys([*used, *few])
    start = 0
    for _ in range(layout.top):
        start = content.data.find(b"\n", start) + 1
    date, *places = map(layout.names.index, [time, *labels])
    shape = Shape(layout.separator, len(layout.names), date, places)
    found = scan(content.data, start, shape, sample.get(time, ()))
    if found is None:
        return None
    dated = replace(
        table, frame=found.dates.to_frame(time), scaled={time: found.places} if found.places else {}
    )
    return dated.with_labels(dict(zip(labels, found.labels, strict=True)))


def _lazy_rows(content: Content, layout: Layout) -> pl.LazyFrame:
    return pl.scan_csv(
        content.for_polars,
        has_header=False,
        separator=layout.separator,
        skip_lines=layout.top,
        schema=dict.fromkeys([*layout.names, _SURPLUS], pl.String),
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
        raise_if_empty=False,
        glob=False,
    )


def _regular_rows(content: Content, layout: Layout, columns: list[str]) -> pl.DataFrame | None:
    """The rows, unless some line is not exactly one of them."""
    if f'{layout.separator} "' in content.head:
        return None
    try:
        cells = _lazy_rows(content, layout).select(*map(cs.by_name, columns), pl.col(_SURPLUS).is_not_null())
        frame = cells.collect()
    except pl.exceptions.PolarsError:
        return None
    lines = content.line_at(len(content.data) - 1) - content.first_line + 1
    return frame.drop(_SURPLUS) if lines == layout.top + frame.height and not frame[_SURPLUS].any() else None


def _any_rows(content: Content, layout: Layout, table: Table) -> Table:
    lines = StringIO(content.text(), newline="\n").readlines()
    records = _records(lines, layout)
    schema = dict.fromkeys(layout.names, pl.String)
    frames = [pl.DataFrame(schema=schema)]
    numbers: list[int] = []
    faults: dict[int, str] = {}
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
