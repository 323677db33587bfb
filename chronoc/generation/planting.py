"""A simulated log: instances that the recogniser has verified, laid out in sequences among noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from math import ceil

import numpy as np
import polars as pl

from chronoc.errors import LimitError, SpecError
from chronoc.generation.instances import OTHER_TYPES, InstanceSampler, usual_span
from chronoc.generation.near_misses import variants_of
from chronoc.jit import Int64s
from chronoc.logs.categorical import Categorical
from chronoc.logs.clock import MAX_SPAN, Clock
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle
from chronoc.model.delays import decimal_places
from chronoc.partitioned.engine import MemoryEngine
from chronoc.progress import notes
from chronoc.recognition.horizon import horizon_of
from chronoc.recognition.query import RecognitionQuery

MOST_ROWS = 50_000_000
COLUMNS = ("sequence", "time", "event")
TRUTH = ("planted", "instance", "near_miss")

_START = int(datetime(2026, 1, 5, tzinfo=UTC).timestamp())
_WEEK = 7 * 86_400
_LEAST_TRIES = 50
_MOST_FAILURES = 5_000
"""A chronicle is given up when this many instances have been drawn and none is right."""
_MEAN_GAP = 10
"""The mean of the random part of the gap between instances, as a multiple of their usual span."""


def clock_for(chronicles: Sequence[Chronicle]) -> Clock:
    """The coarsest clock on which the chronicles can occur, with at least milliseconds for date-times."""
    every = [one for chronicle in chronicles for one in (chronicle, *chronicle.all_parts)]
    places = max((decimal_places(delay) for one in every for delay in one.delays()), default=0)
    if any(one.timed or _uses(one, "date:") for one in every):
        return Clock(min(max(3 * ceil(places / 3), 3), 9), timed=True)
    fits = all(one.network.distances(10**places) is not None for one in every)
    return Clock(min(places + (0 if fits else 2), 12))


def _uses(chronicle: Chronicle, prefix: str) -> bool:
    return any(prefix in name.lower() for name in chronicle.attributes)


@dataclass(frozen=True)
class Planter:
    """Makes the log. Until the end, dates are ticks and sequences are numbers."""

    sampler: InstanceSampler

    def log(
        self,
        chronicles: Sequence[Chronicle],
        sequences: int | None,
        matches: int,
        near_misses: int,
        noise: float,
    ) -> pl.DataFrame:
        drawn = [
            rows.with_columns(planted=pl.lit(chronicle.name), near_miss=pl.lit(near_miss))
            for chronicle in chronicles
            for near_miss, number in ((False, matches), (True, near_misses))
            for rows in self._verified(chronicle, number, near_miss)
        ]
        if not drawn:
            raise SpecError("no instance could be planted. Raise --matches.")
        rows = self._laid_out(_numbered_on(drawn), chronicles, sequences)
        rows = pl.concat([rows, self._noise(rows, chronicles, noise)], how="diagonal").sort(
            "time", "sequence", maintain_order=True
        )
        if len(chronicles) == 1 and (found := self._counts(chronicles[0], rows).sum()) != matches:
            raise SpecError(
                f'"{chronicles[0].name}" would match {found:,} times, not {matches:,}, because different'
                " instances combine. Leave --sequences out, or bound it with `within`, or say --noise 0."
            )
        digits = len(str(rows["sequence"].max()))
        return rows.select(
            ("s" + (pl.col("sequence") + 1).cast(pl.String).str.zfill(digits)).alias("sequence"),
            self.sampler.clock.dates(rows["time"]).alias("time"),
            "event",
            pl.exclude(*COLUMNS, *TRUTH),
            *TRUTH,
        )

    def _verified(self, chronicle: Chronicle, number: int, near_miss: bool) -> list[pl.DataFrame]:
        """`number` matches, or near misses shared out among the lines that can be broken."""
        tick = 1 / self.sampler.clock.ticks_per_unit(chronicle)
        variants = list(variants_of(chronicle, tick)) if near_miss else [chronicle]
        variants = [variants[place] for place in self.sampler.random.permutation(len(variants))]
        frames: list[pl.DataFrame] = []
        while number and variants:
            possible = []
            for place, variant in enumerate(variants):
                wanted = ceil(number / (len(variants) - place))
                if wanted and (found := self._instances(chronicle, variant, wanted)):
                    frames, number = frames + found, number - wanted
                    possible.append(variant)
            variants = possible
        if number and not near_miss:
            raise SpecError(
                f'no match of "{chronicle.name}" could be drawn. Run chronoc check to see if it can occur.'
            )
        if number:
            notes.warning(f'"{chronicle.name}" has no line that can be broken alone, so it gets no near miss')
        return frames

    def _instances(self, chronicle: Chronicle, variant: Chronicle, wanted: int) -> list[pl.DataFrame]:
        """Instances that match `variant`. They match `chronicle` once if that is the same, and else never."""
        frames: list[pl.DataFrame] = []
        tried = kept = 0
        while kept < wanted and (kept or tried < _MOST_FAILURES):
            size = min(ceil((wanted - kept) * (tried + 1) / (kept + 1)), 10 * wanted + _MOST_FAILURES)
            size = max(size + size // 20, _LEAST_TRIES)
            if (rows := self.sampler.instances(variant, size)) is None or rows.is_empty():
                break
            if _uses(chronicle, "date:"):
                phases = self.sampler.random.integers(self._ticks(_WEEK), size=size) + self._ticks(_START)
                rows = rows.with_columns(time=rows["time"] + pl.Series(phases).gather(rows["instance"]))
            apart = rows.with_columns(sequence="instance")
            is_right = self._counts(chronicle, apart, size) == (variant is chronicle)
            if variant is not chronicle:
                is_right &= self._counts(variant, apart, size) > 0
            right = np.flatnonzero(is_right)[: wanted - kept]
            frames.append(rows.filter(pl.col("instance").is_in(pl.Series(right).implode())))
            tried, kept = tried + size, kept + len(right)
        return frames if kept else []

    def _counts(self, chronicle: Chronicle, rows: pl.DataFrame, sequences: int = 0) -> Int64s:
        """The number of matches in each sequence, as `recognize --closed` counts them."""
        codes = rows["sequence"].cast(pl.Int32).to_numpy()
        counts = np.zeros(max(sequences, codes.max(initial=0) + 1), np.int64)
        log = EventLog.of(
            rows["time"].to_numpy(),
            Categorical.encode(rows["event"]),
            Categorical(codes, pl.Series(np.arange(len(counts))).cast(pl.String)),
            self.sampler.clock,
            rows.drop(*COLUMNS, *TRUTH, strict=False).to_dict()
            | {name: rows["sequence"] for name in self.sampler.reserved if name in chronicle.attributes},
        )
        [found] = MemoryEngine(log).recognize(RecognitionQuery([chronicle], closed=True, warn=False)).values()
        counts[found.matching.cast(pl.Int64).to_numpy()] = found.counts
        return counts

    def _laid_out(
        self, rows: pl.DataFrame, chronicles: Sequence[Chronicle], sequences: int | None
    ) -> pl.DataFrame:
        """Instances in a random order, far enough apart in each sequence not to affect one another."""
        random, clock = self.sampler.random, self.sampler.clock
        spans = rows.group_by("instance").agg(first=pl.min("time"), last=pl.max("time")).sort("instance")
        first, last, size = spans["first"].to_numpy(), spans["last"].to_numpy(), spans.height
        usual = max(
            usual_span(one, clock) for chronicle in chronicles for one in (chronicle, *chronicle.all_parts)
        )
        reaches = [self._reach(chronicle) for chronicle in chronicles]
        sequences = sequences or (max(size, 1) if None in reaches else 10)
        reach = max(usual if ticks is None else ticks for ticks in reaches)
        # Parts of the date, such as the hour, keep their values only if instances move by whole weeks.
        step = self._ticks(_WEEK) if any(_uses(chronicle, "date:") for chronicle in chronicles) else 1
        gaps = reach + step + random.exponential(_MEAN_GAP * usual, size)
        if (gaps.sum() + (last - first).sum(dtype=float)) / sequences > MAX_SPAN / 4:
            raise LimitError("these instances would not fit in the dates of one log. Raise --sequences.")
        order = random.permutation(size)
        places = pl.DataFrame({"order": order, "length": gaps.astype(np.int64) + last - first})
        in_turn = pl.col("length").cum_sum().over(pl.col("order") % sequences, order_by="order")
        ends = places.select(in_turn).to_series().to_numpy()
        shifts = (ends + self._ticks(_START) * clock.timed - last) // step * step
        instances = rows["instance"].to_numpy()
        return rows.with_columns(
            sequence=pl.Series(order[instances] % sequences),
            time=pl.Series(rows["time"].to_numpy() + shifts[instances]),
            instance=pl.Series(order[instances] + 1),
        )

    def _reach(self, chronicle: Chronicle) -> int | None:
        """The ticks within which two instances can affect each other, or None if there is no limit."""
        clock = self.sampler.clock
        try:
            horizon = sum(horizon_of(chronicle).on(clock, chronicle)) / clock.tick
        except SpecError:
            return None
        pauses = (
            ((one.cooldown or 0) + (one.throttle or 0)) * clock.ticks_per_unit(one)
            for one in (chronicle, *chronicle.all_parts)
        )
        return None if _uses(chronicle, "case:") else ceil(horizon + sum(pauses))

    def _noise(self, rows: pl.DataFrame, chronicles: Sequence[Chronicle], share: float) -> pl.DataFrame:
        random, size = self.sampler.random, round(rows.height * share / (1 - share))
        if rows.height + size > MOST_ROWS:
            raise LimitError(f"a simulated log has at most {MOST_ROWS:,} rows. Lower --matches or --noise.")
        ends = rows.group_by("sequence").agg(pl.max("time")).sort("sequence")
        chosen = random.integers(max(ends.height, 1), size=size)
        sequences, start = ends["sequence"].gather(chosen), self._ticks(_START) * self.sampler.clock.timed
        if any(chronicle.has_except for chronicle in chronicles):  # Any row could break such an instance.
            sequences += ends.height
        types = [name for name in OTHER_TYPES if not any(name in one.types for one in chronicles)]
        return pl.DataFrame(
            {
                "sequence": sequences,
                "time": random.integers(start, ends["time"].gather(chosen).to_numpy(), endpoint=True),
                "event": pl.Series(types).gather(random.integers(len(types), size=size)),
                "near_miss": np.zeros(size, np.bool_),
            }
        )

    def _ticks(self, seconds: int) -> int:
        return int(seconds / self.sampler.clock.tick)


def _numbered_on(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The frames as one, with instances numbered from 0 across them."""
    numbered, first = [], 0
    for frame in frames:
        numbered.append(frame.with_columns(pl.col("instance").rank("dense").cast(pl.Int64) - 1 + first))
        first += frame["instance"].n_unique()
    return pl.concat(numbered, how="diagonal")
