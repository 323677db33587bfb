"""A topology in a stream: copies of rows for neighbours, and watermarks that wait for them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from chronoc.jit import Int64s
from chronoc.logs.categorical import Categorical
from chronoc.logs.eventlog import EventLog
from chronoc.logs.joining import ticks_on
from chronoc.logs.topology import Adjacency, Topology
from chronoc.model import Chronicle
from chronoc.model.chronicle import NEIGHBOUR_PREFIX
from chronoc.progress import notes
from chronoc.recognition.derived import neighbour_rows
from chronoc.recognition.problem import FOREVER, NEVER, shifted
from chronoc.streaming.sequence_times import SequenceTimes, Watermarks
from chronoc.text import quoted


def hops_of(chronicle: Chronicle) -> int:
    """How many links away from its own sequence a match can take rows."""
    hops: dict[str | None, int] = {}
    for one in (*chronicle.all_parts, chronicle):
        hops[one.name] = max(hops.get(own.chronicle, 0) + own.at_neighbour for own in one.selectors)
    return hops[chronicle.name]


class NeighbourRows:
    """The sequences of a topology, which have their codes from the start and are never forgotten.

    A sequence's watermark is the least of its own and its neighbours'. One that has had no row has no time,
    and is not waited for. `watermarks[n]` are those that wait for the sequences up to n links away.
    """

    def __init__(self, topology: Topology, hops: int, times: SequenceTimes) -> None:
        self.topology, self._times, self._clock = topology, times, times.clock
        ids = topology.ids
        self._codes = times.remembered = times.coded(
            Categorical(np.arange(len(ids), dtype=np.int32), ids)
        ).codes
        self._among_ids = topology.adjacency(ids)
        names = pl.repeat(None, len(times.names), dtype=pl.String, eager=True).scatter(self._codes, ids)
        self._links = topology.adjacency(names)
        self._dates = np.full((hops, 2, len(ids)), NEVER)
        """For each number of hops, the last `reached` and `keeps_from` of each id."""
        self._has_warned = False
        self.watermarks: list[Watermarks] = []

    def copies(self, log: EventLog, chronicles: Sequence[Chronicle], used: Sequence[str]) -> EventLog | None:
        """The copies of the log's rows that any of these chronicles takes, if there are some."""
        types = [n for n in log.types.code_of if any(one.takes(NEIGHBOUR_PREFIX + n) for one in chronicles)]
        if not types:
            return None
        starts, neighbours = self._links
        if len(starts) <= len(log.sequences):
            starts = np.pad(starts, (0, len(log.sequences) + 1 - len(starts)), "edge")
            self._links = Adjacency(starts, neighbours)
        return neighbour_rows(log, types, Adjacency(starts[: len(log.sequences) + 1], neighbours), used)

    def note_unlinked(self, log: EventLog) -> None:
        """Warn of the first sequence that the topology lacks."""
        if self._has_warned or not len(unlinked := np.setdiff1d(log.sequences.codes, self._codes)):
            return
        self._has_warned = True
        name = log.sequences.names[int(unlinked[0])]
        notes.warning(
            f"{self.topology.source} gives no neighbour to sequence {quoted(name)}."
            " Later such sequences are not pointed out."
        )

    def advance(self, watermarks: Watermarks) -> None:
        """Set `watermarks`, given each sequence's own."""
        self._change_clock()
        self.watermarks = [watermarks]
        for before in self._dates:
            self.watermarks.append(self._one_hop_further(self.watermarks[-1], before))
        if watermarks.last:
            self.topology.note_silent(self.topology.ids.filter(watermarks.reached[self._codes] == NEVER))

    def _one_hop_further(self, own: Watermarks, before: Int64s) -> Watermarks:
        codes, (reached_before, kept_before) = self._codes, before
        has_time, is_reset = own.reached[codes] != NEVER, own.keeps_from[codes] == FOREVER
        starts, neighbours = self._among_ids

        def least(dates: Int64s) -> Int64s:
            known = np.where(has_time, dates[codes], FOREVER)
            return np.minimum(known, np.minimum.reduceat(known.take(neighbours), starts[:-1]))

        searched, reached, keeps_from = map(least, own[:3])
        has_no_time = reached == FOREVER
        reached[has_no_time] = keeps_from[has_no_time] = NEVER
        has_moved = (reached > reached_before) | own.last
        searched = np.maximum(
            np.where(has_moved, np.minimum(searched, reached_before), searched), kept_before
        )
        # A quiet sequence accepts rows from its last date on. Its neighbours' rows cannot be kept that long.
        keeps_from = np.maximum.reduce([keeps_from, kept_before, shifted(reached, -self._times.limits.far)])
        keeps_from[is_reset] = FOREVER
        before[:] = np.where(keeps_from == FOREVER, NEVER, [reached, keeps_from])
        columns = np.array(own[:3])
        columns[:, codes] = searched, reached, keeps_from
        return own._replace(searched=columns[0], reached=columns[1], keeps_from=columns[2])

    def _change_clock(self) -> None:
        old, self._clock = self._clock, self._times.clock
        if old.places != self._clock.places:
            known = self._dates > NEVER // 2
            self._dates = np.where(known, ticks_on(self._dates * known, old, self._clock), NEVER)

    def state(self) -> dict[str, Any]:
        self._change_clock()
        return {"sequence": self.topology.ids.to_list(), "dates": self._dates.tolist()}

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from a `state`, which may be that of another topology."""
        _, own, theirs = np.intersect1d(self.topology.ids.to_list(), state["sequence"], return_indices=True)
        for dates, earlier in zip(self._dates, state["dates"], strict=False):
            dates[:, own] = np.array(earlier, np.int64)[:, theirs]
