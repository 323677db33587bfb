"""Excel and OpenDocument workbooks."""

import logging
import re
import zipfile
import zlib
from dataclasses import replace
from functools import reduce
from io import BytesIO
from typing import Any

import polars as pl

from chronoc.errors import LimitError, LogError, require_choice
from chronoc.logs.content import Content
from chronoc.logs.formats.frames import table_of
from chronoc.logs.formats.headers import TITLE_ROWS, Header, best_header
from chronoc.logs.labelling import as_text_or_whole
from chronoc.logs.names import distinct
from chronoc.logs.settings import Settings
from chronoc.logs.table import Table
from chronoc.progress import notes

MAX_CELLS = 100_000_000


def read(content: Content, settings: Settings) -> Table:
    try:
        import fastexcel
    except ImportError:
        raise LogError(f"reading {content.name} takes an extra: pip install 'chronoc[excel]'.") from None
    logging.getLogger("fastexcel").setLevel(logging.ERROR)  # It warns of each empty column.
    data = content.data[:]
    try:
        if data.startswith(b"PK"):
            with zipfile.ZipFile(BytesIO(data)) as archive:
                content.check_expansion(len(data), sum(member.file_size for member in archive.infolist()))
                _check_sheet_sizes(archive, content.name)
        return _read_book(fastexcel.read_excel(data), content.name, settings)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error) as error:
        reason = str(error).splitlines()[0]
        raise LogError(
            f"{content.name} cannot be read as a workbook ({reason}). Save it again, or unpack an archive."
        ) from None


def _check_sheet_sizes(archive: zipfile.ZipFile, source: str) -> None:
    """A sheet is loaded as a full grid, so one stray cell in a far corner would take all the memory."""
    for member in archive.namelist():
        if member.startswith("xl/worksheets/") and member.endswith(".xml"):
            with archive.open(member) as sheet:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})([0-9]{1,9})"', sheet.read(4096))
            if (
                corner
                and reduce(lambda n, letter: 26 * n + letter - 64, corner[1], 0) * int(corner[2]) > MAX_CELLS
            ):
                raise LimitError(
                    f"{source} has a sheet that reaches {(corner[1] + corner[2]).decode()}, and the limit is"
                    f" {MAX_CELLS:,} cells. Clear the stray cells, or save the events as CSV."
                )


def _read_book(book: Any, source: str, settings: Settings) -> Table:
    if asked := settings.given.get("sheet"):
        require_choice("--sheet", asked, book.sheet_names)
    tops = {sheet: _top(book, sheet, settings) for sheet in ([asked] if asked else book.sheet_names)}
    logs = [sheet for sheet, (header, _) in tops.items() if header.sure]
    if len(logs) > 1:
        raise LogError(f"{source} has several sheets of events: {', '.join(logs)}. Choose one with --sheet.")
    sheet = logs[0] if logs else max(tops, key=lambda sheet: tops[sheet][0])
    if len(tops) > 1:
        notes.info(f'reading the sheet "{sheet}" of {source}')
    header, names = tops[sheet]
    rows = book.load_sheet(
        sheet, header_row=None, skip_rows=header.row + 1, schema_sample_rows=None
    ).to_polars()
    columns = [
        _as_shown(column).alias(name) for column, name in zip(rows.iter_columns(), names, strict=False)
    ]
    table = table_of(pl.DataFrame(columns), source, settings)
    return replace(table, lines=table.lines + header.row + 2, typed=False)


def _top(book: Any, sheet: str, settings: Settings) -> tuple[Header, list[str]]:
    top = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=TITLE_ROWS, dtypes="string")
    rows = top.to_polars().rows()
    header = best_header(rows, settings)
    return header, distinct(rows[header.row] if rows else [])


def _as_shown(column: pl.Series) -> pl.Series:
    """A workbook stores whole numbers as floats, and a time of day as a date-time on its day zero."""
    if column.dtype.is_float():
        return as_text_or_whole(column)
    if column.dtype == pl.Datetime and (column.dt.year() < 1900).all() and column.null_count() < len(column):
        return column.dt.time()
    return column
