"""The first pass: each chunk of the files is read by one plan, and cut down to the rows needed.

Each chunk lists what it had to guess. The lists of the whole log settle it, and the chunks are read again.

Pieces nearly always agree, and are then read once. If they do not, they are read again by the plan.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import ceil, floor
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from chronoc.errors import LogError, OptionError
from chronoc.jit import Flags, Int32s, Int64s, kernel, read_only
from chronoc.logs.building import FileNames, LogBuilder
from chronoc.logs.dates import DateReader, Dates, Origins, instants_in
from chronoc.logs.datetimes import years_of
from chronoc.logs.eventlog import Alias, EventLog
from chronoc.logs.labels import Labels
from chronoc.logs.names import find
from chronoc.logs.numbers import thousands_in
from chronoc.logs.plan import FilePlan, ReadingPlan
from chronoc.logs.settings import Settings
from chronoc.logs.shaping import shaped
from chronoc.logs.summary import file_periods
from chronoc.model import LogOptions
from chronoc.partitioned.files import FileRange
from chronoc.partitioned.packing import Chunk, Narrow, PackedRows, widened
from chronoc.partitioned.resources import text_bytes
from chronoc.partitioned.runners import Done, Kept, Task
from chronoc.partitioned.worker_messages import WorkerMessage, held_back


@dataclass
class ChunkDateReader(DateReader):
    """Reads a chunk with what `settled_hours` and `settled_years` gave it, if anything.

    `month_runs` is what `settled_years` needs. It is set even if reading fails for a wrongly guessed year.
    """

    settled: pl.Series | None = None
    years: pl.Series | None = None
    month_runs: pl.DataFrame | None = field(default=None, init=False)
    _twice: list[pl.DataFrame] = field(default_factory=list, init=False)

    def read(self, column: pl.Series, origins: Origins) -> Dates:
        ticks, clock = dates = super().read(column, origins)
        first: Any = ticks.min()
        if self.month_runs is None and clock.timed and first is not None:
            year = clock.dates(pl.Series([first])).dt.year().cast(pl.Int64)
            self.month_runs = year.to_frame("dated_year")
        return dates

    def _years(self, runs: pl.DataFrame, dated_year: int | None, origins: Origins) -> pl.Series:
        # A file is listed twice if it has end dates, whose years are counted apart.
        sources = pl.DataFrame({"source": origins.sources or [""] * (runs["file"].to_numpy().max() + 1)})
        files = sources.with_columns(turn=pl.int_range(pl.len()).over("source")).to_struct()
        self.month_runs = runs.with_columns(
            file=files.gather(runs["file"]), dated_year=pl.lit(dated_year, pl.Int64)
        )
        return super()._years(runs, dated_year, origins) if self.years is None else self.years

    def _instants(self, local: pl.Series, zone: str, origins: Origins) -> pl.Series:
        first = _earliest(local, zone)
        last = local.dt.replace_time_zone(zone, ambiguous="latest", non_existent="null")
        if (cells := (first != last).arg_true()).is_empty():
            return first
        twice = pl.DataFrame({"cell": cells, "local": local.gather(cells), "run": origins.runs()[cells]})
        heads = twice.select(pl.struct("run", pl.col("local").dt.date()).is_first_distinct()).to_series()
        places = pl.repeat("", len(cells), eager=True).scatter(
            heads.arg_true(), [origins.place(cell) for cell in cells.filter(heads)]
        )
        before = sum(map(len, self._twice))
        self._twice.append(twice.with_columns(place=places, zone=pl.lit(zone)))
        if self.settled is None:
            return first
        later = cells.filter(self.settled.slice(before, len(cells)))
        return first.scatter(later, last.gather(later))

    def repeated(self, log: EventLog, rows: int) -> pl.DataFrame | None:
        """Each `local` time with its `zone`, its `run` (a sequence in a file) and the first's `place`."""
        if not self._twice or not len(log):
            return None
        twice = pl.concat(self._twice)
        is_end, row = np.divmod(twice["cell"].to_numpy(), rows)
        positions = row if log.rows is None else np.minimum(log.rows.searchsorted(row), len(log) - 1)
        own = log.take(positions.astype(np.int32))
        assert own.files is not None
        run = pl.DataFrame({"file": own.files.text(), "sequence": own.sequences.text(), "end": is_end})
        return twice.with_columns(run=run.to_struct())


def settled_hours(chunks: Sequence[pl.DataFrame | None], settings: Settings) -> list[pl.Series | None]:
    """Whether each of a chunk's `repeated` times is in the second hour. Empty if none is."""
    if all(chunk is None for chunk in chunks):
        return []
    times = pl.concat((chunk for chunk in chunks if chunk is not None), how="vertical_relaxed")
    runs = times["run"].rank("dense").to_numpy()
    origins = Origins(lambda: runs, lambda: runs, times["place"].item)
    later = pl.repeat(False, len(times), eager=True)
    for zone in times["zone"].unique().sort():
        local = times["local"].set(times["zone"] != zone, None)
        later |= instants_in(local, zone, origins).ne_missing(_earliest(local, zone))
    return _for_each(chunks, later) if later.any() else []


def settled_years(chunks: Sequence[pl.DataFrame | None], settings: Settings) -> list[pl.Series | None]:
    """The year of each of a chunk's `month_runs`. Empty if every date has its year."""
    yearless = [chunk if chunk is not None and "rows" in chunk else None for chunk in chunks]
    if all(chunk is None for chunk in yearless):
        return []
    runs = pl.concat(chunk for chunk in yearless if chunk is not None)
    dated = [year for chunk in chunks if chunk is not None and (year := chunk["dated_year"][0])]
    runs = runs.with_columns(pl.col("file").rank("dense"))
    return _for_each(yearless, years_of(runs, settings.year, min(dated, default=None))[0])


def _for_each(chunks: Sequence[pl.DataFrame | None], values: pl.Series) -> list[pl.Series | None]:
    """`values`, one for each row of the `chunks`, cut where they were joined."""
    ends = np.cumsum([0 if chunk is None else len(chunk) for chunk in chunks]).tolist()
    pairs = zip(chunks, ends, strict=True)
    return [None if chunk is None else values[end - len(chunk) : end] for chunk, end in pairs]


def _earliest(local: pl.Series, zone: str) -> pl.Series:
    return local.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")


SAMPLE = 512
"""The rows of each piece by which long sequences are cut."""
_PERIOD = ("since", "until")


class Job(NamedTuple):
    """What one task reads: `stretches`, or those that are `kept`, with the `names` of their files.

    Once the whole log has settled them, `plans` has the plan of each file by its name, `years` are for
    dates that have none, and `hours` says which of the local times that came twice are the later ones.
    """

    stretches: list[FileRange]
    names: FileNames
    kept: Sequence[Kept] = ()
    plans: Mapping[str, FilePlan] | None = None
    years: pl.Series | None = None
    hours: pl.Series | None = None


class ChunkSummary(NamedTuple):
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
    notes: list[WorkerMessage]


class ChunkReport(NamedTuple):
    """A piece's summary or error, and the plan that its own rows suggest for the log and for its `files`."""

    outcome: ChunkSummary | LogError
    plan: ReadingPlan
    files: dict[str, FilePlan]
    has_numeric_dates: bool
    month_runs: pl.DataFrame | None


@dataclass(frozen=True)
class ChunkReader:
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

    def task(self, job: Job) -> Task[ChunkReport]:
        return Task(partial(self._read, job._replace(kept=())), job.kept)

    def _with(self, given: dict[str, Any]) -> Settings:
        return replace(self.settings, given=cast(LogOptions, given))

    def _read(self, job: Job, *kept: FileRange) -> Done[ChunkReport]:
        later, stretches = (*_PERIOD, "debounce"), (*job.stretches, *kept)
        settings = self._with({key: value for key, value in self.settings.given.items() if key not in later})
        dates = ChunkDateReader(settings, settled=job.hours, years=job.years)
        assembler = LogBuilder(settings, dates)
        assembler.plan = self.plan
        plans = [(job.plans or {}).get(stretch.name, FilePlan()) for stretch in stretches]

        def report(outcome: ChunkSummary | LogError) -> ChunkReport:
            files = {one.name: plan for one, plan in zip(stretches, assembler.file_plans, strict=False)}
            return ChunkReport(outcome, assembler.plan, files, assembler.has_numeric_dates, dates.month_runs)

        try:
            with held_back() as said:
                whole = assembler.log([one.table(self.settings) for one in stretches], job.names, plans)
        except LogError as error:  # Another piece may settle what this one finds ambiguous.
            return Done(report(error))
        with held_back():
            log = shaped(whole, None, self.period) if len(whole) else whole
        shard = self._needed(log)
        outline = _outline(log, shard)
        summary = ChunkSummary(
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
        return Done(report(summary), [(0, Chunk(outline, shard))] if len(shard) else [])

    def _needed(self, log: EventLog) -> PackedRows:
        """The rows of the types. Each attribute is stored, except the date, whose clock may yet change."""
        positions = None
        if self.types is not None and not (wanted := log.types.names.is_in(list(self.types))).all():
            positions = _positions_of(read_only(log.types.codes), read_only(wanted.to_numpy()))

        def narrow(column: NDArray[Any], least: int, most: int) -> Narrow:
            return Narrow.of(column if positions is None else column[positions], least, most)

        rows = Narrow(0, range(len(log)) if positions is None else positions)
        stored = [name for name in log.attribute_names if name not in _date_aliases(log)]
        names = [name for name in self.settings.attributes or () if find(name, log.attribute_names) in stored]
        return PackedRows(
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


def _outline(log: EventLog, shard: PackedRows) -> EventLog:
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


def _sizes(shard: PackedRows, sequences: int) -> Int64s:
    return (
        np.array([len(shard)])
        if sequences == 1
        else np.bincount(shard.sequences.offsets, minlength=sequences)
    )


def _sample(shard: PackedRows, sequences: pl.Series) -> pl.DataFrame:
    size = min(len(shard), SAMPLE)
    positions = np.random.default_rng(0).choice(len(shard), size, replace=False).astype(np.int32)
    codes, dates = (widened([column.at(positions)], np.int64) for column in (shard.sequences, shard.dates))
    weights = np.full(size, len(shard) / max(size, 1))
    return pl.DataFrame({"name": sequences.gather(codes), "date": dates, "weight": weights})


def file_plans(reports: Sequence[ChunkReport]) -> list[dict[str, FilePlan]]:
    """The plans of each piece's files, or nothing if the pieces of every file gave it the same roles."""
    parts = defaultdict(list)
    for name, plan in (file for report in reports for file in report.files.items()):
        parts[name].append(plan)
    plans = {name: FilePlan.of_parts(own) for name, own in parts.items()}
    agree = all(
        part.roles == own[0].roles and (part.roles or part.columns == plans[name].columns)
        for name, own in parts.items()
        for part in own
    )
    return [] if agree else [{name: plans[name] for name in report.files} for report in reports]


def candidate_plans(reports: Sequence[ChunkReport]) -> list[ReadingPlan]:
    """The plan to read the dates by, or one for each order of day and month that some piece showed.

    There is none if every piece read its dates as the whole log would.
    """
    plans = [report.plan for report in reports]
    orders = list(dict.fromkeys(plan.day_order for plan in plans if plan.day_order))
    dated = [report for report in reports if report.plan.timed is not None]
    spelling = frozenset[str]().union(*(plan.date_spelling for plan in plans))
    thousands = thousands_in(spelling).items()
    mixed_kinds = len({report.plan.timed for report in dated}) > 1
    failed = not all(isinstance(report.outcome, ChunkSummary) for report in reports)
    misspelled = any(not thousands_in(plan.date_spelling).items() <= thousands for plan in plans)
    if not (len(orders) > 1 or (orders and failed) or mixed_kinds or misspelled):
        return []
    # The first rows tell the kind. Numbers such as 20240301 are date-times only if all of them are like it.
    timed = not dated[0].has_numeric_dates if mixed_kinds else None
    return [ReadingPlan(timed, order, spelling) for order in orders] or [ReadingPlan(timed, None, spelling)]
