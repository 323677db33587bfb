"""A log that has been read piece by piece: what is known of the whole, and where its rows are kept."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from math import ceil, floor
from typing import Any, cast

import numpy as np
import polars as pl

from chronoc.errors import LimitError, LogError
from chronoc.jit import Int64s
from chronoc.logs.building import FileNames, period_of
from chronoc.logs.clock import MAX_SPAN, Clock
from chronoc.logs.eventlog import EventLog
from chronoc.logs.labels import Labels
from chronoc.logs.numbers import merged_spellings
from chronoc.logs.settings import Settings
from chronoc.logs.shaping import shaped
from chronoc.logs.sources import note_blanks
from chronoc.logs.summary import note_files
from chronoc.model import LogOptions, parse_delay
from chronoc.partitioned.chunks import (
    ChunkReader,
    ChunkReport,
    ChunkSummary,
    Job,
    candidate_plans,
    file_plans,
    settled_hours,
    settled_years,
)
from chronoc.partitioned.files import FileRange, files_on
from chronoc.partitioned.packing import codes_in
from chronoc.partitioned.resources import row_bytes, size_text
from chronoc.partitioned.runners import Done, Kept, Runner, Task
from chronoc.partitioned.worker_messages import say_once
from chronoc.progress import notes, stage
from chronoc.streaming.carrying import on_clock, shared_clock

_SPARE_NAMES = 1_000_000
_SMALL = 8
"""Files that are so many times smaller than a task share one."""


@dataclass(frozen=True)
class ChunkedLog:
    """`outline` is the log without its rows, and `sizes` has those of each sequence.

    Each of the `pieces` comes with the number of its first row. `sample` has the `name` of the sequence and
    the `date` of some rows, each of which stands for `weight`.
    """

    runner: Runner
    reading: ChunkReader
    outline: EventLog
    pieces: list[tuple[Kept, int]]
    sizes: Int64s
    sample: pl.DataFrame
    row_bytes: int

    def sample_in(self, sequences: Labels) -> pl.DataFrame:
        """The sample, with the `code` of each row among these."""
        return self.sample.with_columns(code=codes_in(sequences, self.sample["name"])).filter(
            pl.col("code") >= 0
        )


def scatter(runner: Runner, names: Sequence[str], reading: ChunkReader) -> ChunkedLog:
    files = files_on(runner, names, reading.settings)
    logs = [file for file in files if file.kind != "blank"]
    note_blanks([file.name for file in files if file.kind == "blank"], others=bool(logs))
    jobs = _jobs(runner, logs, reading.settings)
    results, sizes = _read_by_one_plan(runner, jobs, reading)
    summaries = _checked(results)
    spellings = merged_spellings(done.answer.plan.spellings for done in results)
    outline = replace(_outline(summaries, sizes["name"], reading), spellings=spellings)
    periods = pl.concat(_on_clock(one.periods, one, outline.clock, "first", "last") for one in summaries)
    note_files(periods, outline.clock, reading.settings, [file.name for file in logs])
    firsts = np.cumsum([0, *(summary.rows_read for summary in summaries)]).tolist()
    pieces = [(kept, firsts[number]) for number, done in enumerate(results) for _, kept in done.kept]
    sample = pl.concat(_on_clock(one.sample, one, outline.clock, "date") for one in summaries)
    rows, text = sizes["rows"].to_numpy(), sum(summary.text_bytes for summary in summaries)
    each = row_bytes(outline.attributes.width, text, int(rows.sum()))
    return ChunkedLog(runner, reading, outline, pieces, rows, sample, each)


def _jobs(runner: Runner, files: Sequence[FileRange], settings: Settings) -> list[Job]:
    size = runner.room.task(sum(file.work for file in files))
    texts = (file for file in files if file.work > size and file.kind != "rows")
    cuts = runner.run(Task(partial(_cut, file, size, runner.room.most, settings)) for file in texts)
    jobs: list[Job] = []
    names, work = FileNames.of([file.name for file in files]), size
    for file, name, stem in zip(files, names.files, names.stems, strict=True):
        own = FileNames([name], [stem], len(files))
        if file.work > size:
            if file.kind == "rows":
                jobs += [Job([stretch], own) for stretch in file.cut(size, settings)]
            else:
                jobs += [Job([], own, [kept]) for _, kept in next(cuts).kept]
            work = size
        elif file.work * _SMALL < size and work + file.work <= size // 2:
            jobs[-1].stretches.append(file)
            jobs[-1].names.files.append(name)
            jobs[-1].names.stems.append(stem)
            work += file.work
        else:
            jobs.append(Job([file], own))
            work = file.work if file.work * _SMALL < size else size
    return jobs


def _cut(file: FileRange, size: int, most: int, settings: Settings) -> Done[None]:
    def checked(stretch: FileRange) -> FileRange:
        if stretch.kind == "whole" and stretch.work > most:
            raise LimitError(
                f"{file.name} would take about {size_text(file.work)} to read, and only Parquet, Arrow, CSV"
                " and JSON Lines can be read in pieces. Split it, or raise --memory."
            )
        return stretch

    return Done(None, enumerate(map(checked, file.cut(size, settings))))


def _read(
    runner: Runner, jobs: Sequence[Job], reading: ChunkReader
) -> tuple[list[Done[ChunkReport]], pl.DataFrame]:
    """Each piece's report, and the sizes of the sequences, which are added up as they come."""
    results, sizes = [], pl.DataFrame(schema={"name": pl.String, "rows": pl.Int64})
    distinct = 0
    with stage("reading the log", len(jobs)) as advance:
        for answer, kept in runner.run(map(reading.task, jobs)):
            if isinstance(summary := answer.outcome, ChunkSummary):
                sizes = pl.concat([sizes, summary.sequences])
                answer = answer._replace(outcome=summary._replace(sequences=sizes.clear()))
            if len(sizes) > 2 * distinct + _SPARE_NAMES:
                sizes = sizes.group_by("name").sum()
                distinct = len(sizes)
            results.append(Done(answer, kept))
            advance(1)
    ordered = Labels.encode(sizes["name"])
    rows = np.bincount(ordered.codes, sizes["rows"].to_numpy(), len(ordered)).astype(np.int64)
    return results, pl.DataFrame({"name": ordered.names, "rows": rows})


def _read_by_one_plan(
    runner: Runner, jobs: Sequence[Job], reading: ChunkReader
) -> tuple[list[Done[ChunkReport]], pl.DataFrame]:
    """Read the pieces, and read them again each time that the whole log settles what one had to guess."""
    results, sizes = _read(runner, jobs, reading)
    # Columns are settled before dates, since a piece may have taken its dates from another column.
    if plans := file_plans([done.answer for done in results]):
        jobs = [job._replace(plans=own) for job, own in zip(jobs, plans, strict=True)]
        results.clear()
        results, sizes = _read(runner, jobs, reading)
    if candidates := candidate_plans([done.answer for done in results]):
        results.clear()
        reading = _best_reading(runner, jobs, [replace(reading, plan=plan) for plan in candidates])
        results, sizes = _read(runner, jobs, reading)
    if len(jobs) > 1 and (
        years := settled_years([done.answer.month_runs for done in results], reading.settings)
    ):
        jobs = [job._replace(years=own) for job, own in zip(jobs, years, strict=True)]
        results.clear()
        results, sizes = _read(runner, jobs, reading)
    summaries = _checked(results)
    say_once(summary.notes for summary in summaries)
    if hours := settled_hours([summary.repeated for summary in summaries], reading.settings):
        results.clear()
        results, sizes = _read(runner, [job._replace(hours=hours[n]) for n, job in enumerate(jobs)], reading)
    return results, sizes


def _best_reading(runner: Runner, jobs: Sequence[Job], readings: Sequence[ChunkReader]) -> ChunkReader:
    """As in memory, the order of day and month is the one that leaves the fewest dates unreadable."""
    if len(readings) == 1:
        return readings[0]

    def bad_rows(reading: ChunkReader) -> int:
        settings = Settings.of({**reading.settings.given, "skip_bad_rows": True}, ())
        results, _ = _read(runner, jobs, replace(reading, settings=settings, types=()))
        return sum(summary.bad_rows for summary in _checked(results))

    (fewest, best), (next_fewest, rival), *_ = sorted((bad_rows(one), n) for n, one in enumerate(readings))
    if fewest == next_fewest:
        first, second = (readings[number].plan.day_order for number in (best, rival))
        raise LogError(
            f"day and month cannot be told apart: as many dates are {first} as are {second}."
            f" Say --time-format {first} or --time-format {second}."
        )
    return readings[best]


def _checked(results: Sequence[Done[ChunkReport]]) -> list[ChunkSummary]:
    summaries = []
    for done in results:
        if isinstance(outcome := done.answer.outcome, LogError):
            raise outcome
        summaries.append(outcome)
    return summaries


def _outline(summaries: Sequence[ChunkSummary], sequences: pl.Series, reading: ChunkReader) -> EventLog:
    dated = [summary.outline for summary in summaries if summary.dated]
    logs = dated or [summaries[0].outline]
    clock, nothing = _shared_clock(logs), logs[0].sequences.codes
    ends = [end * log.clock.tick / clock.tick for log in logs for end in _ends(log)]
    outline = replace(
        logs[0],
        types=Labels(nothing, Labels.encode(pl.concat(log.types.names for log in logs)).names),
        sequences=Labels(nothing, sequences),
        clock=clock,
        observed=period_of(pl.Series([floor(min(ends)), ceil(max(ends))], dtype=pl.Int128), clock),
        attributes=_attributes(logs, reading),
        options=_options(logs, reading),
        columns=tuple(dict.fromkeys(name for summary in summaries for name in summary.outline.columns)),
    )
    if not dated:
        notes.warning("the log has no events")
    elif not len(sequences):
        period = " to ".join(str(clock.plain_date(int(end))) for end in _ends(outline))
        notes.warning(f"--since and --until leave no event: the log runs from {period}")
    return shaped(outline, None, reading.period)


def _ends(log: EventLog) -> tuple[Fraction, Fraction]:
    return log.observed.min or Fraction(0), log.observed.max or Fraction(0)


def _shared_clock(logs: Sequence[EventLog]) -> Clock:
    clock = logs[0].clock
    for log in logs:
        clock = shared_clock(clock, log)
    if len({log.clock.zone for log in logs}) > 1:
        clock = replace(clock, zone="UTC")
    places, largest = clock.places, max(abs(end) * log.clock.tick for log in logs for end in _ends(log))
    while not clock.timed and clock.places and largest / clock.tick > MAX_SPAN // 2:
        clock = replace(clock, places=clock.places - 1)
    if clock.places < places:
        notes.warning(f"dates are rounded to {clock.places} decimal places, the most that 64 bits hold")
    return clock


def _attributes(logs: Sequence[EventLog], reading: ChunkReader) -> pl.DataFrame:
    """An attribute is text unless all pieces store it alike."""
    types: dict[str, Any] = {}
    for name, dtype in (column for log in logs for column in log.attributes.schema.items()):
        types[name] = dtype if types.get(name, dtype) == dtype else pl.String
    if "debounce" in reading.settings.given:
        types["repeats"] = pl.UInt32
    return pl.DataFrame(schema=types)


def _options(logs: Sequence[EventLog], reading: ChunkReader) -> LogOptions:
    """As for a log that is read at once, the columns are named if all pieces agree on them."""
    each = [cast(dict[str, Any], log.options) for log in logs]
    options = {key: value for own in each for key, value in own.items()}
    for role in ("time", "event", "sequence"):
        if any(own.get(role) != options.get(role) for own in each):
            del options[role]
    if (debounce := reading.settings.given.get("debounce")) is not None:
        options["debounce"] = str(parse_delay(debounce))
    return cast(LogOptions, options)


def _on_clock(frame: pl.DataFrame, summary: ChunkSummary, clock: Clock, *dates: str) -> pl.DataFrame:
    """A frame of a piece, with its columns of `dates` in the ticks of `clock`."""
    return frame.with_columns(
        pl.Series(name, on_clock(replace(summary.outline, dates=frame[name].to_numpy()), clock).dates)
        for name in dates
    )
