"""Warnings about the types and attributes that a spec needs and a stream has not shown."""

import time
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from chronoc.errors import suggestion
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle
from chronoc.progress import notes
from chronoc.recognition.derived import derived_attributes
from chronoc.recognition.mismatches import refuse_expressions

PATIENT_ROWS, PATIENT_SECONDS = 1_000, 10.0
"""A type is pointed out once this many rows, or this long after the first of them, have come without it."""
_MOST_WARNINGS, _MOST_TYPES = 10, 1_000


class MissingNames:
    """Points out each missing name once. A type that looks like a misspelling is pointed out at once."""

    def __init__(self) -> None:
        self._chronicles: Sequence[Chronicle] = ()
        self._columns: EventLog | None = None
        """The first batch without its rows."""
        self._attributes: list[str] = []
        self._types: list[str] = []
        self._needed: set[str] = set()
        self._seen: set[str] = set()
        self._rows, self._since = 0, 0.0

    @property
    def is_waiting(self) -> bool:
        return bool(self._types)

    def check(self, chronicles: Sequence[Chronicle]) -> None:
        """Refuse a comparison that the stream's columns show to be unsupported arithmetic."""
        if self._columns is not None:
            refuse_expressions(chronicles, self._columns)

    def expect(self, chronicles: Sequence[Chronicle], attributes: Collection[str]) -> None:
        """Look for what these chronicles need in the rows to come."""
        read = {*attributes} - {*derived_attributes(chronicles)}
        needed = dict.fromkeys(name for chronicle in chronicles for name in chronicle.types)
        self._types = [name for name in needed if name not in self._seen]
        self._needed, self._attributes, self._rows = set(needed), sorted(read), 0
        self._chronicles = chronicles

    def read(self, log: EventLog) -> None:
        if self._columns is None:
            refuse_expressions(self._chronicles, log)
            self._columns = log.take(np.zeros(0, np.int32))
        for name in (name for name in self._attributes if not log.has_attribute(name)):
            nearest = suggestion(name, [*log.columns, *log.attribute_names])
            notes.warning(f'the first rows have no attribute "{name}", so they fail its tests.{nearest}')
        self._attributes = []
        if self._types:
            self.read_types(log.types.code_of, len(log))

    def read_types(self, types: Iterable[str], rows: int) -> None:
        self._since, self._rows = self._since if self._rows else time.monotonic(), self._rows + rows
        new = set(types) - self._seen
        self._seen |= new if len(self._seen) < _MOST_TYPES else new & self._needed
        respelled = {name.casefold() for name in new - self._needed}
        self._types = [name for name in self._types if name not in new]
        self._note([name for name in self._types if name.casefold() in respelled], "so far has")
        self.note_overdue()

    def note_overdue(self) -> None:
        if self._rows >= PATIENT_ROWS or (self._rows and time.monotonic() - self._since >= PATIENT_SECONDS):
            self._note(self._types, "so far has")

    def note_at_end(self) -> None:
        self._note(self._types, "had")

    def _note(self, names: list[str], verb: str) -> None:
        for name in names[:_MOST_WARNINGS]:
            nearest = suggestion(name, sorted(self._seen - self._needed))
            notes.warning(f'the stream {verb} no event of type "{name}".{nearest}')
        self._types = [name for name in self._types if name not in names]
