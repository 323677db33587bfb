"""Successions: a row of one type, and the first row of each type after it, however late that comes.

They need no window, so they show delays of any length. Timers and hand-overs are found among them.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from chronoc.arrays import run_starts, stable_order
from chronoc.jit import Flags, Int32s, Int64s
from chronoc.mining.surprise.delay_scan import locate
from chronoc.mining.surprise.search_log import SEED, SearchLog

MOST_VISITS = 8_000_000
"""Each type takes one pass over the rows. Sequences are sampled to keep to this many rows in all passes,
which take about half a second."""
SAME_MOMENT = 100
"""Two rows mark the same moment if their distance is under the delay in question divided by this. A
transaction writes several rows, and each would otherwise get its own copy of a slow link."""


class Successions(NamedTuple):
    """Rows of the type `start`, each the last one before the row in `ends`. Sorted by `end_types`."""

    start: int
    starts: Int32s
    ends: Int32s
    end_types: Int32s
    delays: Int64s

    def towards(self, end: int) -> "Successions":
        return self.at(slice(*self.end_types.searchsorted(np.array([end, end + 1], self.end_types.dtype))))

    def at(self, chosen: slice | Flags | Int64s) -> "Successions":
        starts, ends, end_types, delays = self[1:]
        return Successions(self.start, starts[chosen], ends[chosen], end_types[chosen], delays[chosen])

    @property
    def end(self) -> int:
        return int(self.end_types[0])


class SlowLink(NamedTuple):
    """Delays from `low` to `high` steps between two types, and the successions that are evidence of them."""

    pairs: Successions
    low: int
    high: int
    evidence: float
    unit: int = 1

    @property
    def width(self) -> int:
        """A delay stands for a whole `unit`, in which it was recorded."""
        return self.high - self.low + self.unit

    @property
    def size(self) -> int:
        return len(self.pairs.delays)

    @property
    def typical(self) -> float:
        return float(np.median(self.pairs.delays))


def sampled_rows(search_log: SearchLog, usable: Flags) -> Int32s:
    """The rows of the `usable` types that are not held out, or a sample of their sequences."""
    rows = np.flatnonzero(usable[search_log.types] & ~search_log.held_out).astype(np.int32)
    most = MOST_VISITS // max(int(usable.sum()), 1)
    if len(rows) <= most:
        return rows
    places = np.random.default_rng(SEED).permutation(len(search_log.starts)).astype(np.int32)
    return np.sort(rows[stable_order(places[search_log.groups[rows]])][:most])


def successions(search_log: SearchLog, rows: Int32s) -> Iterator[Successions]:
    """For each type among the ascending `rows`, its successions by every type, with a delay above 0."""
    types, dates, groups = search_log.types[rows], search_log.dates[rows], search_log.groups[rows]
    # Rows of one group and date share a moment, so that their order in the log does not matter.
    firsts = run_starts(groups, dates)
    moments = np.repeat(firsts, np.diff(firsts, append=len(rows)))
    by_type = np.arange(len(rows))[stable_order(types)]
    end_types, end_moments = types[by_type], moments[by_type]
    earliest = np.searchsorted(groups, groups[by_type])
    again = np.flatnonzero(end_types[1:] == end_types[:-1]) + 1
    earliest[again] = np.maximum(earliest[again], end_moments[again - 1] + 1)
    for start in np.unique(types).tolist():
        own = slice(*np.searchsorted(end_types, [start, start + 1]))
        latest = np.full(len(rows), -1, np.int32)
        latest[end_moments[own]] = by_type[own]
        latest = np.maximum.accumulate(latest)[end_moments]
        latest[own] = -1
        found = np.flatnonzero(latest >= earliest)
        found = found[(moments[latest[found]] >= earliest[found]) & (latest[found] < end_moments[found])]
        repeats = again[slice(*np.searchsorted(again, [own.start, own.stop]))]
        earlier, later = by_type[repeats - 1], by_type[repeats]
        repeats = repeats[(groups[earlier] == groups[later]) & (dates[earlier] < dates[later])]
        latest[repeats] = by_type[repeats - 1]
        found = np.insert(found, np.searchsorted(found, own.start), repeats)
        starts, ends = latest[found], by_type[found]
        yield Successions(start, rows[starts], rows[ends], end_types[found], dates[ends] - dates[starts])


def at_moments(search_log: SearchLog, rows: Int32s, marked: Int32s, delay: float) -> Flags:
    """Which `rows` mark the same moment as one of the `marked` rows. See `SAME_MOMENT`."""
    sought, near = search_log.sought(np.sort(marked)), int(delay // SAME_MOMENT)
    groups, dates = search_log.groups[rows.ravel()], search_log.dates[rows.ravel()]
    is_near = locate(sought, groups, dates + (near + 1)) > locate(sought, groups, dates - near)
    return is_near.reshape(rows.shape)


def without_copies(search_log: SearchLog, ranked: Sequence[SlowLink]) -> list[SlowLink]:
    """The links, best first, of which most ends are not at the moment of a better link's end."""
    kept: list[SlowLink] = []
    credited = np.zeros(0, np.int32)
    for link in ranked:
        if at_moments(search_log, link.pairs.ends, credited, link.typical).mean() < 1 / 2:
            kept.append(link)
            credited = np.append(credited, link.pairs.ends)
    return kept


def nearest_anchor(search_log: SearchLog, best: Sequence[SlowLink], rivals: Sequence[SlowLink]) -> SlowLink:
    """Of the `best` links, which explain the same rows equally well, the one that starts last.

    If one of the `rivals` starts at the same moment and opens its sequence, that one is taken: the delay is
    then the age of the case.
    """
    nearest = min(best, key=lambda link: link.typical)
    for link in rivals:
        starts = link.pairs.starts
        opens = search_log.dates[starts] == search_log.extents[0][search_log.groups[starts]]
        if (
            opens.all()
            and at_moments(search_log, nearest.pairs.starts, starts, nearest.typical).mean() >= 1 / 2
        ):
            return link
    return nearest
