"""What is said of each chronicle: its count by chance, how it holds on new rows, and how well it warns."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import combinations

import numpy as np

from chronoc.jit import on_threads
from chronoc.mining.findings import Figure
from chronoc.mining.surprise.bounds import generalised
from chronoc.mining.surprise.drafts import Draft
from chronoc.mining.surprise.terrain import SEED, Terrain
from chronoc.model import Chronicle, Constraint, Interval
from chronoc.recognition.recognizer import Recognizer

SHUFFLES = 4
SHUFFLED_ROWS = 2_000_000
"""Chance is the mean of so many shuffles, or of fewer if they would move more rows than this in all."""


def chance_counts(terrain: Terrain, chronicles: Sequence[Chronicle]) -> list[float]:
    """The matches left when each type is moved in time on its own, within each sequence.

    A type keeps its bursts, and stays near where it was. For a chronicle of one type, each row is moved.
    """
    counts = {}
    for alone in (False, True):
        own = [chronicle for chronicle in chronicles if (len(chronicle.types) == 1) == alone]
        counts |= dict(zip(own, _shuffled_counts(terrain, own, alone), strict=True)) if own else {}
    return [counts[chronicle] for chronicle in chronicles]


def _shuffled_counts(terrain: Terrain, chronicles: list[Chronicle], each_row: bool) -> list[float]:
    used = np.isin(terrain.names, [name for chronicle in chronicles for name in chronicle.types])
    rows = np.flatnonzero(used[terrain.types]).astype(np.int32)
    log, groups, types = terrain.log.take(rows), terrain.groups[rows], terrain.types[rows]
    first, last = (ends[groups] for ends in terrain.periods)

    def count(shuffle: int) -> list[int]:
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
        return [len(recognizer.find(chronicle).folded()) for chronicle in chronicles]

    shuffles = range(min(SHUFFLES, SHUFFLED_ROWS // len(rows) + 1))
    return list(np.mean(on_threads(count, shuffles), axis=0).tolist())


def held_out(terrain: Terrain, trained: Draft | None) -> dict[str, Figure]:
    """The matches among the rows held out, of the chronicle as it was learnt without them.

    `held_out` is the share of its rarest event's rows that match there, over that share elsewhere.
    """
    unknown: dict[str, Figure] = {"held_out": None, "held_out_count": None}
    if trained is None:
        return unknown
    recognizer, held = terrain.recognizer, terrain.held_out
    seen = recognizer.find(trained.chronicle).positions
    seen = seen[:, ~held[seen[0]]]
    if not seen.size:
        return unknown
    chronicle = generalised(terrain, trained, terrain.dates[seen]).chronicle
    domains = [recognizer.domains.rows(event.selector).positions for event in chronicle.events]
    rarest = min(range(len(domains)), key=lambda event: len(domains[event]))
    matched = np.bincount(held[recognizer.find(chronicle).positions[rarest]], minlength=2)
    rows = np.bincount(held[domains[rarest]], minlength=2)
    ratio = float(matched[1] * rows[0] / (rows[1] * matched[0])) if rows[1] and matched[0] else None
    return {"held_out": ratio and round(ratio, 3), "held_out_count": int(matched[1])}


def warning_figures(recognizer: Recognizer, chronicle: Chronicle) -> dict[str, Figure]:
    """How well the other events of a chronicle warn of its last one.

    Precision is the share of warnings that the target follows within the bounds, and recall the share of
    targets that had one. The warning time is the median from the last of those events to the target.
    """
    *signs, target = chronicle.events
    pairs = combinations(enumerate(signs), 2)
    bounds = tuple(Constraint(a.name, b.name, chronicle.network.bound(i, j)) for (i, a), (j, b) in pairs)
    warning = Chronicle("", tuple(signs), bounds, chronicle.timed, same=chronicle.same)
    raised, borne_out = (len(recognizer.each(one, signs[-1].name)) for one in (warning, chronicle))
    dates = recognizer.each(chronicle, target.name).dates
    leads = np.sort(dates[-1] - dates[:-1].max(axis=0))
    return {
        "precision": round(borne_out / raised, 4),
        "recall": round(len(leads) / recognizer.domains.rows(target.selector).size, 4),
        "warning_time": recognizer.log.clock.plain_delay(leads[(len(leads) - 1) // 2]),
    }
