"""Summary statistics of a log, and the notes on what was chosen or left out in reading it."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import polars as pl

from chronoc.errors import suggestion
from chronoc.logs.categorical import Categorical
from chronoc.logs.clock import Clock
from chronoc.logs.columns import LIFECYCLE, likely_sequence
from chronoc.logs.content import plain_name
from chronoc.logs.eventlog import EventLog
from chronoc.logs.formats.presets import PRESETS
from chronoc.logs.names import find
from chronoc.logs.settings import Settings
from chronoc.logs.stacking import StackedTables
from chronoc.logs.table import Unmatched
from chronoc.model import spell_delay
from chronoc.model.rounding import MAGNITUDES, round_down
from chronoc.progress import Counted, notes
from chronoc.text import quoted

BURST_SIZE = 5
"""The fewest events in a burst. Its gaps are at most a tenth of the mean, which chance seldom gives."""
_MOST_FILES = 0.6
"""The share of files that must agree on a period for another file to stand out."""
_HOUR = 3600
_ROTATION_MARKS = re.compile(
    r"(?:19|20)[0-9]{2}[-_./]?[01][0-9][-_./]?[0-3][0-9](?:[-_T./]?[0-9]{2}){0,3}"
    r"|(?<=[A-Za-z])\.[0-9]+(?=$|\.[A-Za-z])"
)


@dataclass(frozen=True)
class LogSummary:
    """The statistics that `inspect` shows. Dates and delays are in ticks.

    `files` has the columns of `with_distances`. `types` has `type`, `events`, `sequences`, `bursts`,
    `in_bursts` and `largest_burst`, commonest first. `sizes` are the least, median and greatest number of
    events in a sequence. `equal_dates` counts the events that share their date with another of their
    sequence.
    """

    files: pl.DataFrame
    types: pl.DataFrame
    sequences: int
    sizes: tuple[int, int, int]
    equal_dates: int
    median_gap: int | None
    burst_gap: int


def survey(log: EventLog) -> LogSummary:
    timeline = log.timeline()
    sizes = np.diff(timeline.starts)
    sequences = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    events = pl.DataFrame({"sequence": sequences, "type": timeline.types, "date": timeline.dates})
    gaps = events.select(_gap_after("sequence")).to_series()
    tied = (gaps == 0).fill_null(False)
    burst_gap = round_down(int((gaps.mean() or 0) / 10), log.clock, MAGNITUDES)  # type: ignore[operator, arg-type]
    sizes = np.sort(sizes[sizes > 0])
    return LogSummary(
        with_distances(file_periods(log), log.clock),
        _types(events, log.types, burst_gap),
        len(sizes),
        (int(sizes[0]), int(sizes[len(sizes) // 2]), int(sizes[-1])) if len(sizes) else (0, 0, 0),
        int((tied | tied.shift(-1, fill_value=False)).sum()),
        _median(gaps.filter(gaps > 0)) if (gaps > 0).any() else None,
        burst_gap,
    )


def _gap_after(*keys: str) -> pl.Expr:
    """The delay since the row before, if that has the same `keys`."""
    return pl.when(*(pl.col(key) == pl.col(key).shift() for key in keys)).then(pl.col("date").diff())


def _median(ticks: pl.Series) -> int:
    return int(np.partition(ticks.to_numpy(), len(ticks) // 2)[len(ticks) // 2])


def _types(events: pl.DataFrame, types: Categorical, burst_gap: int) -> pl.DataFrame:
    opens = (_gap_after("type", "sequence") > burst_gap).fill_null(True)
    runs = (
        events.sort("type", maintain_order=True)
        .with_row_index("place")
        .filter(opens)
        .with_columns(size=pl.col("place").shift(-1, fill_value=events.height) - pl.col("place"))
    )
    bursts = pl.col("size").filter(pl.col("size") >= BURST_SIZE)
    counts = runs.group_by("type").agg(
        events=pl.sum("size"),
        sequences=pl.n_unique("sequence"),
        bursts=bursts.len(),
        in_bursts=bursts.sum(),
        largest_burst=bursts.max(),
    )
    counts = counts.sort("events", "type", descending=[True, False])
    return counts.with_columns(type=types.names.gather(counts["type"]))


def file_periods(log: EventLog) -> pl.DataFrame:
    """Each `file` with its number of `events`, and its `first` and `last` dates."""
    names = log.files or Categorical.constant("log", len(log))
    files = (
        pl.DataFrame({"file": names.codes, "date": log.dates})
        .group_by("file", maintain_order=True)
        .agg(events=pl.len(), first=pl.min("date"), last=pl.max("date"))
    )
    return files.with_columns(file=names.names.gather(files["file"]))


def with_distances(files: pl.DataFrame, clock: Clock) -> pl.DataFrame:
    """`file_periods` with `apart`: how long after the others a file ends, if its period stands out.

    Files whose names differ only by a date or a rotation number count as one.
    """
    families = pl.Series(
        "family", [_ROTATION_MARKS.sub("", plain_name(name)) for name in files["file"]], pl.String
    )
    files = files.with_columns(families)
    periods = files.group_by("family", maintain_order=True).agg(pl.min("first"), pl.max("last"))
    hour = _HOUR * 10**clock.places if clock.timed else None
    apart = _apart_from_most(periods, hour) if periods.height > 2 else _apart_from_one(periods, hour)
    distances = periods.select("family", apart=apart.cast(pl.Int64))
    return files.join(distances, "family", "left", maintain_order="left").drop("family")


def could_be_another_zone(ticks: int, clock: Clock) -> bool:
    """Whether two time zones can be about this far apart."""
    return clock.timed and 0.75 * _HOUR <= abs(clock.delay(ticks)) <= 26 * _HOUR


def _apart_from_most(periods: pl.DataFrame, hour: int | None) -> pl.Expr:
    first, last = _median(periods["first"]), _median(periods["last"])
    together = (periods["first"] <= last) & (periods["last"] >= first)
    # Files that follow one another have no common period for one to stand out from.
    if together.sum() < _MOST_FILES * periods.height:
        return pl.lit(None)
    starts, ends, stands_out = periods["first"] - first, periods["last"] - last, ~together
    if hour is not None:
        # A long file in another zone overlaps the others, but both its ends are moved alike.
        aligned = (starts.abs() <= hour // 4) & (ends.abs() <= hour // 4)
        if aligned.sum() >= _MOST_FILES * periods.height:
            stands_out |= ((starts - ends).abs() <= hour // 4) & (ends.abs() >= hour * 3 // 4)
    return pl.when(stands_out).then(ends)


def _apart_from_one(periods: pl.DataFrame, hour: int | None) -> pl.Expr:
    """Of two files, the second stands out if the gap between them is long, and longer than either file."""
    if periods.height < 2 or hour is None:
        return pl.lit(None)
    (_, first, last), (_, other_first, other_last) = periods.rows()
    gap = max(first, other_first) - min(last, other_last)
    longest = max(last - first, other_last - other_first, hour // 2)
    is_apart = gap > longest and abs(other_last - last) <= 15 * hour  # Daily files are further apart.
    return pl.lit(pl.Series([None, other_last - last if is_apart else None], dtype=pl.Int64))


def note_columns(rows: StackedTables, settings: Settings, files: int) -> None:
    """Say which columns were found, and where another choice may be what the user means."""
    pattern = rows.tables[0].defaults.get("pattern")
    used = {
        "pattern": [pattern] if pattern and pattern in PRESETS else [],
        "time": [name for columns in rows.columns for name in columns.time],
        "event": [
            name for columns in rows.columns for name in columns.event if name and not settings.templates
        ],
        "sequence": [columns.sequence for columns in rows.columns if columns.sequence],
    }
    found = {role: dict.fromkeys(names) for role, names in used.items() if role not in settings.given}
    flags = [f"--{role} {shlex.quote(name)}" for role, names in found.items() for name in names]
    clauses = [f"using {' '.join(flags)}"] if flags else []
    if found.get("sequence") == {}:
        whole = "each file is" if files > 1 else "the log is"
        likely = likely_sequence(rows.column_names)
        hint = f" (--sequence {shlex.quote(likely)} would part it)" if likely and not pattern else ""
        clauses.append(f"{whole} one sequence{hint}")
    if clauses:
        notes.info("; ".join(clauses))
    for place, name in enumerate(settings.event):
        if not any(columns.event[place] for columns in rows.columns):
            hint = suggestion(name, rows.column_names)
            notes.warning(f'--event: there is no column "{name}", so types are made without it.{hint}')
    if not settings.event:
        _note_lifecycle(rows, used["event"][0])


def _note_lifecycle(rows: StackedTables, event: str) -> None:
    frame = rows.tables[0].frame
    if (name := find(LIFECYCLE, frame.columns)) and frame[name].drop_nulls().n_unique() > 1:
        notes.warning(
            "an activity's start and its completion have the same type."
            f" To tell them apart, say --event {shlex.quote(event)} --event {shlex.quote(name)}."
        )


def note_files(periods: pl.DataFrame, clock: Clock, settings: Settings, sources: Sequence[str]) -> None:
    """Warn of files that may be in the wrong zone. `periods` are the `file_periods` of the whole log."""
    for glob in settings.zones.unused_globs(sources):
        notes.warning(f"--timezone: no file of the log fits {shlex.quote(glob)}, so its zone is not used.")
    if periods.height < 2:
        return
    distances = with_distances(periods, clock).drop_nulls("apart").select("file", "apart")
    apart = {file: ticks for file, ticks in distances.iter_rows() if could_be_another_zone(ticks, clock)}
    if not apart:
        return
    file, ticks = next(iter(apart.items()))
    distance = spell_delay(Fraction(round(clock.delay(abs(ticks)) / 60) * 60), True)
    others = [name for name in apart if name != file]
    also = f" So {'do' if others[1:] else 'does'} {', '.join(others[:5])}{', ...' * (len(others) > 5)}."
    notes.warning(
        f"{file} lies apart from the rest of the log:"
        f" it ends {distance} {'later' if ticks > 0 else 'earlier'}."
        f"{also * bool(others)} If it is in another time zone, say --timezone {shlex.quote(f'{file}=ZONE')},"
        " and --timezone ZONE for the other files."
    )


def note_unmatched(rows: StackedTables) -> None:
    if found := _first_left_out((table.source, table.unmatched) for table in rows.tables):
        notes.warning(Counted(found[0], "1 line does", "{} lines do", f"not match the pattern. {found[1]}"))
    if found := _first_left_out((table.source, table.lost_repeats) for table in rows.tables):
        detail = f"a message that was not read, so the repeats are left out. {found[1]}."
        remedy = "If the log was rotated, name the file before it too."
        notes.warning(Counted(found[0], "1 line repeats", "{} lines repeat", f"{detail} {remedy}"))


def _first_left_out(by_file: Iterable[tuple[str, Unmatched | None]]) -> tuple[int, str] | None:
    """How many lines were left out of all files, and a sentence about the first."""
    if not (found := [(source, lines) for source, lines in by_file if lines]):
        return None
    source, first = found[0]
    count = sum(left_out.lines for _, left_out in found)
    return count, f"The first is {source}:{first.first_line}: {quoted(first.text)}"
