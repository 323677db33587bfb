"""The first pass: each piece of the files is read once, and cut down to the rows that are needed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from chronoc.cluster.files import Stretch
from chronoc.cluster.hearing import Note, held_back
from chronoc.cluster.runners import Done, Task
from chronoc.errors import ChronocError, LogError, OptionError
from chronoc.jit import Int32s
from chronoc.logs.assembly import Assembler, FileNames
from chronoc.logs.clock import Clock
from chronoc.logs.dates import DateReader
from chronoc.logs.eventlog import EventLog
from chronoc.logs.labels import Labels
from chronoc.logs.settings import Settings
from chronoc.logs.shaping import shaped
from chronoc.model import LogOptions

SAMPLE = 512
"""The rows of each piece by which long sequences are cut."""
_PERIOD = ("since", "until")


class Summary(NamedTuple):
    """What the whole needs to know of a piece.

    `outline` has its types, clock and attributes, and is observed from its first date to its last if `dated`.
    `sequences` are their `name`s with the `rows` kept of each. A row of `sample` stands for `weight` of those.
    """

    outline: EventLog
    dated: bool
    rows_read: int
    sequences: pl.DataFrame
    sample: pl.DataFrame
    dates: DateReader
    notes: list[Note]


@dataclass(frozen=True)
class Reading:
    """How to read any piece: the rows of these `types`, or of all, with the attributes that `settings` name."""

    settings: Settings
    types: Collection[str] | None
    order: str | None = None
    clock: Clock | None = None

    def __post_init__(self) -> None:
        given = self.settings.given
        if "debounce" in given and (others := [key for key in ("end", *_PERIOD) if key in given]):
            raise OptionError(
                f"a log that is read in pieces cannot take --debounce with --{others[0]}."
                " Leave one out, or give one machine the --memory to hold the log."
            )

    def only(self, *keys: str) -> Settings:
        return self._with({key: value for key, value in self.settings.given.items() if key in keys})

    @property
    def period(self) -> Settings:
        return self.only(*_PERIOD)

    def task(self, stretches: Sequence[Stretch], names: FileNames) -> Task[Summary | ChronocError]:
        return Task(partial(self._read, stretches, names))

    def _with(self, given: dict[str, Any]) -> Settings:
        return replace(self.settings, given=cast(LogOptions, given))

    def _read(self, stretches: Sequence[Stretch], names: FileNames) -> Done[Summary | ChronocError]:
        later = (*_PERIOD, "debounce")
        assembler = Assembler(self._with({k: v for k, v in self.settings.given.items() if k not in later}))
        assembler.dates.order, assembler.dates.clock = self.order, self.clock
        try:
            with held_back() as said:
                whole = assembler.log([stretch.table(self.settings) for stretch in stretches], names)
        except LogError as error:  # Another piece may settle what this one finds ambiguous.
            return Done(error)
        with held_back():
            log = self._needed(shaped(whole, None, self.period) if len(whole) else whole)
        rows = np.bincount(log.sequences.codes, minlength=len(log.sequences))
        summary = Summary(
            replace(_outline(log), observed=whole.observed),
            len(whole) > 0,
            assembler.rows_read,
            pl.DataFrame({"name": log.sequences.names, "rows": rows}),
            _sample(log),
            assembler.dates,
            said,
        )
        return Done(summary, {0: log} if len(log) else {})

    def _needed(self, log: EventLog) -> EventLog:
        """The rows of the types, with each attribute stored."""
        wanted = np.ones(len(log.types), np.bool_)
        if self.types is not None:
            wanted = log.types.names.is_in(list(self.types)).to_numpy()
        positions = np.flatnonzero(wanted.take(log.types.codes)).astype(np.int32)
        names = [name for name in sorted(self.settings.attributes or ()) if log.has_attribute(name)]
        return EventLog(
            log.dates.take(positions),
            log.types.take(positions),
            log.sequences.take(positions),
            log.clock,
            log.observed,
            pl.DataFrame([_stored(log.attribute(name, positions)) for name in names]),
            log.row_numbers(positions),
            log.options,
            columns=tuple(dict.fromkeys([*log.columns, *log.attribute_names])),
        )


def _stored(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String) if isinstance(cells.dtype, pl.Categorical) else cells


def _outline(log: EventLog) -> EventLog:
    nothing: Int32s = np.zeros(0, np.int32)
    return replace(log.take(nothing), sequences=Labels(nothing, log.sequences.names.clear()))


def _sample(log: EventLog) -> pl.DataFrame:
    size = min(len(log), SAMPLE)
    positions = np.random.default_rng(0).choice(len(log), size, replace=False).astype(np.int32)
    weights = np.full(size, len(log) / max(size, 1))
    return pl.DataFrame(
        {"name": log.sequences.text(positions), "date": log.dates[positions], "weight": weights}
    )
