"""Excel and OpenDocument workbooks."""

import logging
import re
import zipfile
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial, reduce
from io import BytesIO
from typing import Any

import polars as pl

from chronoc.errors import LimitError, LogError, require_choice
from chronoc.logs.categorical import as_text_or_whole
from chronoc.logs.columns import time_column
from chronoc.logs.content import DECOMPRESSION_ERRORS, Content
from chronoc.logs.formats.dialect import FOOTER, TITLE_ROWS, TOTAL, Header, best_header
from chronoc.logs.formats.frames import table_of
from chronoc.logs.names import distinct
from chronoc.logs.settings import Settings
from chronoc.logs.table import RawTable
from chronoc.progress import notes
from chronoc.text import quoted

MAX_CELLS = 100_000_000
_DAY_ZEROS = (datetime(1899, 12, 31), datetime(1904, 1, 1))
"""A time of day is stored as a date-time on one of these, by the workbook's date system."""
SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read(content: Content, settings: Settings) -> RawTable:
    try:
        import fastexcel
    except ImportError:
        raise LogError(
            f"reading {content.name} needs the excel extra: pip install 'chronoc[excel]'."
        ) from None
    data = content.data[:]
    logger = logging.getLogger("fastexcel.types.dtype")
    logger.addFilter(_is_an_error)  # fastexcel logs a warning for each empty column.
    try:
        if data.startswith(b"PK"):
            with zipfile.ZipFile(BytesIO(data)) as archive:
                content.check_expansion(len(data), sum(member.file_size for member in archive.infolist()))
                _check_sheet_sizes(archive, content.name)
        return _read_book(fastexcel.read_excel(data), content.name, settings)
    except (fastexcel.FastExcelError, pl.exceptions.PanicException, *DECOMPRESSION_ERRORS) as error:
        reason = str(error).splitlines()[0]
        raise LogError(f"{content.name} cannot be read as a workbook ({reason}). Save it again.") from None
    finally:
        logger.removeFilter(_is_an_error)


def _is_an_error(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.ERROR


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


def _read_book(book: Any, source: str, settings: Settings) -> RawTable:
    if asked := settings.given.get("sheet"):
        require_choice("--sheet", asked, book.sheet_names)
    headers = {
        sheet: _sheet_header(book, sheet, settings) for sheet in ([asked] if asked else book.sheet_names)
    }
    logs = [sheet for sheet, (header, _) in headers.items() if header.sure]
    if len(logs) > 1:
        raise LogError(f"{source} has several sheets of events: {', '.join(logs)}. Choose one with --sheet.")
    sheet = logs[0] if logs else max(headers, key=lambda sheet: headers[sheet][0])
    if len(headers) > 1:
        notes.info(f'reading the sheet "{sheet}" of {source}')
    header, names = headers[sheet]
    load = partial(book.load_sheet, sheet, header_row=None, skip_rows=header.row + 1)
    texts = load(dtypes="string").to_polars()
    time = time_column(names, settings)
    if footer := _footer(texts, names.index(time) if time in names else None):
        notes.info(f"{source}: left out the footer {quoted(footer)}")
        texts = texts.head(-1)
    typed = load(schema_sample_rows=None, n_rows=texts.height).to_polars()
    columns = [
        _as_shown(cells, text).alias(name)
        for cells, text, name in zip(typed.iter_columns(), texts.iter_columns(), names, strict=False)
    ]
    table = table_of(pl.DataFrame(columns), source, settings)
    return replace(table, lines=table.lines + header.row + 2, typed=False)


def _sheet_header(book: Any, sheet: str, settings: Settings) -> tuple[Header, list[str]]:
    top = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=TITLE_ROWS, dtypes="string")
    rows = top.to_polars().rows()
    header = best_header(rows, settings)
    return header, distinct(rows[header.row] if rows else [])


def _footer(texts: pl.DataFrame, date_column: int | None) -> str | None:
    """The text of the last row, if that is a count alone, or starts with "Total" and has no date."""
    last = texts.row(-1) if texts.height else ()
    cells = [cell.strip() for cell in last if cell]
    is_count = len(cells) == 1 and re.fullmatch(FOOTER, cells[0])
    has_no_date = date_column == 0 or (
        date_column is not None and not any(last[date_column : date_column + 1])
    )
    is_total = cells and has_no_date and re.match(rf"{TOTAL}\b", last[0] or "")
    return " ".join(cells) if is_count or is_total else None


def _as_shown(cells: pl.Series, texts: pl.Series) -> pl.Series:
    """A column as its sheet shows it.

    A workbook stores whole numbers as floats. Among cells of other kinds, its reader takes the texts NULL
    and NA for empty cells, and TRUE for 1, so those are restored from `texts`.
    """
    if cells.dtype == pl.String:
        return cells.str.replace(r"^(?:1899-12-3[01]|1904-01-01) ([0-9:.]+)$", "$1").fill_null(texts)
    if cells.dtype.is_float():
        cells = texts.zip_with(texts.is_in(["true", "false"]).fill_null(False), as_text_or_whole(cells))
    elif cells.dtype == pl.Datetime and cells.count():
        for zero in _DAY_ZEROS:
            if cells.is_between(zero - timedelta(days=1), zero + timedelta(days=2)).all():
                cells = _time_of_day(cells - zero)
                break
    is_lost = cells.is_null() & (texts.str.strip_chars() != "")
    return cells.cast(pl.String).fill_null(texts) if is_lost.any() and cells.dtype != pl.Duration else cells


def _time_of_day(durations: pl.Series) -> pl.Series:
    """Times of day, or the durations themselves if one reaches another day."""
    nanoseconds = durations.dt.total_nanoseconds()
    return nanoseconds.cast(pl.Time) if nanoseconds.is_between(0, 86_400 * 10**9 - 1).all() else durations
