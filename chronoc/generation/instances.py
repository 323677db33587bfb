"""Drawing many instances of a chronicle at once. Most are matches, and the recogniser has the last word."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import ceil

import numpy as np
import polars as pl
from numpy.random import Generator

from chronoc.generation.cells import compared_with, number_cells, random_cells
from chronoc.jit import Int64s
from chronoc.logs.clock import Clock
from chronoc.logs.computed import computation, with_sources
from chronoc.model import Anchor, Chronicle, Comparison, Count, Selector
from chronoc.model.chronicle import COUNTED, DURATION
from chronoc.model.network import shortest_paths
from chronoc.recognition.layout import overlap

Cells = dict[str, pl.Series]
"""The cells of one event or count, by attribute."""

OTHER_TYPES = [f"NOISE_{number}" for number in range(1, 9)]
_ON_A_BOUND = 0.02
"""The share of delays that are put exactly on each of their bounds."""


def usual_span(chronicle: Chronicle, clock: Clock) -> int:
    """The ticks within which a delay that has no bound is drawn."""
    stated = sum(map(abs, chronicle.delays())) * clock.ticks_per_unit(chronicle)
    return ceil(2 * stated or 60 / clock.tick)


def column_of(attribute: str) -> str | None:
    """The column that gives an attribute its value, or None if the date does."""
    source = with_sources([attribute])[0]
    return None if computation(source) else source


@dataclass(frozen=True)
class InstanceSampler:
    """Its frames have the columns `instance`, `time` in ticks, `event` and the attributes.

    `reserved` are the columns that the log itself fills, such as that of the sequences.
    """

    clock: Clock
    reserved: Collection[str]
    random: Generator

    def instances(self, chronicle: Chronicle, size: int, key: Cells | None = None) -> pl.DataFrame | None:
        """Instances whose last event is at 0, with this `same` key. None if the bounds allow none."""
        if (dates := self._dates(chronicle, size)) is None:
            return None
        numeric = _numeric_attributes(chronicle)
        shared = {*chronicle.same, *(name for count in chronicle.counts for name in chronicle.key_of(count))}
        keys = self._cells([event.selector for event in chronicle.events], shared, size, numeric) | (
            key or {}
        )
        cells = {}
        for event in chronicle.events:
            names = {condition.attribute for condition in event.selector.where}
            names |= _compared_attributes(chronicle, event.name)
            counting = [one for one in chronicle.counts if one.own and overlap(one.selector, event.selector)]
            names |= {one.distinct for one in counting if one.distinct}
            summands = {
                one.sum: number_cells(np.full(size, float(one.min) / 4)) for one in counting if one.sum
            }
            cells[event.name] = summands | self._cells([event.selector], names, size, numeric) | keys
        self._meet(chronicle.compare, cells, {(event, name) for event in cells for name in keys})
        everyone = np.arange(size)
        frames = [
            self._rows(event.selector, everyone, dates[position], cells[event.name])
            for position, event in enumerate(chronicle.events)
        ]
        frames += [self._counted_rows(chronicle, count, dates, cells) for count in chronicle.counts]
        return pl.concat([frame for frame in frames if frame is not None] or [pl.DataFrame()], how="diagonal")

    def _dates(self, chronicle: Chronicle, size: int) -> Int64s | None:
        """A minimal network never needs backtracking, so each event is drawn given those before it."""
        distances = chronicle.network.distances(self.clock.ticks_per_unit(chronicle))
        if distances is None:
            return None
        longest, events = usual_span(chronicle, self.clock), len(distances)
        arcs = [
            (i, j, longest if d is None else d) for i, row in enumerate(distances) for j, d in enumerate(row)
        ]
        distance = np.array(shortest_paths(events, arcs), np.int64)
        dates = np.zeros((events, size), np.int64)
        for event in range(1, events):
            low = (dates[:event] - distance[event, :event, None]).max(axis=0)
            high = (dates[:event] + distance[:event, event, None]).min(axis=0)
            dates[event] = self._between(low, high)
        return np.asarray(dates - dates.max(axis=0))

    def _between(self, low: Int64s, high: Int64s) -> Int64s:
        high, draw = np.maximum(low, high), self.random.random(len(low))
        inside = self.random.integers(low, high, endpoint=True)
        return np.where(draw < _ON_A_BOUND, low, np.where(draw > 1 - _ON_A_BOUND, high, inside))

    def _cells(
        self, selectors: Sequence[Selector], names: Collection[str], size: int, numeric: Collection[str]
    ) -> Cells:
        conditions = [condition for selector in selectors for condition in selector.where]
        return {
            name: random_cells(
                [one for one in conditions if column_of(one.attribute) == column_of(name)],
                size,
                name in numeric,
                self.random,
            )
            for name in sorted(names)
        }

    def _meet(
        self, comparisons: Sequence[Comparison], cells: Mapping[str, Cells], fixed: set[tuple[str, str]]
    ) -> None:
        """Change one side of each comparison, unless both are `fixed` or an earlier one relies on both."""
        for one in comparisons:
            left, right = (one.left, one.left_attribute), (one.right, one.right_attribute)
            side, changed, kept = ("right", right, left) if left in fixed else ("left", left, right)
            found = compared_with(cells[kept[0]][kept[1]], one, side, self.random)
            if changed not in fixed and found is not None:
                cells[changed[0]][changed[1]] = found
            fixed |= {left, right}

    def _counted_rows(
        self, chronicle: Chronicle, count: Count, dates: Int64s, cells: Mapping[str, Cells]
    ) -> pl.DataFrame | None:
        if count.max == 0:
            return None
        size, scale = dates.shape[1], self.clock.ticks_per_unit(chronicle)
        numbers: Int64s
        if count.sum:
            numbers = self.random.integers(1, 4, size=(size,)) if count.min else np.zeros(size, np.int64)
        else:  # The occurrence's own rows may be among those that are counted.
            least = max(int(count.min) - count.own * len(chronicle.events), 0)
            most = int(count.min + 2 if count.max is None else count.max)
            numbers = self.random.integers(least, min(most, int(count.min) + 10) + 1, size=(size,))
        owners = np.repeat(np.arange(size), numbers)

        def end_of_period(anchor: Anchor | None, sign: int) -> Int64s:
            if anchor is None:
                return np.full(len(owners), sign * 2 * usual_span(chronicle, self.clock))
            ticks = int(anchor.offset * scale) - sign * anchor.open
            return np.asarray(dates[chronicle.positions[anchor.event], owners] + ticks)

        theirs = {
            event: {name: one.gather(owners) for name, one in own.items()} for event, own in cells.items()
        }
        key = {name: theirs[chronicle.events[0].name][name] for name in chronicle.key_of(count)}
        names = {one.attribute for one in count.selector.where} | _compared_attributes(chronicle, COUNTED)
        own = self._cells([count.selector], names, len(owners), _numeric_attributes(chronicle)) | key
        if count.distinct and count.distinct not in own:
            own[count.distinct] = "w" + pl.Series(np.arange(len(owners)) % max(numbers.max(), 1)).cast(
                pl.String
            )
        if count.sum:
            own[count.sum] = self._summands(count, owners, numbers, cells)
        fixed = {(event, name) for event, known in (*theirs.items(), (COUNTED, key)) for name in known}
        self._meet(count.compare, {**theirs, COUNTED: own}, fixed)
        when = self._between(end_of_period(count.start, -1), end_of_period(count.end, 1))
        return self._rows(count.selector, owners, when, own)

    def _summands(
        self, count: Count, owners: Int64s, numbers: Int64s, events: Mapping[str, Cells]
    ) -> pl.Series:
        most = count.min * Fraction(5, 4) if count.max is None else count.max
        totals = self.random.uniform(float(count.min), float(most), len(numbers))
        totals = totals.round().clip(float(count.min), float(most))
        for own in (cells[count.sum] for cells in events.values() if count.own and count.sum in cells):
            totals -= own.cast(pl.Float64, strict=False).fill_null(0).to_numpy()
        totals = totals.clip(min=0)[owners]
        shares = np.floor(totals / numbers[owners])
        is_first = np.diff(owners, prepend=-1) > 0
        return number_cells(np.where(is_first, totals - shares * (numbers[owners] - 1), shares))

    def _rows(self, selector: Selector, owners: Int64s, dates: Int64s, cells: Cells) -> pl.DataFrame | None:
        if (part := selector.part) is not None:
            key = {name: one for name, one in cells.items() if name != DURATION}
            if not len(owners) or (inner := self.instances(part, len(owners), key)) is None:
                return None
            return inner.with_columns(
                instance=pl.Series(owners).gather(inner["instance"]),
                time=inner["time"] + pl.Series(dates).gather(inner["instance"]),
            )
        types = pl.Series(selector.types or [name for name in OTHER_TYPES if selector.takes(name)])
        columns = {column: one for name, one in cells.items() if (column := column_of(name))}
        return pl.DataFrame(
            {
                "instance": owners,
                "time": dates,
                "event": types.gather(self.random.integers(len(types), size=len(owners))),
                **{column: one for column, one in columns.items() if column not in self.reserved},
            }
        )


def _comparisons(chronicle: Chronicle) -> list[Comparison]:
    return [*chronicle.compare, *(one for count in chronicle.counts for one in count.compare)]


def _compared_attributes(chronicle: Chronicle, event: str) -> set[str]:
    sides = [
        ((one.left, one.left_attribute), (one.right, one.right_attribute)) for one in _comparisons(chronicle)
    ]
    return {name for pair in sides for owner, name in pair if owner == event}


def _numeric_attributes(chronicle: Chronicle) -> set[str]:
    numeric = (one for one in _comparisons(chronicle) if one.numeric)
    return {name for one in numeric for name in (one.left_attribute, one.right_attribute)}
