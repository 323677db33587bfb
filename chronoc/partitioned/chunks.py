"""Reading one chunk by the log's plan, and keeping only the rows and attributes that are needed.

Each chunk reports what it had to guess, such as its columns' roles or the order of day and month. Chunks
nearly always agree. If they do not, a plan is settled from all the reports and they are read again.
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
from chronoc.logs.case_values import CaseValues, earliest_values
from chronoc.logs.categorical import Categorical
from chronoc.logs.eventlog import Alias, EventLog
from chronoc.logs.names import find
from chronoc.logs.numbers import thousands_in
from chronoc.logs.plan import FilePlan, ReadingPlan
from chronoc.logs.settings import Settings
from chronoc.logs.shaping import shaped
from chronoc.logs.summary import file_periods
from chronoc.model import LogOptions
from chronoc.partitioned.chunk_dates import ChunkDateReader
from chronoc.partitioned.files import FileRange
from chronoc.partitioned.packing import Chunk, PackedColumn, PackedRows, unpack_columns
from chronoc.partitioned.resources import text_bytes
from chronoc.partitioned.runners import Handle, Task, TaskResult
from chronoc.partitioned.worker_messages import WorkerMessage, captured_messages

SAMPLE_ROWS = 512
"""How many rows are sampled from each chunk, to choose where long sequences are cut."""
_PERIOD = ("since", "until")


class ChunkJob(NamedTuple):
    """What one task reads: file `ranges`, or handles on `stored` ones, with the `names` of their files.

    The other fields are set for a second reading. `plans` has each file's plan by name, `years` completes
    dates that have no year, and `hours` says which repeated local times are in the second hour.
    """

    ranges: list[FileRange]
    names: FileNames
    stored: Sequence[Handle] = ()
    plans: Mapping[str, FilePlan] | None = None
    years: pl.Series | None = None
    hours: pl.Series | None = None


class ChunkSummary(NamedTuple):
    """What the calling process needs to know of a chunk.

    `outline` has its types, clock and attributes, and its period if it is `dated`. `sequences` has each
    `name` with its number of `rows`. A row of `sample` stands for `weight` rows. `periods` has the first and
    last date of each file, and `repeated` lists the ambiguous local times. `case_values` has each
    sequence's earliest value of the `case:` attributes.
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
    case_values: dict[str, pl.DataFrame]


class ChunkReport(NamedTuple):
    """A chunk's summary or error, and the plan that its rows suggest for the log and for its `files`."""

    outcome: ChunkSummary | LogError
    plan: ReadingPlan
    files: dict[str, FilePlan]
    has_numeric_dates: bool
    month_runs: pl.DataFrame | None


@dataclass(frozen=True)
class ChunkReader:
    """Reads any chunk: the rows of these `types`, or of all, with the attributes in `settings`."""

    settings: Settings
    types: Collection[str] | None
    plan: ReadingPlan = field(default_factory=ReadingPlan)
    case_values: CaseValues = field(default_factory=dict)

    def __post_init__(self) -> None:
        given = self.settings.given
        if "debounce" in given and (others := [key for key in ("end", *_PERIOD) if key in given]):
            raise OptionError(
                f"a log that is read in chunks cannot take --debounce with --{others[0]}."
                " Leave one out, or give one machine the --memory to hold the log."
            )

    def only(self, *keys: str) -> Settings:
        """The settings with only these options."""
        return self._with({key: value for key, value in self.settings.given.items() if key in keys})

    @property
    def period(self) -> Settings:
        return self.only(*_PERIOD)

    def task(self, job: ChunkJob) -> Task[ChunkReport]:
        return Task(partial(self._read, job._replace(stored=())), job.stored)

    def _with(self, given: dict[str, Any]) -> Settings:
        filters = self.settings.filters if "where" in given else ()
        return replace(self.settings, given=cast(LogOptions, given), filters=filters)

    def _read(self, job: ChunkJob, *stored: FileRange) -> TaskResult[ChunkReport]:
        later, ranges = (*_PERIOD, "debounce"), (*job.ranges, *stored)
        settings = self._with({key: value for key, value in self.settings.given.items() if key not in later})
        dates = ChunkDateReader(settings, settled=job.hours, years=job.years)
        builder = LogBuilder(settings, dates)
        builder.plan, builder.case_values = self.plan, self.case_values
        plans = [(job.plans or {}).get(one.name, FilePlan()) for one in ranges]

        def report(outcome: ChunkSummary | LogError) -> ChunkReport:
            files = {one.name: plan for one, plan in zip(ranges, builder.file_plans, strict=False)}
            return ChunkReport(outcome, builder.plan, files, builder.has_numeric_dates, dates.month_runs)

        try:
            with captured_messages() as messages:
                whole = builder.log([one.table(self.settings) for one in ranges], job.names, plans)
        except LogError as error:  # Another chunk may settle what this one finds ambiguous.
            return TaskResult(report(error))
        with captured_messages():
            log = shaped(whole, None, self.period) if len(whole.unfiltered or whole) else whole
        packed, unfiltered = self._needed(log), whole if whole.unfiltered is None else whole.unfiltered
        outline = _outline(log, packed)
        summary = ChunkSummary(
            replace(outline, observed=whole.observed, sequences=_without_rows(log.sequences.names.clear())),
            len(unfiltered) > 0,
            builder.rows_read,
            builder.bad_rows,
            text_bytes(packed.attributes),
            pl.DataFrame({"name": log.sequences.names, "rows": _sizes(packed, len(log.sequences))}),
            _sample(packed, log.sequences.names),
            file_periods(whole if job.names.in_all > 1 else whole.take(np.zeros(0, np.int32))),
            dates.repeated(whole, builder.rows_read),
            messages,
            earliest_values(unfiltered, self.settings.attributes),
        )
        return TaskResult(report(summary), [(0, Chunk(outline, packed))] if len(packed) else [])

    def _needed(self, log: EventLog) -> PackedRows:
        """The rows of the wanted types. Attributes are stored, except dates, whose clock may change."""
        positions = None
        if self.types is not None and not (wanted := log.types.names.is_in(list(self.types))).all():
            positions = _positions_of(read_only(log.types.codes), read_only(wanted.to_numpy()))

        def pack(column: NDArray[Any], least: int, most: int) -> PackedColumn:
            return PackedColumn.of(column if positions is None else column[positions], least, most)

        rows = PackedColumn(0, range(len(log)) if positions is None else positions)
        stored = [name for name in log.attribute_names if name not in _date_aliases(log)]
        asked = log.attributes.columns if self.settings.attributes is None else self.settings.attributes
        names = [name for name in asked if find(name, log.attribute_names) in stored]
        return PackedRows(
            pack(log.dates, floor(log.observed.min or 0), ceil(log.observed.max or 0)),
            pack(log.types.codes, 0, max(len(log.types) - 1, 0)),
            pack(log.sequences.codes, 0, max(len(log.sequences) - 1, 0)),
            rows if log.rows is None else pack(log.rows, 0, int(log.rows.max(initial=0))),
            pl.DataFrame([_as_stored(log.attribute(name, positions)) for name in sorted(names)]),
        )


@kernel
def _positions_of(codes: Int32s, wanted: Flags) -> Int32s:
    positions, size = np.empty(len(codes), np.int32), 0
    for position in range(len(codes)):
        positions[np.uint64(size)] = position
        size += wanted[np.uint32(codes[position])]
    return positions[:size]


def _as_stored(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String) if isinstance(cells.dtype, pl.Categorical) else cells


def _date_aliases(log: EventLog) -> dict[str, Alias]:
    return {name: alias for name, alias in log.aliases.items() if alias.of == "dates"}


def _without_rows(names: pl.Series) -> Categorical:
    return Categorical(np.zeros(0, np.int32), names)


def _outline(log: EventLog, packed: PackedRows) -> EventLog:
    nothing = np.zeros(0, np.int64)
    return EventLog(
        nothing,
        _without_rows(log.types.names),
        _without_rows(log.sequences.names),
        log.clock,
        log.observed,
        packed.attributes.clear(),
        nothing,
        log.options,
        aliases=_date_aliases(log),
        columns=tuple(dict.fromkeys([*log.columns, *log.attribute_names])),
    )


def _sizes(packed: PackedRows, sequences: int) -> Int64s:
    return (
        np.array([len(packed)])
        if sequences == 1
        else np.bincount(packed.sequences.offsets, minlength=sequences)
    )


def _sample(packed: PackedRows, sequences: pl.Series) -> pl.DataFrame:
    size = min(len(packed), SAMPLE_ROWS)
    positions = np.random.default_rng(0).choice(len(packed), size, replace=False).astype(np.int32)
    codes, dates = (
        unpack_columns([column.at(positions)], np.int64) for column in (packed.sequences, packed.dates)
    )
    weights = np.full(size, len(packed) / max(size, 1))
    return pl.DataFrame({"name": sequences.gather(codes), "date": dates, "weight": weights})


def file_plans(reports: Sequence[ChunkReport]) -> list[dict[str, FilePlan]]:
    """For each chunk, the plans of its files. Empty if the chunks of each file agree on its columns."""
    suggested = defaultdict(list)
    for name, plan in (file for report in reports for file in report.files.items()):
        suggested[name].append(plan)
    plans = {name: FilePlan.of_parts(own) for name, own in suggested.items()}
    agree = all(
        suggestion.roles == own[0].roles and (suggestion.roles or suggestion.columns == plans[name].columns)
        for name, own in suggested.items()
        for suggestion in own
    )
    return [] if agree else [{name: plans[name] for name in report.files} for report in reports]


def candidate_plans(reports: Sequence[ChunkReport]) -> list[ReadingPlan]:
    """The plan to read the dates by, or one for each order of day and month that some chunk showed.

    There is none if every chunk read its dates as the whole log would.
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
