"""How a spec's matches weigh for each state, and which state wins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import permutations
from typing import NamedTuple

import numpy as np
import polars as pl

from chronoc.arrays import run_starts
from chronoc.jit import Floats, Int32s, Int64s
from chronoc.model import Chronicle, Spec
from chronoc.recognition.matches import Matches

NO_STATE = -1
TIE = "tie: "
_PLACES = 9
"""Support is rounded here, so that 0.1 + 0.2 ties with 0.3."""


class StateEvidence(NamedTuple):
    """The first match of a chronicle in each sequence that has one, and how many each has."""

    first: Matches
    counts: Int64s

    @classmethod
    def of(cls, matches: Matches) -> "StateEvidence":
        starts = run_starts(matches.sequences)
        return cls(matches.at(starts), np.diff(starts, append=len(matches)))


class Grounds(NamedTuple):
    """For each chronicle its `evidence`, its `matches` for a timeline, and its `undecided` sequences.

    `labels` are the true states, if they are known.
    """

    evidence: Sequence[StateEvidence]
    matches: Sequence[Matches] | None
    undecided: Sequence[Int32s | Int64s]
    labels: pl.Series | None


class Ranking(NamedTuple):
    """For each case, the `support` of each state, and the states `order`ed best first.

    The first `candidates` of them had a say. `best` is the first, or else the default state. If the
    evidence cannot part the leading states, `tied` is their number, and otherwise 0.
    """

    support: Floats
    order: Int64s
    candidates: Int64s
    best: Int64s
    tied: Int64s


@dataclass(frozen=True, eq=False)
class StateScorer:
    """How a spec weighs states. Where no chronicle names a state, each stands for a state of its own name."""

    spec: Spec

    @cached_property
    def chronicles(self) -> list[Chronicle]:
        """Those that speak of some state."""
        every = list(self.spec.chronicles.values())
        speaking = [chronicle for chronicle in every if chronicle.signals or chronicle.weights]
        return speaking or [replace(chronicle, signals=(chronicle.name,)) for chronicle in every]

    @cached_property
    def states(self) -> list[str]:
        """In the spec's order."""
        signalled = [state for chronicle in self.chronicles for state in chronicle.signals]
        weighed = [state for chronicle in self.chronicles for state, _ in chronicle.weights]
        default = [] if self.spec.default_state is None else [self.spec.default_state]
        others = [*weighed, *dict(self.spec.priors), *default]
        return list(dict.fromkeys([*signalled, *others]))

    @cached_property
    def refinements(self) -> list[tuple[str, str]]:
        """Pairs of a state and a narrower one, such as its cause: one that is never signalled without it."""
        signallers: dict[str, set[int]] = {}
        for place, chronicle in enumerate(self.chronicles):
            for state in chronicle.signals:
                signallers.setdefault(state, set()).add(place)
        together = {pair for chronicle in self.chronicles for pair in permutations(chronicle.signals, 2)}
        return [(broad, narrow) for broad, narrow in together if signallers[narrow] < signallers[broad]]

    @cached_property
    def votes(self) -> Floats:
        """What each chronicle adds to each state, and last to no state."""
        rows = [dict.fromkeys(c.signals, Fraction(1)) | dict(c.weights) for c in self.chronicles]
        votes = [[float(row.get(state, 0)) for state in (*self.states, "")] for row in rows]
        return np.reshape(votes, (len(rows), len(self.states) + 1))

    def rank(self, cases: int, matched: Sequence[tuple[Int32s | Int64s, Int64s]]) -> Ranking:
        """Rank the states, given for each chronicle the distinct cases that it matches and how often."""
        place = {state: number for number, state in enumerate(self.states)}
        support, matches = np.zeros((len(place), cases)), np.zeros((len(place), cases), np.int64)
        named, any_match = np.zeros((len(place), cases), np.bool_), np.zeros(cases, np.bool_)
        for votes, (found, counts) in zip(self.votes, matched, strict=True):
            any_match[found] = True
            for state in np.flatnonzero(votes):
                support[state, found] += votes[state]
                if votes[state] > 0:
                    named[state, found] = True
                    matches[state, found] += counts
        for name, prior in self.spec.priors:
            support[place[name]] += float(prior)
            named[place[name]] |= any_match
        refined = np.zeros_like(named)
        for broad, narrow in self.refinements:
            refined[place[broad]] |= named[place[narrow]]
        support = support.round(_PLACES).T
        keys = -matches.T, -support, refined.T, ~named.T
        order = np.lexsort(keys)
        candidates = named.sum(axis=0)
        default = NO_STATE if self.spec.default_state is None else place[self.spec.default_state]
        best = np.where(candidates > 0, order[:, 0], default) if place else np.full(cases, NO_STATE)
        ranked = [np.take_along_axis(key, order, axis=1) for key in keys]
        leading = np.logical_and.reduce([key == key[:, :1] for key in ranked]).sum(axis=1)
        return Ranking(
            support, order, candidates, best, np.where((candidates > 0) & (leading > 1), leading, 0)
        )

    def verdicts(self, ranking: Ranking) -> pl.Series:
        """The name of each case's state. A tie names all of its states, as in `tie: normal, overheating`."""
        cases = np.flatnonzero(ranking.tied)
        case, rank = np.nonzero(np.arange(len(self.states)) < ranking.tied[cases, None])
        members = pl.DataFrame({"case": case, "state": self.names(ranking.order[cases[case], rank])})
        ties = members.group_by("case", maintain_order=True).agg(pl.col("state").str.join(", "))
        return self.names(ranking.best).scatter(cases, TIE + ties["state"])

    def names(self, states: Int64s) -> pl.Series:
        return pl.Series([None, *self.states], dtype=pl.String).gather(states - NO_STATE)


def may_wait(chronicle: Chronicle) -> bool:
    """Whether to say where it is undecided. A mere "n rows or more, at any date" is so wherever it fails."""
    return any(count.start or count.end or count.max is not None for count in chronicle.counts)


def rank_sequences(scales: StateScorer, evidence: Sequence[StateEvidence], sequences: int) -> Ranking:
    return scales.rank(sequences, [(first.sequences, counts) for first, counts in evidence])


def confusion(labels: pl.Series, states: pl.Series) -> dict[str, dict[str | None, int]]:
    """How many sequences of each label were given each state."""
    pairs = pl.DataFrame({"label": labels, "state": states}).drop_nulls("label")
    table: dict[str, dict[str | None, int]] = {}
    for label, state, count in pairs.group_by("label", "state").len().sort("label", "state").iter_rows():
        table.setdefault(label, {})[state] = count
    return table
