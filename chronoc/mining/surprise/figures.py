"""What is said of each chronicle: its count by chance, how it holds on new rows, and how well it warns."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from chronoc.jit import Floats, Int64s, on_threads
from chronoc.mining.results import ChanceFigures, MinedChronicle, WarningFigures
from chronoc.mining.surprise.bounds import generalised
from chronoc.mining.surprise.drafts import Draft, warning_of
from chronoc.mining.surprise.scan import CONTRAST
from chronoc.mining.surprise.search_log import SEED, SearchLog
from chronoc.model import Chronicle, Interval
from chronoc.model.delays import Delay
from chronoc.recognition.recognizer import Recognizer

SHUFFLES = 4
SHUFFLED_ROWS = 2_000_000
"""Chance is the mean of so many shuffles, or of fewer if they would move more rows than this in all."""
FAIR_TRIAL = 3
"""Held-out rows in which chance alone gives fewer matches than this are too few to refute a chronicle."""


def holds(finding: MinedChronicle) -> bool:
    """Whether most of its matches are real, and the rows held out do not refute it."""
    expected, held, by_chance = (
        finding.figures[key] for key in ("expected", "held_out", "held_out_expected")
    )
    refuted = isinstance(held, int) and isinstance(by_chance, float) and by_chance >= max(held, FAIR_TRIAL)
    return not refuted and finding.count >= CONTRAST * float(expected or 0)


def trust_figures(
    terrain: SearchLog, chronicles: Sequence[Chronicle], trained: Sequence[Draft | None]
) -> list[ChanceFigures]:
    """For each chronicle, its matches by chance, and its matches among the rows held out.

    The second is counted for the `trained` draft, whose events and bounds owe nothing to those rows.
    """
    chance: dict[Chronicle, Floats] = {}
    for alone in (False, True):
        if own := [chronicle for chronicle in chronicles if (len(chronicle.types) == 1) == alone]:
            chance |= zip(own, _shuffled_counts(terrain, own, each_row=alone), strict=True)
    return [
        ChanceFigures(
            expected=round(float(chance[chronicle].sum()), 2),
            held_out=None if draft is None else _held_out_count(terrain, draft),
            held_out_expected=None if draft is None else round(float(chance[chronicle][1]), 2),
        )
        for chronicle, draft in zip(chronicles, trained, strict=True)
    ]


def _shuffled_counts(terrain: SearchLog, chronicles: list[Chronicle], each_row: bool) -> Floats:
    """The matches left, in the rows searched and in those held out, when each type is moved on its own.

    Within each sequence a type keeps its bursts, and stays near where it was. Or else `each_row` moves.
    """
    used = np.isin(terrain.names, [name for chronicle in chronicles for name in chronicle.types])
    rows = np.flatnonzero(used[terrain.types]).astype(np.int32)
    log, groups, types = terrain.log.take(rows), terrain.groups[rows], terrain.types[rows]
    first, last = (ends[groups] for ends in terrain.periods)
    held = terrain.held_out[rows]

    def count(shuffle: int) -> list[Int64s]:
        rng = np.random.default_rng([SEED, shuffle])
        if each_row:
            draws = rng.random(len(rows))
        else:  # a draw for each group and type, without a table of both
            draws = rng.random(len(terrain.starts))[groups] * rng.uniform(1e3, 1e6, len(used))[types] % 1
        shifts = ((draws - 0.5) * terrain.reach).astype(np.int64)
        dates = (first + (terrain.dates[rows] + shifts - first) % (last - first + 1)) * terrain.step
        observed = Interval(Fraction(int(dates.min())), Fraction(int(dates.max())))
        recognizer = Recognizer(replace(log, dates=dates, observed=observed))
        recognizer.prepare(chronicles)
        heads = (recognizer.find(chronicle).folded().positions[0] for chronicle in chronicles)
        return [np.bincount(held[own], minlength=2) for own in heads]

    return np.asarray(
        np.mean(on_threads(count, range(min(SHUFFLES, SHUFFLED_ROWS // len(rows) + 1))), axis=0)
    )


def _held_out_count(terrain: SearchLog, trained: Draft) -> int:
    rows = terrain.recognizer.find(trained.chronicle).positions
    seen = terrain.dates[rows[:, ~terrain.held_out[rows[0]]]]
    if seen.size and not trained.chatter:
        rows = terrain.recognizer.find(generalised(terrain, trained, seen).chronicle).positions
    return int(terrain.held_out[rows[0]].sum())


def warning_figures(recognizer: Recognizer, chronicle: Chronicle, chance: ChanceFigures) -> WarningFigures:
    """How well the other events of a chronicle warn of its last one.

    Precision is the share of warnings that the target follows within the bounds, and recall the share of
    targets that had one. The warning time is the median from the last of those events to the target.
    """
    *signs, target = chronicle.events
    warning = warning_of(chronicle, len(signs))
    raised, borne_out = (len(recognizer.each(one, signs[-1].name)) for one in (warning, chronicle))
    dates = recognizer.each(chronicle, target.name).dates
    leads = np.sort(dates[-1] - dates[:-1].max(axis=0))
    clock = recognizer.log.clock
    return WarningFigures(
        **vars(chance),
        precision=round(borne_out / raised, 4),
        recall=round(len(leads) / recognizer.domains.rows(target.selector).size, 4),
        warning_time=Delay(clock.delay(leads[(len(leads) - 1) // 2]), clock.timed),
    )
