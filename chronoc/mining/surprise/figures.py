"""Measuring a chronicle: its count by chance, its count in held-out rows, and how well it warns."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from chronoc.jit import Floats, Int64s, on_threads
from chronoc.mining.results import ChanceFigures, WarningFigures
from chronoc.mining.surprise.bounds import generalised
from chronoc.mining.surprise.delay_scan import CONTRAST
from chronoc.mining.surprise.search_log import SEED, SearchLog
from chronoc.mining.surprise.trees import LinkTree, warning_of
from chronoc.model import Chronicle, Interval
from chronoc.model.delays import Delay
from chronoc.recognition.recognizer import Recognizer

SHUFFLES = 4
SHUFFLED_ROWS = 2_000_000
"""Chance is the mean of `SHUFFLES` shuffles, or of fewer if they would move more rows than this in all."""
LEAST_TO_REFUTE = 3
"""Held-out rows refute a chronicle only if chance alone would give at least this many matches in them."""


def beats_chance(count: int, figures: ChanceFigures) -> bool:
    """Whether most of a chronicle's `count` matches are beyond chance, and the held-out rows agree."""
    held, by_chance = figures.held_out, figures.held_out_expected
    refuted = held is not None and by_chance is not None and by_chance >= max(held, LEAST_TO_REFUTE)
    return not refuted and count >= CONTRAST * figures.expected


def chance_figures(
    search_log: SearchLog, chronicles: Sequence[Chronicle], trained: Sequence[LinkTree | None]
) -> list[ChanceFigures]:
    """For each chronicle, its matches by chance and its matches in the held-out rows.

    The latter are counted for the `trained` tree, whose events and bounds were fitted without those rows.
    """
    chance: dict[Chronicle, Floats] = {}
    for alone in (False, True):
        if own := [chronicle for chronicle in chronicles if (len(chronicle.types) == 1) == alone]:
            chance |= zip(own, _shuffled_counts(search_log, own, each_row=alone), strict=True)
    return [
        ChanceFigures(
            expected=round(float(chance[chronicle].sum()), 2),
            held_out=None if tree is None else _held_out_count(search_log, tree),
            held_out_expected=None if tree is None else round(float(chance[chronicle][1]), 2),
        )
        for chronicle, tree in zip(chronicles, trained, strict=True)
    ]


def _shuffled_counts(search_log: SearchLog, chronicles: list[Chronicle], each_row: bool) -> Floats:
    """The mean matches in shuffled logs, as `[chronicle, 0]` in searched and `[chronicle, 1]` in held-out
    rows.

    Each type is shifted a little within each sequence, which keeps its bursts. With `each_row`, every row is
    shifted independently.
    """
    used = np.isin(search_log.names, [name for chronicle in chronicles for name in chronicle.types])
    rows = np.flatnonzero(used[search_log.types]).astype(np.int32)
    log, groups, types = search_log.log.take(rows), search_log.groups[rows], search_log.types[rows]
    first, last = (ends[groups] for ends in search_log.periods)
    held = search_log.held_out[rows]

    def count(shuffle: int) -> list[Int64s]:
        rng = np.random.default_rng([SEED, shuffle])
        if each_row:
            draws = rng.random(len(rows))
        else:  # a draw for each group and type, without a table of both
            draws = rng.random(len(search_log.starts))[groups] * rng.uniform(1e3, 1e6, len(used))[types] % 1
        shifts = ((draws - 0.5) * search_log.radius).astype(np.int64)
        dates = (first + (search_log.dates[rows] + shifts - first) % (last - first + 1)) * search_log.step
        observed = Interval(Fraction(int(dates.min())), Fraction(int(dates.max())))
        recognizer = Recognizer(replace(log, dates=dates, observed=observed))
        recognizer.prepare(chronicles)
        heads = (recognizer.find(chronicle).folded().positions[0] for chronicle in chronicles)
        return [np.bincount(held[own], minlength=2) for own in heads]

    return np.asarray(
        np.mean(on_threads(count, range(min(SHUFFLES, SHUFFLED_ROWS // len(rows) + 1))), axis=0)
    )


def _held_out_count(search_log: SearchLog, trained: LinkTree) -> int:
    rows = search_log.recognizer.find(trained.chronicle).positions
    seen = search_log.dates[rows[:, ~search_log.held_out[rows[0]]]]
    if seen.size and not trained.chatter:
        rows = search_log.recognizer.find(generalised(search_log, trained, seen).chronicle).positions
    return int(search_log.held_out[rows[0]].sum())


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
