"""Which matches are certain while rows that bear on their rivals may still arrive."""

from dataclasses import replace

import polars as pl

from chronoc.jit import Flags
from chronoc.model import Chronicle
from chronoc.recognition.domains import key_codes
from chronoc.recognition.index import Rows
from chronoc.recognition.matches import Matches
from chronoc.recognition.plan import Plan
from chronoc.recognition.recognizer import Selection
from chronoc.recognition.streaming.carrying import among
from chronoc.recognition.streaming.horizon import ends_in_the_past


def has_rivals(chronicle: Chronicle, select: Selection) -> bool:
    """Whether an earlier match can take a later one's rows, or its place."""
    shares_nothing = select == "all" or (select == "disjoint" and len(chronicle.events) == 1)
    return not shares_nothing or chronicle.cooldown is not None


def wins_ties(plan: Plan, select: Selection) -> bool:
    """Whether no row that comes later, with a match's last date, can make an earlier match.

    Where propagation needs no search, the earliest match is the pointwise minimum of all. A later row
    is after every known one, so it is in that minimum only if there was no match without it.
    """
    if plan.size == 1:
        return True
    if plan.chronicle.compare or (plan.keyed and select == "first"):
        return False
    problem = plan.earliest(plan.every)
    return not problem.may_collide.any() and bool(problem.counts["exact"].all())


def hopeful(chronicle: Chronicle) -> Chronicle:
    """A chronicle that, in a closed log, matches each occurrence that may yet prove a match."""
    if not chronicle.network.consistent:
        return chronicle
    counts = (
        count if ends_in_the_past(chronicle, count) else replace(count, min=0) for count in chronicle.counts
    )
    return replace(chronicle, counts=tuple(count for count in counts if count.min or count.max is not None))


def unchallenged(found: Matches, hoped: Matches, select: Selection) -> Flags:
    """Which of `found` come, in their sequence and key, before any of `hoped` that is still undecided."""
    heads = Rows(hoped.sequences, hoped.dates[0], hoped.positions[0])
    [keys] = key_codes(hoped.log, [(heads, () if select == "first" else hoped.chronicle.same)])
    rivals = pl.DataFrame({"key": keys, "holds": among(hoped, found)})
    leading = rivals.select(pl.col("holds").cum_min().over("key")).to_series().to_numpy()
    return among(found, hoped.at(leading))
