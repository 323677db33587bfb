"""The rows of each sequence that come nearest to a match."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chronoc.jit import Flags, Int32s
from chronoc.logs.ordering import run_starts
from chronoc.model import Chronicle
from chronoc.progress import stage
from chronoc.recognition.matches import Matches
from chronoc.recognition.recognizer import Recognizer
from chronoc.solving.explaining.model import settle
from chronoc.solving.explaining.scoring import scoring_of
from chronoc.solving.explaining.search import MISSING, search
from chronoc.solving.solver import Budget


class Choice(NamedTuple):
    """`positions[e, s]` is the row of event e in sequence s, or `MISSING`.

    A sequence that has `matched` has its first match. In one that is `proven`, no rows come nearer.
    """

    positions: Int32s
    matched: Flags
    proven: Flags

    @property
    def present(self) -> Flags:
        present: Flags = self.positions != MISSING
        return present


def nearest_misses(recognizer: Recognizer, chronicle: Chronicle, budget: Budget) -> Choice:
    """Fewest missing events, then the least total violation of the bounds."""
    size = len(recognizer.log.sequences)
    positions = np.full((len(chronicle.events), size), MISSING, np.int32)
    choice = Choice(positions, np.zeros(size, np.bool_), np.ones(size, np.bool_))
    matches = recognizer.find(chronicle, "first")
    choice.matched[matches.sequences] = True
    for timely in (*_timely(recognizer, chronicle), matches):
        positions[:, timely.sequences] = timely.positions
    if not choice.present.all():
        _search(recognizer, chronicle, choice, budget)
    return choice


def _timely(recognizer: Recognizer, chronicle: Chronicle) -> Iterator[Matches]:
    """Occurrences that keep every bound, ever nearer: with one line broken, or merely undecided."""
    counts, compare = chronicle.counts, chronicle.compare
    relaxed = [replace(chronicle, counts=counts[:n] + counts[n + 1 :]) for n in range(len(counts))]
    relaxed += [replace(chronicle, compare=compare[:n] + compare[n + 1 :]) for n in range(len(compare))]
    for other in reversed(relaxed):
        yield recognizer.find(other, "first")
    if counts:
        yield Recognizer(recognizer.log, closed=True).find(chronicle, "first")


def _search(recognizer: Recognizer, chronicle: Chronicle, choice: Choice, budget: Budget) -> None:
    scoring, order, sequences = scoring_of(chronicle, recognizer.domains, ~choice.present[0])
    found = search(scoring)
    hard = np.flatnonzero(~found.proven).tolist()
    with stage("solving the hardest sequences", len(hard)) as advance:
        for group in hard:
            if not budget.spent:
                settle(scoring, group, found, budget)
            advance(1)
    choice.proven[sequences[~found.proven]] = False
    best = np.lexsort((found.scores, (found.rows == MISSING).sum(axis=1), sequences))
    best = best[run_starts(sequences[best])]
    rows = found.rows[best].T
    choice.positions[np.array(order)[:, None], sequences[best]] = np.where(
        rows == MISSING, MISSING, scoring.positions[rows]
    )
