"""Derived rows: one for each match of a part, and a copy of a neighbour's row.

They are added to the log under types of their own before the kernel runs, which takes them as any others.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from chronoc.arrays import stable_order
from chronoc.errors import LimitError, OptionError, SpecError
from chronoc.jit import Int32s, Int64s
from chronoc.logs.categorical import Categorical
from chronoc.logs.eventlog import EventLog
from chronoc.logs.joining import stacked
from chronoc.logs.names import find, folded
from chronoc.logs.numbers import thousands_in
from chronoc.logs.settings import as_names
from chronoc.logs.topology import Adjacency, Topology
from chronoc.model import Chronicle
from chronoc.model.chronicle import ALL_DERIVED, DURATION, NEIGHBOUR_ID, NEIGHBOUR_PREFIX, PART_PREFIX
from chronoc.recognition.matches import Matches
from chronoc.recognition.nesting import hidden_columns, is_hidden, shown_types

MOST_COPIES = 10_000_000
"""The most copies of neighbours' rows that are made at once."""


class DerivedLevel(NamedTuple):
    """Derived rows that need only those of earlier levels: matches of `parts`, or `copied` types."""

    parts: Sequence[Chronicle] = ()
    copied: Sequence[str] = ()


def levels(chronicles: Collection[Chronicle], types: Collection[str]) -> list[DerivedLevel]:
    """What the chronicles need and a log of these `types` lacks, in the order in which to derive it."""
    derived = [chronicle for chronicle in chronicles if chronicle.is_derived]
    if not derived or ALL_DERIVED in types:
        return []
    parts = {part.name: part for chronicle in derived for part in chronicle.all_parts}
    selectors = [one for chronicle in (*derived, *parts.values()) for one in chronicle.selectors]
    for selector in selectors:
        if selector.chronicle and selector.part is None:
            raise SpecError(f'there is no chronicle "{selector.chronicle}". Give it with those that use it.')
    at_neighbours = [selector for selector in selectors if selector.at_neighbour]

    def copies(names: Iterable[str]) -> DerivedLevel:
        missing = (name for name in dict.fromkeys(names) if NEIGHBOUR_PREFIX + name not in types)
        return DerivedLevel(
            copied=[n for n in missing if any(s.takes(NEIGHBOUR_PREFIX + n) for s in at_neighbours)]
        )

    named = [name for selector in at_neighbours for name in selector.types]
    found = [copies([*named, *(name for name in types if not name.startswith(PART_PREFIX))])]
    for depth in sorted({part.depth for part in parts.values()}):
        own = [part for part in parts.values() if part.depth == depth]
        found.append(DerivedLevel([part for part in own if PART_PREFIX + part.name not in types]))
        found.append(copies(PART_PREFIX + part.name for part in own))
    return [level for level in found if level.parts or level.copied]


def used_attributes(chronicles: Iterable[Chronicle], shown: Iterable[str]) -> list[str]:
    return list(dict.fromkeys([*shown, *(name for chronicle in chronicles for name in chronicle.attributes)]))


def derived_attributes(chronicles: Collection[Chronicle]) -> list[str]:
    """The attributes that the chronicles' derived rows have, although the log may lack them."""
    has_parts, has_copies = (
        any(one.parts for one in chronicles),
        any(one.needs_topology for one in chronicles),
    )
    return [DURATION] * has_parts + [NEIGHBOUR_ID] * has_copies


def _base_columns(attributes: Iterable[str]) -> set[str]:
    """The folded names of the attributes, without `lower:`."""
    return {folded(name.rpartition("lower:")[2]) for name in attributes}


def _describes_sequence(attribute: str) -> bool:
    return "case:" in attribute.lower()


def id_columns(log: EventLog) -> Sequence[str]:
    """The columns that the ids of the log's sequences were read from."""
    return as_names(log.options.get("sequence"))


def part_rows(
    matches: Matches, shown: Sequence[str] = (), used: Sequence[str] = (), ids: Sequence[str] = ()
) -> EventLog:
    """A row for each match of a part, at its last date, with its key and its `duration`.

    It has the number of the match's last row in its own sequence, which orders the rows of one date.
    It keeps the `case:` attributes that are stored or `used`, and those of the id columns `ids` that are
    used. Results can show the `shown` attributes of the part's own events.
    """
    part, log = matches.chronicle, matches.log
    closing = _closing_positions(matches)
    ends = matches.ends
    if (order := _ties_by_number(matches.sequences, ends, log.row_numbers(closing))) is not None:
        matches, closing = matches.at(order), closing[order]
    bases = _base_columns(used)
    kept = [*filter(_describes_sequence, [*log.attributes.columns, *used])]
    kept += [name for name in ids if folded(name) in bases]
    columns = {name: log.attribute(name, closing) for name in kept if log.has_attribute(name)}
    columns |= {name: log.attribute(name, matches.positions[0]) for name in part.same}
    columns = {name: cells for name, cells in columns.items() if folded(name) != DURATION}
    columns[DURATION] = _durations(pl.Series(ends - matches.dates.min(axis=0)), log)
    columns |= hidden_columns([rows for _, rows in matches.events()], ends, shown)
    types = Categorical(np.zeros(len(ends), np.int32), pl.Series([PART_PREFIX + part.name]))
    return EventLog(
        ends,
        types,
        Categorical(matches.sequences, log.sequences.names),
        log.clock,
        log.observed,
        pl.DataFrame(columns),
        log.row_numbers(closing),
        spellings=log.spellings,
    )


def _ties_by_number(sequences: Int32s, dates: Int64s, numbers: Int64s) -> Int64s | None:
    """The order that sorts each run of one sequence and date by number. None if they are all sorted."""
    ties = np.flatnonzero(dates[1:] == dates[:-1])
    ties = ties[sequences[ties] == sequences[ties + 1]]
    if (numbers[ties] <= numbers[ties + 1]).all():
        return None
    order, tied = np.arange(len(dates)), np.union1d(ties, ties + 1)
    order[tied] = tied[np.lexsort((numbers[tied], dates[tied], sequences[tied]))]
    return order


def _closing_positions(matches: Matches) -> Int32s:
    """The position of each match's last row in its own sequence: by date, then by row number."""
    events = matches.chronicle.events
    first, *others = (number for number, event in enumerate(events) if not event.selector.at_neighbour)
    closing: Int32s = matches.positions[first]
    dates, number_of = matches.dates[first], matches.log.row_numbers
    for event in others:
        positions, own = matches.positions[event], matches.dates[event]
        later, tied = own > dates, np.flatnonzero(own == dates)
        later[tied] = number_of(positions[tied]) > number_of(closing[tied])
        closing, dates = np.where(later, positions, closing), np.maximum(own, dates)
    return closing


def _durations(ticks: pl.Series, log: EventLog) -> pl.Series:
    """Durations as numbers, in the spelling of the log's own `duration` column if it has one."""
    if not log.clock.places:
        return ticks
    numbers: pl.Series = ticks / 10**log.clock.places
    if not thousands_in(log.spelling(DURATION)):
        return numbers
    # In such a column 1.234 might be read as 1234. With a fourth decimal, it cannot.
    return numbers.cast(pl.String).str.replace(r"(\.[0-9]{3})$", "${1}0")


def required_topology(topology: Topology | None, chronicles: Iterable[Chronicle]) -> Topology:
    if topology is None:
        name = next(chronicle.name for chronicle in chronicles if chronicle.needs_topology)
        raise OptionError(
            f'"{name}" has `at: neighbour`. Say which sequences are neighbours with --topology.'
        )
    return topology


def positions_of(log: EventLog, types: Collection[str]) -> Int32s:
    wanted = log.types.names.is_in(list(types)).to_numpy()
    if not wanted.any():
        return np.zeros(0, np.int32)
    return np.flatnonzero(wanted.take(log.types.codes)).astype(np.int32)


def neighbour_rows(
    log: EventLog, types: Sequence[str], links: Adjacency, used: Sequence[str] = ()
) -> EventLog:
    """A copy of each row of these `types` in each neighbour of its sequence, in the order of the rows.

    A copy has its row's number and stored attributes, and `neighbour:id`. The `used` attributes that
    depend on the row's real type, sequence or file are stored too.
    """
    positions = positions_of(log, types)
    _require_few_copies(log, positions, links)
    positions = positions[stable_order(log.row_numbers(positions))]
    sources, targets = links.expanded(log.sequences.codes.take(positions))
    bases = _base_columns(used)
    names = [*log.attributes.columns, *filter(_describes_sequence, used)]
    names += [name for name in log.attribute_names if folded(name) in bases and not _is_the_date(log, name)]
    names = [name for name in dict.fromkeys(names) if name != NEIGHBOUR_ID]
    cells = [log.attribute(name, positions) for name in names if log.has_attribute(name)]
    cells.append(log.sequences.text(positions).alias(NEIGHBOUR_ID))
    codes = log.types.names.replace_strict(list(types), range(len(types)), default=0, return_dtype=pl.Int32)
    return EventLog(
        log.dates.take(positions).take(sources),
        Categorical(
            codes.to_numpy().take(log.types.codes.take(positions)).take(sources),
            pl.Series([NEIGHBOUR_PREFIX + name for name in types]),
        ),
        Categorical(targets, log.sequences.names),
        log.clock,
        log.observed,
        pl.DataFrame(cells)[sources],
        log.row_numbers(positions).take(sources),
        spellings=log.spellings,
    )


def _is_the_date(log: EventLog, name: str) -> bool:
    return name in log.aliases and log.aliases[name].of == "dates"


def _require_few_copies(log: EventLog, positions: Int32s, links: Adjacency) -> None:
    copies = np.bincount(log.sequences.codes.take(positions), minlength=len(log.sequences)) * links.degrees
    if copies.sum() > MOST_COPIES:
        hub = int(copies.argmax())
        types = shown_types(log.types.text(positions).unique(maintain_order=True))
        raise LimitError(
            f"`at: neighbour` needs {copies.sum():,} copies of rows, past the limit of {MOST_COPIES:,}."
            f' Sequence "{log.sequences.names[hub]}" makes {copies[hub]:,} of them, for its'
            f" {links.degrees[hub]:,} neighbours. Leave it out of the topology, take fewer types than"
            f" {', '.join(types.head(5))}, or take a shorter period with --since and --until."
        )


def with_rows(log: EventLog, derived: Sequence[EventLog]) -> EventLog:
    """The log followed by derived rows, which have its clock and sequence codes, and types of their own.

    The log's rows keep their positions and type codes. An attribute is empty in the rows that lack it.
    """
    if not derived:
        return log
    logs = [log, *derived]
    firsts = np.cumsum([len(one.types) for one in logs], dtype=np.int32)
    types = [log.types.codes, *(one.types.codes + first for one, first in zip(derived, firsts, strict=False))]
    names = pl.concat([one.types.names for one in logs])
    stored = list(log.attributes.columns)
    for name in (name for one in derived for name in one.attributes.columns):
        if name not in stored and (_is_exact(name) or find(name, stored) is None):
            stored.append(name)
    aliases = {
        name: alias._replace(by_code=alias.by_code.extend_constant(None, len(names) - len(alias.by_code)))
        if alias.by_code is not None
        else alias
        for name, alias in log.aliases.items()
    }
    files = None
    if log.files is not None:  # Derived rows are in no file, unless they store its name.
        nowhere = np.full(sum(map(len, derived)), len(log.files), np.int32)
        files = Categorical(np.append(log.files.codes, nowhere), log.files.names.extend_constant(None, 1))
    return replace(
        log,
        dates=np.concatenate([one.dates for one in logs]),
        types=Categorical(np.concatenate(types), names),
        sequences=Categorical(np.concatenate([one.sequences.codes for one in logs]), log.sequences.names),
        attributes=pl.DataFrame([_column(name, logs) for name in stored]),
        rows=np.concatenate([one.row_numbers() for one in logs]),
        aliases=aliases,
        files=files,
        unfiltered=log if log.unfiltered is None else log.unfiltered,
    )


def _is_exact(name: str) -> bool:
    """Whether an attribute must not be taken for a column that is spelled alike, such as `neighbour_id`."""
    return name == NEIGHBOUR_ID or is_hidden(name)


def _column(name: str, logs: Sequence[EventLog]) -> pl.Series:
    """One attribute of the logs, end to end. The pieces are not copied."""
    has = [name in log.attributes if _is_exact(name) else log.has_attribute(name) for log in logs]
    cells = [log.attribute(name) if held else None for log, held in zip(logs, has, strict=True)]
    like = next(one for one in cells if one is not None)
    return stacked(
        [like.clear(len(log)) if one is None else one for log, one in zip(logs, cells, strict=True)]
    )
