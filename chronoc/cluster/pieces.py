"""The first pass: each piece of the files is read once, and cut down to the rows that are needed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from chronoc.cluster.hearing import Note, held_back
from chronoc.cluster.repeated_hours import PieceDates
from chronoc.cluster.runners import Done, Kept, Task
from chronoc.cluster.stretches import Stretch
from chronoc.errors import ChronocError, LogError, OptionError
from chronoc.jit import Int32s
from chronoc.logs.assembly import Assembler, FileNames
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.logs.labels import Labels
from chronoc.logs.names import find
from chronoc.logs.settings import Settings
from chronoc.logs.shaping import shaped
from chronoc.model import LogOptions

SAMPLE = 512
"""The rows of each piece by which long sequences are cut."""
_PERIOD = ("since", "until")


class Job(NamedTuple):
    """What one task reads: `stretches`, or those that are `kept`, with the `names` of their files.

    `hours` are the instants of its local times that came twice, once the whole log has settled them.
    """

    stretches: list[Stretch]
    names: FileNames
    kept: Sequence[Kept] = ()
    hours: pl.Series | None = None


class Summary(NamedTuple):
    """What the whole needs to know of a piece.

    `outline` has its types, clock and attributes, and if `dated` is observed from its first date to its last.
    `sequences` has each `name`, with the `rows` kept. A row of `sample` stands for `weight` of those.
    `order` is that of days and months, and `repeated` lists the local times that came twice.
    """

    outline: EventLog
    dated: bool
    rows_read: int
    sequences: pl.DataFrame
    sample: pl.DataFrame
    order: str | None
    lacks_years: bool
    repeated: pl.DataFrame | None
    notes: list[Note]


@dataclass(frozen=True)
class Reading:
    """How to read any piece: the rows of these `types`, or of all, with the attributes in `settings`."""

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

    def task(self, job: Job) -> Task[Summary | ChronocError]:
        return Task(partial(self._read, job._replace(kept=())), job.kept)

    def _with(self, given: dict[str, Any]) -> Settings:
        return replace(self.settings, given=cast(LogOptions, given))

    def _read(self, job: Job, *kept: Stretch) -> Done[Summary | ChronocError]:
        later = (*_PERIOD, "debounce")
        assembler = Assembler(self._with({k: v for k, v in self.settings.given.items() if k not in later}))
        assembler.dates = dates = PieceDates(assembler.settings, self.order, self.clock, settled=job.hours)
        try:
            with held_back() as said:
                whole = assembler.log(
                    [stretch.table(self.settings) for stretch in (*job.stretches, *kept)], job.names
                )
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
            dates.order,
            dates.last_month is not None,
            dates.repeated(whole, assembler.rows_read),
            said,
        )
        return Done(summary, [(0, log)] if len(log) else [])

    def _needed(self, log: EventLog) -> EventLog:
        """The rows of the types. Each attribute is stored, except the date, whose clock may yet change."""
        wanted = np.ones(len(log.types), np.bool_)
        if self.types is not None:
            wanted = log.types.names.is_in(list(self.types)).to_numpy()
        positions = np.flatnonzero(wanted.take(log.types.codes)).astype(np.int32)
        names = [name for name in sorted(self.settings.attributes or ()) if log.has_attribute(name)]
        dated = {name: alias for name, alias in log.aliases.items() if alias.of == "dates"}
        names = [name for name in names if find(name, log.attribute_names) not in dated]
        return EventLog(
            log.dates.take(positions),
            log.types.take(positions),
            log.sequences.take(positions),
            log.clock,
            log.observed,
            pl.DataFrame([_stored(log.attribute(name, positions)) for name in names]),
            log.row_numbers(positions),
            log.options,
            aliases=dated,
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
