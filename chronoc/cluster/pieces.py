"""The first pass: each piece of the files is read once, and cut down to the rows that are needed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import ceil, floor
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from chronoc.cluster.hearing import Note, held_back
from chronoc.cluster.repeated_hours import PieceDates
from chronoc.cluster.room import text_bytes
from chronoc.cluster.runners import Done, Kept, Task
from chronoc.cluster.shards import Narrow, Piece, Shard, widened
from chronoc.cluster.stretches import Stretch
from chronoc.errors import LogError, OptionError
from chronoc.jit import Flags, Int32s, Int64s, kernel, read_only
from chronoc.logs.assembly import Assembler, FileNames
from chronoc.logs.eventlog import Alias, EventLog
from chronoc.logs.labels import Labels
from chronoc.logs.names import find
from chronoc.logs.plan import FilePlan, ReadingPlan
from chronoc.logs.settings import Settings
from chronoc.logs.shaping import shaped
from chronoc.logs.survey import file_periods
from chronoc.model import LogOptions

SAMPLE = 512
"""The rows of each piece by which long sequences are cut."""
_PERIOD = ("since", "until")


class Job(NamedTuple):
    """What one task reads: `stretches`, or those that are `kept`, with the `names` of their files.

    Once the whole log has settled them, `plans` has the plan of each file by its name, `years` are for
    dates that have none, and `hours` says which of the local times that came twice are the later ones.
    """

    stretches: list[Stretch]
    names: FileNames
    kept: Sequence[Kept] = ()
    plans: Mapping[str, FilePlan] | None = None
    years: pl.Series | None = None
    hours: pl.Series | None = None


class Summary(NamedTuple):
    """What the whole needs to know of a piece.

    `outline` has its types, clock and attributes, and its period if it is `dated`.
    `sequences` has each `name`, with the `rows` kept. A row of `sample` stands for `weight` of those.
    `periods` has the dates of each file, and `repeated` lists the local times that came twice.
    """

    outline: EventLog
    dated: bool
    rows_read: int
    bad_rows: int
    text_bytes: int
    sequences: pl.DataFrame
    sample: pl.DataFrame
    periods: pl.DataFrame
    repeated: pl.DataFrame | None
    notes: list[Note]


class Report(NamedTuple):
    """A piece's summary or error, and the plan that its own rows suggest for the log and for its `files`."""

    outcome: Summary | LogError
    plan: ReadingPlan
    files: dict[str, FilePlan]
    has_numeric_dates: bool
    month_runs: pl.DataFrame | None


@dataclass(frozen=True)
class Reading:
    """How to read any piece: the rows of these `types`, or of all, with the attributes in `settings`."""

    settings: Settings
    types: Collection[str] | None
    plan: ReadingPlan = field(default_factory=ReadingPlan)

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

    def task(self, job: Job) -> Task[Report]:
        return Task(partial(self._read, job._replace(kept=())), job.kept)

    def _with(self, given: dict[str, Any]) -> Settings:
        return replace(self.settings, given=cast(LogOptions, given))

    def _read(self, job: Job, *kept: Stretch) -> Done[Report]:
        later, stretches = (*_PERIOD, "debounce"), (*job.stretches, *kept)
        settings = self._with({key: value for key, value in self.settings.given.items() if key not in later})
        dates = PieceDates(settings, settled=job.hours, years=job.years)
        assembler = Assembler(settings, dates)
        assembler.plan = self.plan
        plans = [(job.plans or {}).get(stretch.name, FilePlan()) for stretch in stretches]

        def report(outcome: Summary | LogError) -> Report:
            files = {one.name: plan for one, plan in zip(stretches, assembler.file_plans, strict=False)}
            return Report(outcome, assembler.plan, files, assembler.has_numeric_dates, dates.month_runs)

        try:
            with held_back() as said:
                whole = assembler.log([one.table(self.settings) for one in stretches], job.names, plans)
        except LogError as error:  # Another piece may settle what this one finds ambiguous.
            return Done(report(error))
        with held_back():
            log = shaped(whole, None, self.period) if len(whole) else whole
        shard = self._needed(log)
        outline = _outline(log, shard)
        summary = Summary(
            replace(outline, observed=whole.observed, sequences=_without_rows(log.sequences.names.clear())),
            len(whole) > 0,
            assembler.rows_read,
            assembler.bad_rows,
            text_bytes(shard.attributes),
            pl.DataFrame({"name": log.sequences.names, "rows": _sizes(shard, len(log.sequences))}),
            _sample(shard, log.sequences.names),
            file_periods(whole if job.names.in_all > 1 else whole.take(np.zeros(0, np.int32))),
            dates.repeated(whole, assembler.rows_read),
            said,
        )
        return Done(report(summary), [(0, Piece(outline, shard))] if len(shard) else [])

    def _needed(self, log: EventLog) -> Shard:
        """The rows of the types. Each attribute is stored, except the date, whose clock may yet change."""
        positions = None
        if self.types is not None and not (wanted := log.types.names.is_in(list(self.types))).all():
            positions = _positions_of(read_only(log.types.codes), read_only(wanted.to_numpy()))

        def narrow(column: NDArray[Any], least: int, most: int) -> Narrow:
            return Narrow.of(column if positions is None else column[positions], least, most)

        rows = Narrow(0, range(len(log)) if positions is None else positions)
        stored = [name for name in log.attribute_names if name not in _date_aliases(log)]
        names = [name for name in self.settings.attributes or () if find(name, log.attribute_names) in stored]
        return Shard(
            narrow(log.dates, floor(log.observed.min or 0), ceil(log.observed.max or 0)),
            narrow(log.types.codes, 0, max(len(log.types) - 1, 0)),
            narrow(log.sequences.codes, 0, max(len(log.sequences) - 1, 0)),
            rows if log.rows is None else narrow(log.rows, 0, int(log.rows.max(initial=0))),
            pl.DataFrame([_stored(log.attribute(name, positions)) for name in sorted(names)]),
        )


@kernel
def _positions_of(codes: Int32s, wanted: Flags) -> Int32s:
    positions, size = np.empty(len(codes), np.int32), 0
    for position in range(len(codes)):
        positions[np.uint64(size)] = position
        size += wanted[np.uint32(codes[position])]
    return positions[:size]


def _stored(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String) if isinstance(cells.dtype, pl.Categorical) else cells


def _date_aliases(log: EventLog) -> dict[str, Alias]:
    return {name: alias for name, alias in log.aliases.items() if alias.of == "dates"}


def _without_rows(names: pl.Series) -> Labels:
    return Labels(np.zeros(0, np.int32), names)


def _outline(log: EventLog, shard: Shard) -> EventLog:
    nothing = np.zeros(0, np.int64)
    return EventLog(
        nothing,
        _without_rows(log.types.names),
        _without_rows(log.sequences.names),
        log.clock,
        log.observed,
        shard.attributes.clear(),
        nothing,
        log.options,
        aliases=_date_aliases(log),
        columns=tuple(dict.fromkeys([*log.columns, *log.attribute_names])),
    )


def _sizes(shard: Shard, sequences: int) -> Int64s:
    return (
        np.array([len(shard)])
        if sequences == 1
        else np.bincount(shard.sequences.offsets, minlength=sequences)
    )


def _sample(shard: Shard, sequences: pl.Series) -> pl.DataFrame:
    size = min(len(shard), SAMPLE)
    positions = np.random.default_rng(0).choice(len(shard), size, replace=False).astype(np.int32)
    codes, dates = (widened([column.at(positions)], np.int64) for column in (shard.sequences, shard.dates))
    weights = np.full(size, len(shard) / max(size, 1))
    return pl.DataFrame({"name": sequences.gather(codes), "date": dates, "weight": weights})
