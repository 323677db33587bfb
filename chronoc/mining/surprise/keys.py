"""Finding keys: attributes on which linked events agree far more often than by chance.

Chance is a copy of the log in which each row takes the value of a random row of its type and sequence. So an
attribute that merely follows from the type, or from the sequence, is no key.
"""

import re
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from chronoc.arrays import order_by, run_starts
from chronoc.jit import Int32s, Int64s
from chronoc.logs.cells import EMPTY
from chronoc.logs.columns import LIFECYCLE
from chronoc.logs.eventlog import EventLog
from chronoc.logs.names import folded
from chronoc.mining.surprise import links
from chronoc.mining.surprise.delay_scan import surprise
from chronoc.mining.surprise.search_log import SEED
from chronoc.model import Chronicle
from chronoc.recognition.domains import Rows, key_codes
from chronoc.recognition.matches import Matches
from chronoc.recognition.recognizer import Recognizer

SCREENED_ROWS = 100_000
"""Attributes are compared on this many rows, from the first sequences. A useful key shows in far fewer."""
MOST_TRIED = 6
"""How many attributes are tried on each result, the most promising first."""
MOST_SEARCHED = 3
"""How many keys get a search of their own, which takes about as long as the search without a key."""
INTERLEAVED = 1 / 3
"""A key gets its own search if other rows come between this share of the rows that it ties. Otherwise the
search without it sees the same neighbours."""
AGREEING = 0.9
"""A result takes a key if this share of its matches remain. The others were probably coincidences."""
DELAY_BASE = 4
"""The screening counts delays in bins that grow by this factor: wide enough to hold most of one link."""
_DATE_NAME = re.compile(
    r"(?:^|[\W_])(?i:time|date|ts|at)$|[a-z](?:Time|Date)$|(?i:timestamp|datetime|duration)"
)
_NOT_KEYS = frozenset(map(folded, (LIFECYCLE, "lifecycle", "span", "repeats")))
"""These describe a row's place in its activity, or are made by `--end` and `--debounce`."""


class Keys:
    """The attributes of a log that may be keys. `searched` are those that deserve a search of their own."""

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._tried: list[str] = []
        self.searched: list[str] = []
        names = [one.name for one in log.attributes.iter_columns() if _may_be_key(one)]
        if not names or not len(log):
            return
        rows = np.arange(len(log), dtype=np.int32)[order_by(log.sequences.codes, log.dates)][:SCREENED_ROWS]
        rows = rows[np.lexsort((log.types.codes[rows], log.dates[rows], log.sequences.codes[rows]))]
        donors, seen, ties = _donors(log, rows), set(), {}
        for name in names:
            codes = _key_codes(log, rows, name)
            _, firsts, groups = np.unique(codes, return_index=True, return_inverse=True)
            if (grouping := firsts[groups].tobytes()) not in seen:  # two names for one key count once
                seen.add(grouping)
                ties[name] = _ties_beyond_chance(log, rows, codes, codes[donors])
        self._tried = sorted((name for name in ties if ties[name][0]), key=lambda name: -ties[name][0])
        del self._tried[MOST_TRIED:]
        self.searched = [name for name in self._tried if ties[name][1] >= INTERLEAVED][:MOST_SEARCHED]

    @cached_property
    def _codes(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """A code for each row's value of each attribute that is tried, and the codes by chance."""
        log, rows = self._log, np.arange(len(self._log), dtype=np.int32)
        real = pl.DataFrame({name: _key_codes(log, rows, name) for name in self._tried})
        real = real.select(pl.all().replace(EMPTY, None))
        return real, real[_donors(log, rows)]

    @cached_property
    def _recognizers(self) -> list[Recognizer]:
        return [Recognizer(replace(self._log, attributes=codes, spellings={})) for codes in self._codes]

    def agree_beyond_chance(self, chronicle: Chronicle, name: str) -> bool:
        """Whether a chronicle, found with this key, has far fewer matches with values by chance."""
        real, random = self._recognizers
        keyed = replace(chronicle, same=(name,))
        return self._is_significant(len(real.find(keyed)), len(random.find(keyed)), len(real.find(chronicle)))

    def best_for(self, matches: Matches) -> tuple[str, ...]:
        """The attribute on which nearly all of a chronicle's matches agree beyond chance, if there is one."""
        trials, by_chance = len(matches), {}
        for name in self._tried:
            hits, chance = (_agreeing(codes[name], matches.positions) for codes in self._codes)
            # Matches that overlap may have swapped rows, so a near miss is recognised again with the key.
            if AGREEING * trials > hits >= trials / 2:
                keyed = replace(matches.chronicle, same=(name,))
                hits, chance = (len(recognizer.find(keyed)) for recognizer in self._recognizers)
            if hits >= AGREEING * trials and self._is_significant(hits, chance, trials):
                by_chance[name] = chance
        return tuple(sorted(by_chance, key=by_chance.__getitem__)[:1])

    def _is_significant(self, hits: int, chance: int, trials: int) -> bool:
        """Whether the share of agreement is higher in the log than in its one random copy."""
        trials, pooled = max(trials, hits), (hits + chance) / 2
        if hits <= chance:
            return False
        evidence = sum(surprise(float(count), pooled, float(trials)) for count in (hits, chance))
        return bool(evidence >= np.log(len(self._tried) / links.FALSE_ALARMS))


def _key_codes(log: EventLog, rows: Int32s, name: str) -> Int64s:
    return key_codes(log, [(Rows(log.sequences.codes[rows], log.dates[rows], rows), (name,))])[0]


def _agreeing(codes: pl.Series, positions: Int32s) -> int:
    """How many matches have one value in all their rows."""
    values = codes.gather(positions.ravel()).fill_null(EMPTY).to_numpy().reshape(positions.shape)
    return int(((values == values[0]).all(axis=0) & (values[0] != EMPTY)).sum())


def _may_be_key(column: pl.Series) -> bool:
    """Dates and measurements identify nothing, although events that come together often share them."""
    if column.dtype.is_temporal() or column.dtype.is_nested() or _DATE_NAME.search(column.name):
        return False
    is_measure = column.dtype.is_float() and bool((column.drop_nans() % 1 != 0).any())
    return not is_measure and folded(column.name) not in _NOT_KEYS


def _donors(log: EventLog, rows: Int32s) -> Int64s:
    """For each of `rows`, the place among them of a random row with the same sequence and type."""
    cells = log.sequences.codes[rows].astype(np.int64) * len(log.types) + log.types.codes[rows]
    order = np.arange(len(rows))[order_by(cells, log.dates[rows])]
    starts = run_starts(cells[order])
    sizes = np.diff(starts, append=len(rows))
    draws = np.random.default_rng(SEED).integers(np.repeat(sizes, sizes))
    donors = np.empty(len(rows), np.int64)
    donors[order] = order[np.repeat(starts, sizes) + draws]
    return donors


def _ties_beyond_chance(log: EventLog, rows: Int32s, codes: Int64s, random: Int64s) -> tuple[int, float]:
    """How many more rows follow another type with the same key than by chance, and the share of them that
    have other rows in between."""
    (cells, apart), (random_cells, _) = _ties(log, rows, codes), _ties(log, rows, random)
    kinds, places, counts = np.unique(cells, return_inverse=True, return_counts=True)
    random_cells.sort()
    chance = np.searchsorted(random_cells, kinds, "right") - np.searchsorted(random_cells, kinds)
    trials = (counts + chance).astype(float)
    evidence = surprise(counts.astype(float), trials / 2, trials)
    beyond = (counts > chance) & (evidence >= np.log(max(len(kinds), 1) / links.FALSE_ALARMS))
    if not beyond.any():
        return 0, 0.0
    return int((counts - chance)[beyond].sum()), float(apart[beyond[places]].mean())


def _ties(log: EventLog, rows: Int32s, codes: Int64s) -> tuple[Int64s, Int64s]:
    """For each two rows in turn of one key, a code for their types and delay, and whether they are apart."""
    order = np.argsort(codes, kind="stable")
    order = order[codes[order] != EMPTY]
    types = log.types.codes[rows[order]].astype(np.int64)
    tied = np.flatnonzero((np.diff(codes[order]) == 0) & (np.diff(types) != 0))
    bins = (np.log1p(np.diff(log.dates[rows[order]])[tied]) / np.log(DELAY_BASE)).astype(np.int64)
    return (types[tied] * len(log.types) + types[tied + 1]) * 64 + bins, np.diff(order)[tied] > 1
