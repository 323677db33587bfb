"""XES, parsed incrementally so that memory grows with the events and not with the size of the XML."""

import re
from array import array
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from xml.parsers import expat

import numpy as np
import polars as pl

from chronoc.errors import LimitError, LogError
from chronoc.jit import THREADS, on_threads, one_ahead
from chronoc.logs.content import MAX_LINE, Content
from chronoc.logs.formats.plain_xes import PlainTraces, plain_traces
from chronoc.logs.settings import Settings
from chronoc.logs.table import RawTable, RecordColumns
from chronoc.model import LogOptions

MAX_DEPTH = 100
CASE = "case:concept:name"
_BLOCKS_IN_PIECE = 3
_PIECES_AT_ONCE = 4
_TRACE_END = b"</trace>"
_DEFAULTS = LogOptions(event=["concept:name"], sequence=CASE)


def fits(head: Content, settings: Settings) -> bool:
    return re.match(r"\s*<(\?xml|!|(\w+:)?log\b)", head.head) is not None


def read(content: Content, settings: Settings) -> RawTable:
    """A row for each event, with its trace's attributes as `case:KEY`. Nested attributes are left out."""
    reader = _XesReader(content.name)
    reader.parse(content)
    events, traces = reader.events.frame(), reader.traces.frame()
    if not events.width:
        schema = dict.fromkeys(["time:timestamp", "concept:name"], pl.String)
        events = pl.DataFrame(schema=schema).clear(len(reader.lines))
    if reader.trace_count:
        cases = {f"case:{key}": cells for key, cells in traces.to_dict().items()}
        cases[CASE] = _trace_names(cases.get(CASE), reader.trace_count, content.name)
        trace_numbers = pl.Series(np.asarray(reader.trace_numbers)).replace(-1, None)
        events = events.with_columns(cells.gather(trace_numbers).alias(name) for name, cells in cases.items())
    return RawTable(content.name, events, events.columns, np.asarray(reader.lines), defaults=_DEFAULTS)


def _trace_names(names: pl.Series | None, count: int, source: str) -> pl.Series:
    """The trace names. An unnamed trace is named by its file and position, so that it stays separate."""
    given: list[str | None] = [None] * count if names is None else names.to_list()
    taken = set(given)
    for place, name in enumerate(given):
        if name is None or not name.strip():
            made = f"{source} trace {place + 1}"
            while made in taken:
                made += "'"
            given[place] = made
    return pl.Series(given, dtype=pl.String)


def _add_cell(cells: dict[str, str | None], names_and_values: list[str]) -> None:
    attributes = dict(zip(names_and_values[::2], names_and_values[1::2], strict=True))
    if "key" in attributes:
        cells[attributes["key"]] = attributes.get("value")


def _pieces(content: Content) -> Iterator[bytes]:
    """The bytes in pieces of a few blocks, each cut after the end of its last trace, if it has one."""
    rest, blocks = b"", content.blocks()
    # The first piece has the log's header, so the XML parser must read it. It is kept short.
    for block in chain(islice(blocks, 1), iter(lambda: b"".join(islice(blocks, _BLOCKS_IN_PIECE)), b"")):
        whole, end, tail = block.rpartition(_TRACE_END)
        piece, rest = (rest + whole + end, tail) if end else (rest + block, b"")
        yield piece
    yield rest


def _with_plain_traces(content: Content) -> Iterator[tuple[bytes, PlainTraces | None]]:
    """Each piece, and its traces if they are plain. Several pieces are read at once."""
    pieces = one_ahead(_pieces(content))
    while batch := list(islice(pieces, min(THREADS, _PIECES_AT_ONCE))):
        yield from zip(batch, on_threads(partial(plain_traces, source=content.name), batch), strict=True)


class _XesReader:
    def __init__(self, source: str) -> None:
        self.source = source
        self.events, self.traces = RecordColumns(source), RecordColumns(source)
        self.trace_count = 0
        self.trace_numbers, self.lines = array("q"), array("q")
        self.ancestors: list[str] = []
        self.is_utf8 = True
        self.parser = expat.ParserCreate(intern=None)
        self.parser.ordered_attributes = True  # Lists of names and values are cheaper than dictionaries.

    def parse(self, content: Content) -> None:
        self._set_handlers()
        fed = 0
        try:
            for piece, plain in _with_plain_traces(content):
                is_between_traces = len(self.ancestors) == 1 and self.parser.CurrentByteIndex == fed
                unread = piece
                if plain is not None and is_between_traces and (self.is_utf8 or piece.isascii()):
                    self._add_plain(plain)
                    unread = b"\n" * piece.count(b"\n")  # The parser still counts the lines.
                self.parser.Parse(unread, False)
                fed += len(unread)
                if fed - self.parser.CurrentByteIndex > 2 * MAX_LINE:
                    raise LimitError(
                        f"{self._place}: a tag is over {MAX_LINE // 2**20} MiB long, which is the limit."
                    )
            self.parser.Parse(b"", True)
        except (expat.ExpatError, LookupError, ValueError) as error:
            reason = expat.ErrorString(error.code) if isinstance(error, expat.ExpatError) else error
            raise LogError(
                f"{self._place}: this is not well-formed XML: {reason}. Export the log again."
            ) from None

    def _add_plain(self, plain: PlainTraces) -> None:
        self.traces.extend(plain.traces, plain.trace_count)
        self.events.extend(plain.events, len(plain.lines))
        self.trace_numbers.frombytes((plain.trace_numbers + self.trace_count).tobytes())
        self.lines.frombytes((plain.lines + self.parser.CurrentLineNumber).tobytes())
        self.trace_count += plain.trace_count

    @property
    def _place(self) -> str:
        return f"{self.source}:{self.parser.CurrentLineNumber}"

    def _set_handlers(self) -> None:
        # For speed, only start tags run Python code. An end tag is removed from `ancestors` by expat itself.
        ancestors = self.ancestors
        event_cells_depth = -1
        event: dict[str, str | None] = {}
        trace: dict[str, str | None] | None = None

        def start(tag: str, attributes: list[str]) -> None:
            nonlocal event_cells_depth, event, trace
            ancestors.append(tag)
            if (depth := len(ancestors)) == event_cells_depth:
                match attributes:
                    case ["key", key, "value", value]:
                        event[key] = value
                    case _:
                        _add_cell(event, attributes)
                return
            if depth > MAX_DEPTH:
                raise LimitError(
                    f"{self._place}: elements are nested over {MAX_DEPTH} deep, which is the limit."
                )
            if depth > 3:
                return
            name, event_cells_depth = tag.rpartition(":")[2], -1
            if depth == 1 and name != "log":
                raise LogError(
                    f"{self._place}: this XML begins with <{tag}>, and XES with <log>. Export it as XES."
                )
            if depth == 2:
                trace = self._add_trace() if name == "trace" else None
            if name == "event" and (depth == 2 or trace is not None):
                event, event_cells_depth = {}, depth + 1
                self.events.add(event)
                self.trace_numbers.append(-1 if trace is None else self.trace_count - 1)
                self.lines.append(self.parser.CurrentLineNumber)
            elif trace is not None:
                _add_cell(trace, attributes)

        self.parser.StartElementHandler = start
        self.parser.EndElementHandler = ancestors.remove
        self.parser.StartCdataSectionHandler = partial(ancestors.append, "CDATA")
        self.parser.EndCdataSectionHandler = ancestors.pop
        self.parser.XmlDeclHandler = self._note_encoding
        self.parser.StartDoctypeDeclHandler = self._refuse_entities

    def _note_encoding(self, _version: str, encoding: str | None, _standalone: int) -> None:
        self.is_utf8 = encoding is None or encoding.lower() == "utf-8"

    def _add_trace(self) -> dict[str, str | None]:
        trace: dict[str, str | None] = {}
        self.traces.add(trace)
        self.trace_count += 1
        return trace

    def _refuse_entities(self, _name: str, system: str | None, _public: str | None, has_subset: bool) -> None:
        if system or has_subset:
            raise LogError(
                f"{self._place}: this DOCTYPE may declare entities, which are never resolved. Remove it."
            )
