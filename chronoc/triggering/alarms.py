"""A log's alarms with their repeats folded, and for each the earlier ones that may have triggered it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from chronoc.arrays import first_at_least, order_by, run_starts, stable_order
from chronoc.errors import LimitError
from chronoc.jit import Flags, Int32s, Int64s, lean_kernel, read_only
from chronoc.logs.eventlog import EventLog
from chronoc.logs.topology import Adjacency

MOST_PAIRS = 30_000_000
"""The most pairs of an alarm and a possible trigger."""
MOST_VISITS = 200_000_000
"""The most pairs of an alarm and a neighbour of its device."""
_USUAL_SECONDS = 1_200
"""Networks report a fault's symptoms within minutes, and a longer reach joins unrelated faults."""
_OVER_MEDIAN = 8
"""In a log of slower faults, the reach is this many times the median delay."""
_REPEAT_EVIDENCE = 4.0
"""The log-likelihood ratio above which a type repeats itself."""
_REMEDY = (
    "which is the limit. Take a shorter period with --since and --until, or a topology without its hubs."
)


class Candidates(NamedTuple):
    """Alarm `effects[i]` has the possible triggers `parents[starts[i]:starts[i + 1]]`.

    `effects` is sorted by type. A trigger's *feature* is its type, scope (same or neighbour) and bin of
    delay, as one index into an array of the shape `Alarms.shape`.
    """

    effects: Int64s
    starts: Int64s
    parents: Int32s
    features: Int32s


@dataclass(frozen=True)
class Alarms:
    """Alarms sorted by device, then date. Dates are whole steps from 0, and `positions` are in the log.

    Bin b holds the delays from `edges[b]` up to `edges[b + 1]`, and bin 0 only the delay 0.
    """

    dates: Int64s
    types: Int32s
    devices: Int32s
    positions: Int32s
    adjacency: Adjacency
    type_count: int
    span: int
    edges: Int64s
    step: int

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.type_count, 2, len(self.edges) - 1

    def exposure(self) -> np.ndarray:
        """For each feature, the steps of time on all devices during which a trigger has it."""
        own = np.bincount(self.types, minlength=self.type_count)
        across = np.bincount(self.types, self.adjacency.degrees[self.devices], self.type_count)
        return np.ravel(np.stack([own, across], axis=1)[:, :, None] * np.diff(self.edges))

    def at(self, chosen: np.ndarray | slice, dates: Int64s | None = None) -> "Alarms":
        return replace(
            self,
            dates=(self.dates if dates is None else dates)[chosen],
            types=self.types[chosen],
            devices=self.devices[chosen],
            positions=self.positions[chosen],
        )

    def rotated(self, shifts: Int64s) -> "Alarms":
        """With each type moved by its own shift around the log's period, which breaks links between types."""
        dates = (self.dates + shifts[self.types]) % self.span
        return self.at(order_by(self.devices, dates), dates)

    @property
    def visits(self) -> int:
        return int(self.adjacency.degrees[self.devices].sum())

    def candidates(self) -> Candidates:
        if self.visits > MOST_VISITS:
            raise LimitError(f"the alarms have over {MOST_VISITS:,} neighbours in all, {_REMEDY}")
        effects = np.arange(len(self.dates))[stable_order(self.types)]
        firsts = np.searchsorted(self.devices, np.arange(len(self.adjacency.starts)))
        starts, nothing = np.zeros(len(effects) + 1, np.int64), np.zeros(0, np.int32)
        columns: list[np.ndarray] = [
            self.dates,
            self.types,
            self.devices,
            firsts,
            *self.adjacency,
            self.edges,
        ]
        list_triggers: Callable[..., None] = partial(_list_triggers, *map(read_only, columns))
        list_triggers(effects, starts, nothing, nothing)
        if starts[-1] > MOST_PAIRS:
            raise LimitError(f"the alarms have over {MOST_PAIRS:,} possible triggers in all, {_REMEDY}")
        parents, features = np.empty((2, starts[-1]), np.int32)
        list_triggers(effects, starts, parents, features)
        return Candidates(effects, starts, parents, features)


@lean_kernel
def _list_triggers(
    dates: Int64s,
    types: Int32s,
    devices: Int32s,
    firsts: Int64s,
    neighbour_starts: Int64s,
    neighbours: Int32s,
    edges: Int64s,
    effects: Int64s,
    starts: Int64s,
    parents: Int32s,
    features: Int32s,
) -> None:
    """Fill in `starts`, and the other two unless they are empty.

    Alarms of one date may trigger each other, but of two that also share their type, only the first may.
    """
    size, bins = 0, len(edges) - 1
    for place in range(len(effects)):
        effect = effects[place]
        date, own = dates[effect], devices[effect]
        for link in range(neighbour_starts[own] - 1, neighbour_starts[own + 1]):
            is_neighbour = link >= neighbour_starts[own]
            device = neighbours[link] if is_neighbour else own
            other = first_at_least(dates, firsts[device], firsts[device + 1], date - edges[bins] + 1)
            while other < firsts[device + 1] and dates[other] <= date:
                if dates[other] < date or types[other] != types[effect] or other < effect:
                    if len(parents):
                        delay_bin = first_at_least(edges, 0, bins + 1, date - dates[other] + 1) - 1
                        parents[size] = other
                        features[size] = (2 * types[other] + is_neighbour) * bins + delay_bin
                    size += 1
                other += 1
        starts[place + 1] = size
        if size > MOST_PAIRS:
            starts[len(effects)] = size
            return


def in_steps(dates: Int64s) -> tuple[Int64s, int, int]:
    """The dates as steps from the first, the ticks in the longest step that fits, and the steps spanned."""
    offsets = dates - dates.min()
    step = max(int(np.gcd.reduce(offsets)), 1)
    return offsets // step, step, int(offsets.max()) // step + 1


def folded_alarms(log: EventLog, adjacency: Adjacency, reach: int | None = None) -> tuple[Alarms, Int64s]:
    """The first alarm of each run of repeats, and for each row of the log the index of its run.

    `reach` is the longest delay in ticks. By default it comes from the log.
    """
    dates, step, span = in_steps(log.dates)
    series = log.sequences.codes.astype(np.int64) * len(log.types) + log.types.codes
    order = np.arange(len(log))[order_by(series, dates)]
    starts = run_starts(series[order])
    typical_gap = span * len(starts) / len(log)
    edges = _bin_edges(
        _reach(log, dates, typical_gap, step) if reach is None else min(reach // step, span) + 1
    )
    is_first = ~_are_repeats(dates[order], log.types.codes[order], starts, edges, span)
    firsts = order[is_first]
    by_device = np.arange(len(firsts))[order_by(log.sequences.codes[firsts], dates[firsts])]
    runs = np.empty(len(log), np.int64)
    runs[order] = np.argsort(by_device)[np.cumsum(is_first) - 1]
    positions = firsts[by_device].astype(np.int32)
    types, devices = log.types.codes[positions], log.sequences.codes[positions]
    alarms = Alarms(dates[positions], types, devices, positions, adjacency, len(log.types), span, edges, step)
    return alarms, runs


def _bin_edges(reach: int, doublings: int = 10) -> Int64s:
    """Bins that grow by √2 up to `reach`. Shorter delays share one, so a fine clock adds no bins."""
    shares = np.sqrt(2) ** np.arange(-2 * doublings, 1)
    return np.unique(np.concatenate([[0, 1], np.ceil(reach * shares - 1e-9)])).astype(np.int64)


def _are_repeats(dates: Int64s, types: Int32s, starts: Int64s, edges: Int64s, span: int) -> Flags:
    """Whether each row repeats the one before it. A series, of one type on one device, begins at `starts`.

    A type's gaps are repeats up to the length at which chance alone explains half of them.
    """
    sizes, gaps = np.diff(starts, append=len(dates)), np.diff(dates, prepend=0)
    gaps[starts] = edges[-1]
    bins, shape = np.searchsorted(edges, gaps, "right") - 1, (int(types.max()) + 1, len(edges))
    counts = np.bincount(np.ravel_multi_index((types, bins), shape), minlength=shape[0] * shape[1])
    seen = np.cumsum(counts.reshape(shape), axis=1)[:, :-1]
    runs = np.add.reduceat(gaps >= edges[-1], starts)
    expected = np.outer(np.bincount(types[starts], runs * (sizes - 1) / span), edges[1:])
    last = np.argmax(seen - 2 * expected, axis=1)
    seen, expected = (np.take_along_axis(table, last[:, None], 1)[:, 0] for table in (seen, expected))
    evidence = seen * np.log(np.maximum(seen, 1) / np.maximum(expected, 1e-12)) - seen + expected
    return np.asarray(
        bins <= np.where((seen > 2 * expected) & (evidence > _REPEAT_EVIDENCE), last, -1)[types]
    )


def _reach(log: EventLog, dates: Int64s, typical_gap: float, step: int) -> int:
    """The steps within which an alarm may trigger or repeat another.

    `typical_gap` is between alarms of one type on one device. Numbers with no unit are taken as seconds at
    most, and the log's own delays lengthen the reach if they are finer than that.
    """
    clock = log.clock
    is_known = clock.timed or clock.unit is not None
    seconds_in_a_step = float(step * clock.tick * (clock.unit or 1))
    usual = max(_USUAL_SECONDS / (seconds_in_a_step if is_known else min(seconds_in_a_step, 1)), 4)
    needed = _OVER_MEDIAN * _median_delay(log, dates, int(typical_gap / 2) + 1)
    return round(max(min(typical_gap / 10, usual), min(typical_gap / 2, needed), 2))


def _median_delay(log: EventLog, dates: Int64s, longest: int) -> int:
    """The median of the gaps between a device's successive types that chance does not explain, or 0."""
    order = order_by(log.sequences.codes, dates)
    devices, gaps = log.sequences.codes[order], np.diff(dates[order])
    changes = (np.diff(devices) == 0) & (np.diff(log.types.codes[order]) != 0) & (gaps > 0)
    edges = _bin_edges(longest, 30)
    seen = np.searchsorted(np.sort(gaps[changes]), edges, "right")
    # By chance, gaps are exponential at the rate of their device's dates.
    dates_of_device = np.bincount(devices[1:][gaps != 0], minlength=len(log.sequences))
    sizes, gaps_of_size = np.unique(dates_of_device[devices[1:][changes]], return_counts=True)
    excess = seen + np.expm1(-np.outer(edges, sizes / (dates.max() + 1))) @ gaps_of_size
    if excess.max() <= 3 * np.sqrt(changes.sum()):
        return 0
    return int(edges[np.argmax(excess >= excess.max() / 2)])
