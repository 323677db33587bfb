"""What `recognize` shows in a terminal."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl
from rich.console import Group, RenderableType

from chronoc.model.delays import spell_delay
from chronoc.recognition.matches import Matches
from chronoc.recognition.outcomes import Recognition
from chronoc.views.terminal import counted, line, spell_date, table

FIRST_FEW = 5


def summary(
    outcomes: Sequence[Recognition], sequences: int, with_matches: bool, attributes: Sequence[str]
) -> Group:
    parts: list[RenderableType] = [_counts(outcomes, sequences), *_shares(outcomes)]
    matching = [outcome for outcome in outcomes if outcome.count and with_matches]
    shown = FIRST_FEW if len(matching) <= FIRST_FEW else 2
    for outcome in matching:
        first = next(outcome.batches()).at(slice(shown))
        which = f"first {len(first)} of {outcome.count:,}" if outcome.count > len(first) else "all"
        parts += [line(), line(f"{outcome.chronicle.name} ({which})", "bold"), _matches(first, attributes)]
    if any(outcome.count > shown for outcome in matching):
        parts += [line(), line("For every match, add -o FILE.csv or --format jsonl.", "dim")]
    if any(len(outcome.undecided) for outcome in outcomes):
        hint = "Undecided: a count's period runs past the log. --closed says that nothing happened there."
        parts += [line(), line(hint, "dim")]
    return Group(*parts)


def sequence_lists(
    outcomes: Sequence[Recognition], listed: pl.DataFrame, sequences: int, which: str
) -> Group:
    parts: list[RenderableType] = [_counts(outcomes, sequences), *_shares(outcomes)]
    for outcome in outcomes:
        rows = listed.filter(pl.col("chronicle") == outcome.chronicle.name)
        event = outcome.per.event if outcome.per else None
        names = [_listed_sequence(row, event) for row in rows.iter_rows(named=True)]
        title = f"{outcome.chronicle.name}: {counted(len(names), f'{which} sequence')}"
        parts += [line(), line(title, "bold"), *([line("\n".join(names))] if names else [])]
    return Group(*parts)


def _counts(outcomes: Sequence[Recognition], sequences: int) -> RenderableType:
    columns: dict[str, Sequence[object]] = {
        "chronicle": [outcome.chronicle.name for outcome in outcomes],
        "matches": [outcome.count for outcome in outcomes],
        f"sequences (of {sequences:,})": [len(outcome.matching) for outcome in outcomes],
    }
    if any(outcome.chronicle.counts for outcome in outcomes):
        columns["undecided"] = [len(outcome.undecided) for outcome in outcomes]
    if any(outcome.chronicle.signals for outcome in outcomes):
        columns["signals"] = [", ".join(outcome.chronicle.signals) for outcome in outcomes]
    return table(list(columns), zip(*columns.values(), strict=True))


def _shares(outcomes: Sequence[Recognition]) -> list[RenderableType]:
    shares = [line(f"{outcome.chronicle.name}: {outcome.share}") for outcome in outcomes if outcome.share]
    return [line(), *shares] if shares else []


def _listed_sequence(row: dict[str, Any], event: str | None) -> str:
    rows = f": {row['per.matched']:,} of {row['per.rows']:,} {event} rows match" if event else ""
    return f"{row['sequence']}{rows}" + " (undecided)" * bool(row["undecided"])


def _matches(matches: Matches, attributes: Sequence[str]) -> RenderableType:
    """Each match as its first date, then how long after that each event came."""
    chronicle, log = matches.chronicle, matches.log
    starts = matches.dates.min(axis=0)
    columns: dict[str, Sequence[object]] = {
        "sequence": log.sequences.names.gather(matches.sequences).to_list()
    }
    columns |= {name: log.attribute(name, matches.positions[0]).to_list() for name in chronicle.same}
    columns["start"] = [spell_date(log.clock, date) for date in starts.tolist()]
    headers, cells = [*columns, *chronicle.positions], list(columns.values())
    cells += [list(_events(matches, number, attributes)) for number in range(len(chronicle.events))]
    if matches.repeats is not None:
        headers.append("repeats")
        cells.append(matches.repeats.tolist())
    return table(headers, zip(*cells, strict=True))


def _events(matches: Matches, event: int, attributes: Sequence[str]) -> Iterator[str]:
    log, positions = matches.log, matches.positions[event]
    details = [log.attribute(name, positions) for name in attributes]
    for number, ticks in enumerate(matches.dates[event] - matches.dates.min(axis=0)):
        values = (f" {cells.name}={cells[number]}" for cells in details if cells[number] is not None)
        yield "+" + spell_delay(log.clock.delay(ticks), log.clock.timed) + "".join(values)
