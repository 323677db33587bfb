"""Matches as columns, and as frames: flat for tables, nested for JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from chronoc.arrays import Order, followed_by, order_by, run_starts, stable_order
from chronoc.jit import Flags, Int32s, Int64s, lean_kernel
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle
from chronoc.model.network import ticks_at_most
from chronoc.recognition.annotations import annotations
from chronoc.recognition.domains import Rows, key_codes
from chronoc.recognition.nesting import EventRows
from chronoc.recognition.problem import clipped


@dataclass(frozen=True, eq=False)
class Matches:
    """One chronicle's matches. Event e of match m has the position `positions[e, m]` and the date `dates[e,
    m]`.

    Dates are in ticks. Matches are sorted by sequence, then by last date, then by each event's date and
    row. After a cooldown, `repeats` is how many later matches were folded into each, and `last` is when
    they end.
    """

    chronicle: Chronicle
    log: EventLog
    positions: Int32s
    dates: Int64s
    sequences: Int32s
    repeats: Int64s | None = None
    last: Int64s | None = None

    def __len__(self) -> int:
        return len(self.sequences)

    @property
    def ends(self) -> Int64s:
        """The last date of each match."""
        ends: Int64s = self.dates.max(axis=0)
        return ends

    def events(self) -> Iterator[tuple[str, EventRows]]:
        """The name and the rows of each event."""
        for event, positions, dates in zip(self.chronicle.events, self.positions, self.dates, strict=True):
            yield event.name, EventRows(event.selector, self.log, positions, dates)

    def at(self, chosen: Order | Flags) -> "Matches":
        def part(column: Any) -> Any:
            if isinstance(chosen, slice) or chosen.dtype == np.bool_:
                return column[..., chosen]
            return column.take(chosen, axis=-1)  # several times as fast as indexing

        return replace(self, **{name: part(getattr(self, name)) for name in self._columns})

    @property
    def _columns(self) -> list[str]:
        return ["positions", "dates", "sequences"] + ["repeats", "last"] * (self.repeats is not None)

    @classmethod
    def none(cls, chronicle: Chronicle, log: EventLog) -> "Matches":
        shape = (len(chronicle.events), 0)
        return cls(
            chronicle, log, np.zeros(shape, np.int32), np.zeros(shape, np.int64), np.zeros(0, np.int32)
        )

    @classmethod
    def joined(cls, parts: Sequence["Matches"]) -> "Matches":
        """One or more batches of one chronicle's matches, end to end."""
        if len(parts) == 1:
            return parts[0]
        names = parts[0]._columns
        columns: dict[str, Any] = {n: np.concatenate([getattr(p, n) for p in parts], axis=-1) for n in names}
        return replace(parts[0], **columns)

    def in_order(self, keyed: bool) -> "Matches":
        """The matches sorted. Those with the same group and last date must already be in order."""
        order: Order = slice(None)
        if keyed:  # matches of different groups differ in their first event's row, so sort by that
            order = stable_order(self.positions[0])
            order = followed_by(order, stable_order(self.dates[0, order]))
        return self.at(followed_by(order, order_by(self.sequences[order], self.ends[order])))

    def first_of_each_sequence(self) -> "Matches":
        return self.at(run_starts(self.sequences))

    def folded(self) -> "Matches":
        """Apply the chronicle's cooldown, and then its throttle."""
        return (self if self.chronicle.cooldown is None else self.partly_folded()).throttled()

    def throttled(self) -> "Matches":
        """Apply the throttle alone. The matches must begin where their sequences do, or with a kept one."""
        if not self.chronicle.throttle:
            return self
        length = self.chronicle.throttle * self.log.clock.ticks_per_unit(self.chronicle)
        return self._spaced(clipped(ticks_at_most(length, strict=True)))

    def _spaced(self, too_soon: int) -> "Matches":
        """The matches that end more than `too_soon` ticks after the last one kept for their key."""
        keys, kept = self._keys(), np.empty(len(self), np.bool_)
        order = np.arange(len(self))[stable_order(keys)]
        _mark_spaced(order, keys, self.ends, too_soon, kept)
        return self.at(kept)

    def _keys(self) -> Int64s:
        """A code for each match's sequence and `same` key."""
        if not self.chronicle.same:
            return self.sequences.astype(np.int64)
        heads = Rows(self.sequences, self.dates[0], self.positions[0])
        return key_codes(self.log, [(heads, self.chronicle.same)])[0]

    def partly_folded(self) -> "Matches":
        """As much of `folded` as one batch allows, so that such batches can be joined and folded again.

        That is the cooldown, or else keeping one match for each key and last date if there is a throttle.
        """
        chronicle = self.chronicle
        if chronicle.cooldown is None:
            return self._spaced(0) if chronicle.throttle else self
        cooldown = ticks_at_most(chronicle.cooldown * self.log.clock.ticks_per_unit(chronicle), strict=False)
        keys = self._keys()
        order = np.arange(len(self))[stable_order(keys)]
        ends = self.ends[order]
        last = ends if self.last is None else self.last[order]
        weights = np.ones(len(self), np.int64) if self.repeats is None else self.repeats[order] + 1
        leads = np.ones(len(self), np.bool_)
        leads[1:] = (keys[order][1:] != keys[order][:-1]) | (ends[1:] - last[:-1] > cooldown)
        starts = np.flatnonzero(leads)
        repeats, last = np.add.reduceat(weights, starts) - 1, np.maximum.reduceat(last, starts)
        return replace(self.at(order[starts]), repeats=repeats, last=last).at(stable_order(order[starts]))

    def annotations(self) -> dict[str, pl.Series]:
        """The columns `severity`, `summary` and `labels`, as far as the chronicle has them."""
        positions = dict(zip(self.chronicle.positions, self.positions, strict=True))
        return annotations(self.chronicle, self.log, self.sequences, positions)


@lean_kernel
def _mark_spaced(order: Int64s, keys: Int64s, ends: Int64s, too_soon: int, kept: Flags) -> None:
    """Go through the matches in `order`, which is by key and then by last date."""
    latest = -1
    for match in order:
        kept[match] = latest < 0 or keys[match] != keys[latest] or ends[match] - ends[latest] > too_soon
        if kept[match]:
            latest = match


def flat_frame(matches: Matches, attributes: Sequence[str] = ()) -> pl.DataFrame:
    """A row for each match, with columns such as `drop.time`, `drop.row` and `full -> drop`."""
    clock = matches.log.clock
    columns = _identity(matches)
    columns |= {f"key.{name}": cells for name, cells in _key(matches).items()}
    for path, rows in (one for name, own in matches.events() for one in own.descendants(name)):
        fields = {"time": clock.dates(rows.dates)} | rows.details(attributes)
        columns |= {f"{path}.{name}": cells for name, cells in fields.items()}
    columns |= {pair: clock.delays(ticks) for pair, ticks in delays_of(matches).items()}
    if matches.last is not None:
        columns |= {"repeats": pl.Series(matches.repeats), "last": clock.dates(matches.last)}
    columns |= matches.annotations()
    if (labels := columns.pop("labels", None)) is not None:
        columns |= {f"labels.{cells.name}": cells for cells in labels.struct.unnest()}
    return pl.DataFrame(columns)


def nested_frame(matches: Matches, attributes: Sequence[str] = ()) -> pl.DataFrame:
    """A row for each match, as JSON has it: `chronicle`, `sequence`, `events: {NAME: {time, row}}`..."""
    clock = matches.log.clock
    events = {name: nested_event(rows, attributes) for name, rows in matches.events()}
    delays = {pair: clock.plain_delays(ticks) for pair, ticks in delays_of(matches).items()}
    parts = {"key": _key(matches), "events": events, "delays": delays}
    columns = _identity(matches) | {name: _struct(fields) for name, fields in parts.items() if fields}
    if matches.last is not None:
        columns |= {"repeats": pl.Series(matches.repeats), "last": clock.plain_dates(matches.last)}
    return pl.DataFrame(columns | matches.annotations())


def delays_of(matches: Matches) -> dict[str, Int64s]:
    """The delay, in ticks, between each pair of events that a constraint joins."""
    dates, places = matches.dates, matches.chronicle.positions
    pairs = ((constraint.start, constraint.end) for constraint in matches.chronicle.constraints)
    return {f"{a} -> {b}": np.subtract(dates[places[b]], dates[places[a]]) for a, b in pairs}


def _identity(matches: Matches) -> dict[str, pl.Series]:
    return {
        "chronicle": pl.repeat(matches.chronicle.name, len(matches), dtype=pl.String, eager=True),
        "sequence": matches.log.sequences.names.gather(matches.sequences),
    }


def _key(matches: Matches) -> dict[str, pl.Series]:
    return {name: matches.log.attribute(name, matches.positions[0]) for name in matches.chronicle.same}


def nested_event(rows: EventRows, attributes: Sequence[str] = ()) -> pl.Series:
    """One event as JSON has it. A part has its own `events` within it."""
    fields = {"time": rows.log.clock.plain_dates(rows.dates)} | rows.details(attributes)
    if members := {name: nested_event(own, attributes) for name, own in rows.members()}:
        fields["events"] = _struct(members)
    return _struct(fields)


def _struct(fields: dict[str, pl.Series]) -> pl.Series:
    return pl.DataFrame(fields).to_struct()
