"""Excel and OpenDocument workbooks."""

import zipfile
from dataclasses import replace
from io import BytesIO
from typing import Any

import polars as pl

from chronoc.errors import LogError, require_choice
from chronoc.logs.content import Content
from chronoc.logs.formats.frames import table_of
from chronoc.logs.formats.headers import TITLE_ROWS, Header, best_header
from chronoc.logs.labelling import as_text_or_whole
from chronoc.logs.names import distinct
from chronoc.logs.settings import Settings
from chronoc.logs.table import Table
from chronoc.progress import notes


def read(content: Content, settings: Settings) -> Table:
    try:
        import fastexcel
    except ImportError:
        raise LogError(f"reading {content.name} takes an extra: pip install 'chronoc[excel]'.") from None
    data = content.data[:]
    try:
        if data.startswith(b"PK"):
            with zipfile.ZipFile(BytesIO(data)) as archive:
                content.check_expansion(len(data), sum(member.file_size for member in archive.infolist()))
        return _read_book(fastexcel.read_excel(data), content.name, settings)
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        reason = str(error).splitlines()[0]
        raise LogError(f"{content.name} cannot be read as a workbook ({reason}). Save it again.") from None


def _read_book(book: Any, source: str, settings: Settings) -> Table:
    if asked := settings.given.get("sheet"):
        require_choice("--sheet", asked, book.sheet_names)
    tops = {sheet: _top(book, sheet, settings) for sheet in ([asked] if asked else book.sheet_names)}
    logs = [sheet for sheet, (header, _) in tops.items() if header.roles]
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
    return replace(table, lines=table.lines + header.row + 2, decimal_comma=True)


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
