"""The first pass: reads a log's files in chunks, and gathers what is known of the whole log."""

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
from chronoc.logs.case_values import settled_values
from chronoc.logs.categorical import Categorical
from chronoc.logs.clock import MAX_SPAN, Clock
from chronoc.logs.eventlog import EventLog
from chronoc.logs.joining import shared_clock, ticks_on
from chronoc.logs.numbers import merged_spellings
from chronoc.logs.reading import note_blanks
from chronoc.logs.settings import Settings
from chronoc.logs.shaping import require_filtered_attributes, shaped
from chronoc.logs.summary import note_files
from chronoc.logs.templates.tables import TextSample, may_learn, sample_of, with_learnt_templates
from chronoc.model import LogOptions, parse_delay
from chronoc.partitioned.chunk_dates import settled_hours, settled_years
from chronoc.partitioned.chunks import (
    ChunkJob,
    ChunkReader,
    ChunkReport,
    ChunkSummary,
    candidate_plans,
    file_plans,
)
from chronoc.partitioned.files import FileRange, list_files
from chronoc.partitioned.packing import codes_in
from chronoc.partitioned.resources import row_bytes, size_text
from chronoc.partitioned.runners import Handle, Runner, Task, TaskResult
from chronoc.partitioned.worker_messages import captured_messages, log_once
from chronoc.progress import notes, stage

_SPARE_NAMES = 1_000_000
"""The chunks' lists of sequences are merged whenever about this many repeats have built up."""
_SMALL = 8
"""Files that are this many times smaller than a task are grouped into one."""


@dataclass(frozen=True)
class ChunkedLog:
    """`outline` is the log without its rows, and `sizes` has the number of rows of each sequence.

    Each of the `chunks` is a handle on a `Chunk`, with the number of its first row. `sample` has the sequence
    `name` and the `date` of some rows, each of which stands for `weight` rows.
    """

    runner: Runner
    reader: ChunkReader
    outline: EventLog
    chunks: list[tuple[Handle, int]]
    sizes: Int64s
    sample: pl.DataFrame
    row_bytes: int

    def sample_in(self, sequences: Categorical) -> pl.DataFrame:
        """The sampled rows of these sequences, with the `code` of each."""
        return self.sample.with_columns(code=codes_in(sequences, self.sample["name"])).filter(
            pl.col("code") >= 0
        )


def read_chunks(runner: Runner, names: Sequence[str], reader: ChunkReader) -> ChunkedLog:
    """Read the files in chunks, which stay with the runner."""
    files = list_files(runner, names, reader.settings)
    logs = [file for file in files if file.kind != "blank"]
    note_blanks([file.name for file in files if file.kind == "blank"], others=bool(logs))
    jobs = _jobs(runner, logs, reader.settings)
    has_text = reader.settings.templates or any(file.dialect and file.dialect.pattern for file in logs)
    if has_text and may_learn(reader.settings):
        tasks = (Task(partial(_text_samples, reader.settings, *job.ranges), job.stored) for job in jobs)
        samples = (sample for result in runner.run(tasks) for sample in result.answer)
        reader = replace(reader, settings=with_learnt_templates(reader.settings, samples))
    results, sizes = _read_by_one_plan(runner, jobs, reader)
    summaries = _summaries_or_error(results)
    spellings = merged_spellings(result.answer.plan.spellings for result in results)
    outline = replace(_outline(summaries, sizes["name"], reader), spellings=spellings)
    periods = pl.concat(_on_clock(one.periods, one, outline.clock, "first", "last") for one in summaries)
    note_files(periods, outline.clock, reader.settings, [file.name for file in logs])
    firsts = np.cumsum([0, *(summary.rows_read for summary in summaries)]).tolist()
    chunks = [
        (handle, firsts[number]) for number, result in enumerate(results) for _, handle in result.stored
    ]
    sample = pl.concat(_on_clock(one.sample, one, outline.clock, "date") for one in summaries)
    rows, text = sizes["rows"].to_numpy(), sum(summary.text_bytes for summary in summaries)
    each = row_bytes(outline.attributes.width, text, int(rows.sum()))
    return ChunkedLog(runner, reader, outline, chunks, rows, sample, each)


def _text_samples(settings: Settings, *ranges: FileRange) -> TaskResult[list[TextSample | None]]:
    with captured_messages():  # They are given when the chunk is read for its rows.
        return TaskResult([sample_of(one.table(settings), settings) for one in ranges])


def _jobs(runner: Runner, files: Sequence[FileRange], settings: Settings) -> list[ChunkJob]:
    """Large files are split and small ones grouped, so that the tasks are of about one size."""
    size = runner.budget.task_size(sum(file.memory for file in files))
    texts = (file for file in files if file.memory > size and file.kind != "rows")
    splits = runner.run(Task(partial(_split, file, size, runner.budget.limit, settings)) for file in texts)
    jobs: list[ChunkJob] = []
    names, memory = FileNames.of([file.name for file in files]), size
    for file, name, stem in zip(files, names.files, names.stems, strict=True):
        own = FileNames([name], [stem], len(files))
        if file.memory > size:
            if file.kind == "rows":
                jobs += [ChunkJob([chunk], own) for chunk in file.split(size, settings)]
            else:
                jobs += [ChunkJob([], own, [handle]) for _, handle in next(splits).stored]
            memory = size
        elif file.memory * _SMALL < size and memory + file.memory <= size // 2:
            jobs[-1].ranges.append(file)
            jobs[-1].names.files.append(name)
            jobs[-1].names.stems.append(stem)
            memory += file.memory
        else:
            jobs.append(ChunkJob([file], own))
            memory = file.memory if file.memory * _SMALL < size else size
    return jobs


def _split(file: FileRange, size: int, limit: int, settings: Settings) -> TaskResult[None]:
    def checked(chunk: FileRange) -> FileRange:
        if chunk.kind == "whole" and chunk.memory > limit:
            raise LimitError(
                f"{file.name} would take about {size_text(file.memory)} to read, and only Parquet, Arrow, CSV"
                " and JSON Lines can be read in chunks. Split it, or raise --memory."
            )
        return chunk

    return TaskResult(None, enumerate(map(checked, file.split(size, settings))))


def _read(
    runner: Runner, jobs: Sequence[ChunkJob], reader: ChunkReader
) -> tuple[list[TaskResult[ChunkReport]], pl.DataFrame]:
    """Each chunk's report, and the number of rows of each sequence."""
    results, sizes = [], pl.DataFrame(schema={"name": pl.String, "rows": pl.Int64})
    distinct = 0
    with stage("reading the log", len(jobs)) as advance:
        for answer, stored in runner.run(map(reader.task, jobs)):
            if isinstance(summary := answer.outcome, ChunkSummary):
                sizes = pl.concat([sizes, summary.sequences])
                answer = answer._replace(outcome=summary._replace(sequences=sizes.clear()))
            if len(sizes) > 2 * distinct + _SPARE_NAMES:
                sizes = sizes.group_by("name").sum()
                distinct = len(sizes)
            results.append(TaskResult(answer, stored))
            advance(1)
    ordered = Categorical.encode(sizes["name"])
    rows = np.bincount(ordered.codes, sizes["rows"].to_numpy(), len(ordered)).astype(np.int64)
    return results, pl.DataFrame({"name": ordered.names, "rows": rows})


def _read_by_one_plan(
    runner: Runner, jobs: Sequence[ChunkJob], reader: ChunkReader
) -> tuple[list[TaskResult[ChunkReport]], pl.DataFrame]:
    """Read the chunks, and again whenever the whole log settles something that one guessed."""
    results, sizes = _read(runner, jobs, reader)
    # Columns are settled before dates, since a chunk may have taken its dates from another column.
    if plans := file_plans([result.answer for result in results]):
        jobs = [job._replace(plans=own) for job, own in zip(jobs, plans, strict=True)]
        results.clear()
        results, sizes = _read(runner, jobs, reader)
    if candidates := candidate_plans([result.answer for result in results]):
        results.clear()
        reader = _best_reader(runner, jobs, [replace(reader, plan=plan) for plan in candidates])
        results, sizes = _read(runner, jobs, reader)
    if len(jobs) > 1 and (
        years := settled_years([result.answer.month_runs for result in results], reader.settings)
    ):
        jobs = [job._replace(years=own) for job, own in zip(jobs, years, strict=True)]
        results.clear()
        results, sizes = _read(runner, jobs, reader)
    summaries = _summaries_or_error(results)
    log_once(summary.notes for summary in summaries)
    if hours := settled_hours([summary.repeated for summary in summaries], reader.settings):
        jobs = [job._replace(hours=hours[n]) for n, job in enumerate(jobs)]
        results.clear()
        results, sizes = _read(runner, jobs, reader)
    if case_values := settled_values([one.case_values for one in _summaries_or_error(results)]):
        results.clear()
        results, sizes = _read(runner, jobs, replace(reader, case_values=case_values))
    return results, sizes


def _best_reader(runner: Runner, jobs: Sequence[ChunkJob], readers: Sequence[ChunkReader]) -> ChunkReader:
    """As in memory, the order of day and month is the one that leaves the fewest dates unreadable."""
    if len(readers) == 1:
        return readers[0]

    def bad_rows(reader: ChunkReader) -> int:
        settings = Settings.of({**reader.settings.given, "skip_bad_rows": True}, ())
        results, _ = _read(runner, jobs, replace(reader, settings=settings, types=()))
        return sum(summary.bad_rows for summary in _summaries_or_error(results))

    (fewest, best), (next_fewest, rival), *_ = sorted((bad_rows(one), n) for n, one in enumerate(readers))
    if fewest == next_fewest:
        first, second = (readers[number].plan.day_order for number in (best, rival))
        raise LogError(
            f"day and month cannot be told apart: as many dates are {first} as are {second}."
            f" Say --time-format {first} or --time-format {second}."
        )
    return readers[best]


def _summaries_or_error(results: Sequence[TaskResult[ChunkReport]]) -> list[ChunkSummary]:
    summaries = []
    for result in results:
        if isinstance(outcome := result.answer.outcome, LogError):
            raise outcome
        summaries.append(outcome)
    return summaries


def _outline(summaries: Sequence[ChunkSummary], sequences: pl.Series, reader: ChunkReader) -> EventLog:
    dated = [summary.outline for summary in summaries if summary.dated]
    logs = dated or [summaries[0].outline]
    clock, nothing = _shared_clock(logs), logs[0].sequences.codes
    ends = [end * log.clock.tick / clock.tick for log in logs for end in _ends(log)]
    outline = replace(
        logs[0],
        types=Categorical(nothing, Categorical.encode(pl.concat(log.types.names for log in logs)).names),
        sequences=Categorical(nothing, sequences),
        clock=clock,
        observed=period_of(pl.Series([floor(min(ends)), ceil(max(ends))], dtype=pl.Int128), clock),
        attributes=_attributes(logs, reader),
        options=_options(logs, reader),
        columns=tuple(dict.fromkeys(name for summary in summaries for name in summary.outline.columns)),
    )
    if not dated:
        notes.warning("the log has no events")
    elif not len(sequences) and reader.settings.filters:
        require_filtered_attributes(outline, reader.settings)
        notes.warning("--where leaves no event")
    elif not len(sequences):
        period = " to ".join(str(clock.plain_date(int(end))) for end in _ends(outline))
        notes.warning(f"--since and --until leave no event: the log runs from {period}")
    return shaped(outline, None, reader.period)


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


def _attributes(logs: Sequence[EventLog], reader: ChunkReader) -> pl.DataFrame:
    """An attribute keeps its data type if all chunks agree on it, and is text otherwise."""
    types: dict[str, Any] = {}
    for name, dtype in (column for log in logs for column in log.attributes.schema.items()):
        types[name] = dtype if types.get(name, dtype) == dtype else pl.String
    if "debounce" in reader.settings.given:
        types["repeats"] = pl.UInt32
    return pl.DataFrame(schema=types)


def _options(logs: Sequence[EventLog], reader: ChunkReader) -> LogOptions:
    """The options that were used. As in memory, a column is named only if all chunks agree on it."""
    each = [cast(dict[str, Any], log.options) for log in logs]
    options = {key: value for own in each for key, value in own.items()}
    for role in ("time", "event", "sequence", *["pattern"] * ("templates" in options)):
        if any(own.get(role) != options.get(role) for own in each):
            del options[role]
    if (debounce := reader.settings.given.get("debounce")) is not None:
        options["debounce"] = str(parse_delay(debounce))
    return cast(LogOptions, options)


def _on_clock(frame: pl.DataFrame, summary: ChunkSummary, clock: Clock, *dates: str) -> pl.DataFrame:
    """A chunk's frame, with its columns of `dates` in the ticks of `clock`."""
    return frame.with_columns(
        pl.Series(name, ticks_on(frame[name].to_numpy(), summary.outline.clock, clock)) for name in dates
    )
