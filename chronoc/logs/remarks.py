"""Notes on what was chosen, or left out, in reading a log."""

import shlex
from collections.abc import Sequence
from fractions import Fraction

import polars as pl

from chronoc.errors import suggestion
from chronoc.logs.clock import Clock
from chronoc.logs.columns import LIFECYCLE, likely_sequence
from chronoc.logs.gathering import Gathered
from chronoc.logs.names import find
from chronoc.logs.settings import Settings
from chronoc.logs.survey import could_be_another_zone, with_distances
from chronoc.logs.table import quoted
from chronoc.model import spell_delay
from chronoc.progress import Counted, notes


def note_columns(rows: Gathered, settings: Settings, files: int) -> None:
    """Say which columns were found, and where another choice may be what the user means."""
    pattern = rows.tables[0].defaults.get("pattern")
    used = {
        "pattern": [pattern] if pattern else [],
        "time": [name for columns in rows.columns for name in columns.time],
        "event": [name for columns in rows.columns for name in columns.event if name],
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


def _note_lifecycle(rows: Gathered, event: str) -> None:
    frame = rows.tables[0].frame
    if (name := find(LIFECYCLE, frame.columns)) and frame[name].drop_nulls().n_unique() > 1:
        notes.warning(
            "an activity's start and its completion have the same type."
            f" To tell them apart, say --event {shlex.quote(event)} --event {shlex.quote(name)}."
        )


def note_files(periods: pl.DataFrame, clock: Clock, settings: Settings, sources: Sequence[str]) -> None:
    """Point out files that may be in the wrong zone. `periods` are the `file_periods` of the whole log."""
    for glob in settings.zones.unused_globs(sources):
        notes.warning(f"--timezone: no file of the log fits {shlex.quote(glob)}, so its zone is not used.")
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


def note_unmatched(rows: Gathered) -> None:
    strays = [(table.source, table.unmatched) for table in rows.tables if table.unmatched]
    if not strays:
        return
    source, first = strays[0]
    count = sum(unmatched.lines for _, unmatched in strays)
    detail = f"not match the pattern. The first is {source}:{first.first_line}: {quoted(first.text)}"
    notes.warning(Counted(count, "1 line does", "{} lines do", detail))
