"""XES, parsed incrementally so that memory grows with the events and not with the size of the XML."""

import re
from array import array
from xml.parsers import expat

import numpy as np
import polars as pl

from chronoc.errors import LimitError, LogError
from chronoc.logs.content import MAX_LINE, Content
from chronoc.logs.settings import Settings
from chronoc.logs.table import RawTable, RecordColumns
from chronoc.model import LogOptions

MAX_DEPTH = 100
CASE = "case:concept:name"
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


class _XesReader:
    def __init__(self, source: str) -> None:
        self.source = source
        self.events, self.traces = RecordColumns(source), RecordColumns(source)
        self.trace_count = 0
        self.trace_numbers, self.lines = array("q"), array("q")
        self.parser = expat.ParserCreate(intern=None)
        self.parser.ordered_attributes = True  # Lists of names and values are cheaper than dictionaries.

    def parse(self, content: Content) -> None:
        self._set_handlers()
        fed = 0
        try:
            for block in content.blocks():
                self.parser.Parse(block, False)
                fed += len(block)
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

    @property
    def _place(self) -> str:
        return f"{self.source}:{self.parser.CurrentLineNumber}"

    def _set_handlers(self) -> None:
        # For speed, only start tags run Python code. An end tag is removed from `ancestors` by expat itself.
        ancestors: list[str] = []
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
        self.parser.StartDoctypeDeclHandler = self._refuse_entities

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
