"""CSV, TSV, tables printed with bars, and the logs of Zeek and W3C."""

import re
from dataclasses import replace
from functools import partial, reduce
from operator import or_

import numpy as np
import polars as pl
import polars.selectors as cs

from chronoc.errors import LogError
from chronoc.jit import Int64s
from chronoc.logs.columns import needed, time_column
from chronoc.logs.content import Content, as_plain_text, count_line_feeds
from chronoc.logs.formats.dialect import FOOTER, TITLE_ROWS, TOTAL, Dialect, Header, best_header
from chronoc.logs.formats.quoting import Grammar, grammar_of
from chronoc.logs.names import distinct
from chronoc.logs.settings import Settings
from chronoc.logs.table import RawTable, check_width
from chronoc.progress import notes
from chronoc.text import quoted

SEPARATORS = ",;\t|"
_SURPLUS = ["\0surplus 1", "\0surplus 2", "\0surplus 3"]
"""Columns past the header's, which show that a row has too many cells."""
_MAX_TOTAL_COLUMN = 50
"""A row of totals is recognised only if the dates are within this many columns of the left edge."""
_BORDER = "\0border"
_FIELDS = re.compile(r"#fields(?::[ \t]*|[\t, ])(\S.*)", re.IGNORECASE)
_RULER = re.compile(r"[-=+:| ]*--[-=+:| ]*")
_COMMENT_MARK = re.compile(r"^\s*#+\s*(?=\w)")


def settle(head: Content, settings: Settings, complete: bool) -> Dialect | None:
    """The dialect of `head`, or None if its lines so far may all be a title."""
    lines = [line.rstrip("\r") for line in head.head.split("\n", 2 * TITLE_ROWS)[: 2 * TITLE_ROWS]]
    dialect = _from_directives(lines) or _from_header(head, lines, settings)
    check_width(head.name, len(dialect.names))
    below = [line for line in lines[dialect.header_lines :] if line.strip() and not line.startswith("#")]
    if dialect.sure and not dialect.directives:
        _check_titles(head.name, lines[: dialect.header_lines - 1], below, dialect, settings)
    if complete or len(lines) > TITLE_ROWS:
        return dialect
    if dialect.sure:
        needs_next_line = dialect.header.startswith("#") or dialect.separator == "|"
        return dialect if below or not needs_next_line else None
    widths = {line.count(dialect.separator) + 1 for line in below}
    is_table = len(below) > 1 and widths == {len(dialect.names)} != {1} and ":" not in dialect.header
    return dialect if is_table else None


def _check_titles(
    source: str, titles: list[str], rows: list[str], dialect: Dialect, settings: Settings
) -> None:
    """Refuse a line above the header that looks like an event, as happens when a file is sorted."""
    time, grammar = _time_index(dialect, settings), grammar_of(dialect.separator, dialect.quote)

    def date_shape(line: str) -> bytes:
        cells = grammar.cells(line.encode())
        is_row = time is not None and len(cells) == len(dialect.names)
        return re.sub(rb"[0-9]+", b"0", cells[time or 0].strip()) if is_row else b""

    for number, title in enumerate(titles, 1):
        shape = date_shape(title)
        if b"0" in shape and (shape == date_shape(rows[0]) if rows else shape.startswith(b"0")):
            found = f"{source}:{number}: {quoted(title)} looks like an event, but is above the header."
            if not settings.skip_bad_rows:
                raise LogError(f"{found} Put the header first, or leave such rows out with --skip-bad-rows.")
            notes.warning(f"{found} The lines above the header are skipped.")
            return


def _from_directives(lines: list[str]) -> Dialect | None:
    """The dialect that Zeek's `#fields` or W3C's `#Fields:` declares."""
    top = next((number for number, line in enumerate(lines) if line and line[0] != "#"), len(lines))
    for number, line in enumerate(lines[:top]):
        if not (fields := _FIELDS.match(line)):
            continue
        declared = {found[1]: found[2] for own in lines[:top] if (found := re.match(r"#(\w+)\W(.*)", own))}
        name_separator = next((mark for mark in SEPARATORS if mark in fields[1]), None)
        names = distinct(name.strip() for name in fields[1].split(name_separator))
        kinds = declared.get("types", "").split(name_separator)
        return Dialect(
            "delimited",
            header_lines=number + 1,
            separator=name_separator or ("\t" if "\t" in "".join(lines[top : top + 1]) else " "),
            quote="" if "separator" in declared else '"',
            names=tuple(names),
            header=line,
            directives=True,
            unset=(declared.get("unset_field", "-"), declared.get("empty_field", "-")),
            lists=tuple(name for name, kind in zip(names, kinds, strict=False) if "[" in kind),
            item_separator=declared.get("set_separator") or ",",
        )
    return None


def _from_header(head: Content, lines: list[str], settings: Settings) -> Dialect:
    data, candidates = head.head.encode() + b"\n", []
    for separator in SEPARATORS:
        candidates.append(_best_header(data, separator, settings))
        if candidates[-1][0].sure:
            break
    dialect = max(candidates, key=lambda candidate: candidate[0])[1]
    if dialect.separator == "|" and any(map(_RULER.fullmatch, lines[dialect.header_lines :][:1])):
        return replace(dialect, quote="")  # A table printed for people quotes nothing.
    return dialect


def _best_header(data: bytes, separator: str, settings: Settings) -> tuple[Header, Dialect]:
    grammar, ends = grammar_of(separator), [0]
    while ends[-1] < len(data) and len(ends) <= TITLE_ROWS:
        ends.append(grammar.record_end(data, ends[-1]))
    records = [data[begin:end] for begin, end in zip(ends, ends[1:], strict=False)]  # noqa: RUF007
    rows = [[cell.decode() for cell in grammar.cells(record)] for record in records]
    # A comment is the header only if no other line surely is.
    uncommented = [[] if record.startswith(b"#") else row for record, row in zip(records, rows, strict=True)]
    if not (found := best_header(uncommented, settings)).sure:
        found = best_header(rows, settings)
    header, (first, *others) = records[found.row].decode().rstrip("\r\n"), rows[found.row]
    cells = [_COMMENT_MARK.sub("", first), *others]
    bordered = separator == "|" and len(cells) > 2 and not (cells[0] + cells[-1]).strip()
    return found, Dialect(
        "delimited",
        header_lines=data.count(b"\n", 0, ends[found.row + 1]),
        separator=separator,
        names=tuple(distinct(cells[1:-1] if bordered else cells)),
        header=header,
        sure=found.sure,
        bordered=bordered,
    )


def read_records(content: Content, dialect: Dialect, settings: Settings) -> RawTable:
    """The rows of `content`, which is whole records in UTF-8."""
    data = content.data[:]
    data += b"\n" if data and not data.endswith(b"\n") else b""
    standard, lines, faults = _as_rfc4180(replace(content, data=data), dialect, settings)
    names = list(dialect.names)
    text, added_lines = as_plain_text(standard)
    rows = pl.scan_csv(
        text,
        skip_lines=added_lines,
        has_header=False,
        separator=dialect.separator,
        schema=dict.fromkeys([*[_BORDER] * dialect.bordered, *names, *_SURPLUS], pl.String),
        null_values=["", *dialect.unset] if dialect.unset or b'"' in standard else None,
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
        raise_if_empty=False,
    )
    frame = rows.select(*map(cs.by_name, [*needed(names, settings), *_SURPLUS])).collect()
    surplus = (cells.str.strip_chars() != "" for cells in map(frame.drop_in_place, _SURPLUS) if cells.count())
    wide = reduce(or_, surplus, pl.repeat(False, frame.height, eager=True)).fill_null(False)
    if isinstance(lines, int) and b'"' in standard and count_line_feeds(standard) > frame.height:
        lines = _first_lines(standard) + lines
    table = RawTable(content.name, frame, names, lines, decimal_comma=dialect.separator == ";")
    if wide.any():
        faults |= _width_faults(content, table.line_numbers(), wide.arg_true().to_list(), dialect)
        frame = frame.select(pl.when(~wide).then(pl.all()).name.keep())
    lists = (pl.col(name).str.split(dialect.item_separator) for name in dialect.lists if name in frame)
    first_row = partial(_first_row, standard[: standard.find(b"\n") + 1], dialect)
    return replace(table, frame=frame.with_columns(lists), faults=faults, read_first_row=first_row)


def _first_row(line: bytes, dialect: Dialect) -> pl.DataFrame:
    cells = grammar_of(dialect.separator).cells(line)[dialect.bordered :]
    return pl.DataFrame({name: [cell.decode()] for name, cell in zip(dialect.names, cells, strict=False)})


def _as_rfc4180(
    content: Content, dialect: Dialect, settings: Settings
) -> tuple[bytes, int | Int64s, dict[int, str]]:
    """The records in RFC 4180 form, their line numbers, and the reasons for the broken ones.

    If no record had to change, only the first number is returned. A broken record becomes an empty row.
    """
    width = len(dialect.names) + 2 * dialect.bordered
    grammar = grammar_of(dialect.separator, dialect.quote, width, _ignored_lines(dialect, settings))
    data, line = content.data[:], content.first_line
    parts: list[bytes] = []
    lines: list[int] = []
    faults: dict[int, str] = {}
    for kind, begin, end in grammar.records(data, last=True):
        part = data[begin:end]
        if kind == "standard" and len(part) == len(data):
            return data, line, {}
        height = part.count(b"\n")
        if kind == "ignored":
            _check_left_out(part.decode().strip(), f"{content.name}:{line}", dialect)
        elif kind == "standard":
            parts.append(part)
            lines += (_first_lines(part) + line).tolist()
        else:
            if kind == "broken":
                shown = quoted(part.decode().strip())
                faults[len(lines)] = f"a quote is not closed, or is out of place, in {shown}."
            parts.append(_all_quoted(b"" if kind == "broken" else part, grammar, dialect.separator))
            lines.append(line)
        line += height
    return b"".join(parts), np.array(lines, np.int64), faults


def _first_lines(standard: bytes) -> Int64s:
    """The number of lines before each record. A line break after an odd number of quotes is in a cell."""
    octets = np.frombuffer(standard, np.uint8)
    quotes_before = np.searchsorted(np.flatnonzero(octets == ord('"')), np.flatnonzero(octets == ord("\n")))
    return np.append(0, np.flatnonzero(quotes_before % 2 == 0)[:-1] + 1)


def _all_quoted(record: bytes, grammar: Grammar, separator: str) -> bytes:
    cells = (b'"' + cell.replace(b'"', b'""') + b'"' for cell in grammar.cells(record))
    return separator.encode().join(cells) + b"\n"


def _ignored_lines(dialect: Dialect, settings: Settings) -> str:
    """A regular expression for blank lines, rulers, comments, footers, and the header again.

    None of these could be an event: each has one cell at most, or no date.
    """
    mark = f"\\x{ord(dialect.separator):02x}"
    time = _time_index(dialect, settings)
    forms = [f'(?:[-=+:|_ \\t\\r{mark}]|─|┼|═|" *")*', "```[a-z]*\\r?"]
    if dialect.directives:
        forms.append(r"#[A-Za-z][A-Za-z_-]*[:\t, ][^\n]*")
    elif len(dialect.names) > 1:
        forms += [f"#[^{mark}\\n]*\\r?", f"(?:{FOOTER})[ \\r{mark}]*"]
        total = f"{mark} *" * dialect.bordered + f'[*" ]*{TOTAL}'
        forms.append(f"{total}:[ 0-9\\r{mark}]*")
        if time == 0:
            forms += [r"# [^\n]*", f'{total}(?:[ :*"\\r{mark}][^\\n]*)?']
        elif time is not None and time < _MAX_TOTAL_COLUMN:
            up_to_date = f"(?:{mark}[^{mark}\\n]*){{{time - 1}}}{mark}"
            forms.append(f'{total}[ :*"]*{up_to_date}[ \\r]*(?:{mark}[^\\n]*)?')
    if dialect.header and "\n" not in dialect.header:
        literal = re.sub(r"[!-/:-@\[-`{-~]", lambda sign: f"\\x{ord(sign[0]):02x}", dialect.header)
        forms += [f"(?:\ufeff)?{literal}\\r*"] * (len(literal) < 10_000)
    return "|".join(forms)


def _time_index(dialect: Dialect, settings: Settings) -> int | None:
    time = time_column(dialect.names, settings)
    return None if time is None else dialect.names.index(time)


def _check_left_out(text: str, place: str, dialect: Dialect) -> None:
    """Note an ignored line that is a footer, and refuse one that declares other fields."""
    if dialect.directives:
        if _FIELDS.match(text) and text != dialect.header.strip():
            raise LogError(f"{place}: the fields change here. Split the file before this line.")
    elif re.search(r"[^\W_]", text) and text[0] not in "#`" and not text.endswith(dialect.header.strip()):
        notes.info(f"{place}: left out the footer {quoted(text)}")


def _width_faults(content: Content, lines: Int64s, rows: list[int], dialect: Dialect) -> dict[int, str]:
    texts, grammar = content.data[:].split(b"\n"), grammar_of(dialect.separator, dialect.quote)
    faults = {}
    for row in rows:
        text = texts[lines[row] - content.first_line]
        cells, width = len(grammar.cells(text)) - 2 * dialect.bordered, len(dialect.names)
        faults[row] = (
            f"{quoted(text.decode().strip())} has {cells if cells > width else 'more'} cells, and the header"
            f" {width}. A cell that holds {dialect.separator!r} needs quotes."
        )
    return faults
