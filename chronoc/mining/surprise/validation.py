"""Validating a chronicle: its count by chance, its count in held-out rows, and how well it warns."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from chronoc.jit import Floats, Int64s, on_threads
from chronoc.mining.results import ChanceFigures, WarningFigures
from chronoc.mining.surprise.bounds import generalised
from chronoc.mining.surprise.search_log import HELD_OUT, SEED, SearchLog
from chronoc.mining.surprise.trees import LinkTree, warning_of
from chronoc.model import Chronicle, Interval
from chronoc.model.delays import Delay
from chronoc.recognition.recognizer import Recognizer

SHUFFLES = 4
SHUFFLED_ROWS = 2_000_000
"""Chance is the mean of `SHUFFLES` shuffles, or of fewer if they would move more rows than this in all."""
LEAST_TO_REFUTE = 3
"""Where this many matches are expected, finding none has a probability of 5%."""


def is_refuted(figures: ChanceFigures, lenient: bool) -> bool:
    """Whether a chronicle does no better than chance in the held-out rows.

    If `lenient`, it need not match in them, as long as chance would hardly match there either.
    """
    held, by_chance = figures.held_out, figures.held_out_expected
    return held is not None and by_chance is not None and by_chance >= max(held, LEAST_TO_REFUTE * lenient)


def chance_figures(search_log: SearchLog, chronicle: Chronicle, trained: LinkTree | None) -> ChanceFigures:
    """A chronicle's matches by chance, and its matches in the held-out rows.

    The latter are counted for the `trained` tree, whose events and bounds were fitted without those rows.
    """
    chance = _shuffled_counts(search_log, chronicle)
    held_out = None if trained is None else _held_out_count(search_log, trained)
    return ChanceFigures(
        expected=round(float(chance.sum()), 2),
        held_out=held_out,
        held_out_expected=None if held_out is None else round(float(chance[1]), 2),
    )


def _shuffled_counts(search_log: SearchLog, chronicle: Chronicle) -> Floats:
    """The mean matches in shuffled logs: in the searched rows, and in the held-out rows.

    Each type is shifted a little within each sequence, which keeps its bursts. In a chronicle of one type,
    every row is shifted independently.
    """
    used, each_row = np.isin(search_log.names, chronicle.types), len(chronicle.types) == 1
    rows = np.sort(np.concatenate([search_log.rows_of(type_) for type_ in np.flatnonzero(used).tolist()]))
    log, groups, types = search_log.log.take(rows), search_log.groups[rows], search_log.types[rows]
    first, last = (ends[groups] for ends in search_log.periods)
    held, offsets, lengths = search_log.held_out[rows], search_log.dates[rows] - first, last - first + 1

    def count(shuffle: int) -> Int64s:
        rng = np.random.default_rng([SEED, shuffle])
        if each_row:
            draws = rng.random(len(rows))
        else:  # a draw for each group and type, without a table of both
            draws = rng.random(len(search_log.starts)).take(groups)
            draws *= rng.uniform(1e3, 1e6, len(used)).take(types)
            draws -= np.floor(draws)
        shifts = ((draws - 0.5) * search_log.radius).astype(np.int64)
        dates = (first + (offsets + shifts) % lengths) * search_log.step
        observed = Interval(Fraction(int(dates.min())), Fraction(int(dates.max())))
        recognizer = Recognizer(replace(log, dates=dates, observed=observed))
        return np.bincount(held[recognizer.find(chronicle).folded().positions[0]], minlength=2)

    return np.asarray(
        np.mean(on_threads(count, range(min(SHUFFLES, SHUFFLED_ROWS // len(rows) + 1))), axis=0)
    )


def _held_out_count(search_log: SearchLog, trained: LinkTree) -> int | None:
    """The matches in the held-out rows, or `None` if the tree is too rare for none to be a failure."""
    rows = search_log.recognizer.find(trained.chronicle).positions
    seen = search_log.dates[rows[:, ~search_log.held_out[rows[0]]]]
    if seen.size:
        rows = search_log.recognizer.find(generalised(search_log, trained, seen).chronicle).positions
    held = int(search_log.held_out[rows[0]].sum())
    return held if held or rows.shape[1] >= LEAST_TO_REFUTE * HELD_OUT else None


def warning_figures(recognizer: Recognizer, chronicle: Chronicle, chance: ChanceFigures) -> WarningFigures:
    """Add to `chance` how well the other events of a chronicle warn of its last one."""
    *others, target = chronicle.events
    warning = warning_of(chronicle, len(others))
    warnings, true_warnings = (len(recognizer.each(one, others[-1].name)) for one in (warning, chronicle))
    dates = recognizer.each(chronicle, target.name).dates
    rough_links = np.sort(dates[-1] - dates[:-1].max(axis=0))
    clock = recognizer.log.clock
    return WarningFigures(
        **vars(chance),
        precision=round(true_warnings / warnings, 4),
        recall=round(len(rough_links) / recognizer.domains.rows(target.selector).size, 4),
        warning_time=Delay(clock.delay(rough_links[(len(rough_links) - 1) // 2]), clock.timed),
    )
