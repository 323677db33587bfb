"""Scoring: add up the weights of the chronicles that match, and rank the states by that support."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import permutations
from typing import NamedTuple

import numpy as np
import polars as pl

from chronoc.jit import Floats, Int32s, Int64s
from chronoc.model import Chronicle, Spec
from chronoc.recognition.matches import Matches

NO_STATE = -1
TIE = "tie: "
_PLACES = 9
"""Support is rounded to this many decimal places, so that 0.1 + 0.2 ties with 0.3."""


class StateEvidence(NamedTuple):
    """The first match of a chronicle in each sequence that has one, and how many each has."""

    first: Matches
    counts: Int64s


class Ranking(NamedTuple):
    """The ranked states of each case. A case is a sequence, or a period of one in a timeline.

    `support[case, state]` is the state's score, and `order[case]` lists the states best first. Only the
    first `candidates[case]` of them are supported by a match. `best[case]` is the first candidate, or the
    default state if there is none. `tied[case]` is the number of states that tie for first place, or 0.
    """

    support: Floats
    order: Int64s
    candidates: Int64s
    best: Int64s
    tied: Int64s


@dataclass(frozen=True, eq=False)
class StateScorer:
    """Ranks a spec's states. If no chronicle names a state, each signals a state of its own name."""

    spec: Spec

    @cached_property
    def chronicles(self) -> list[Chronicle]:
        """The chronicles that signal a state or have weights."""
        every = list(self.spec.reported)
        relevant = [chronicle for chronicle in every if chronicle.signals or chronicle.weights]
        return relevant or [replace(chronicle, signals=(chronicle.name,)) for chronicle in every]

    @cached_property
    def states(self) -> list[str]:
        """Every state that the spec names, in the spec's order."""
        signalled = [state for chronicle in self.chronicles for state in chronicle.signals]
        weighted = [state for chronicle in self.chronicles for state, _ in chronicle.weights]
        default = [] if self.spec.default_state is None else [self.spec.default_state]
        others = [*weighted, *dict(self.spec.priors), *default]
        return list(dict.fromkeys([*signalled, *others]))

    @cached_property
    def refinements(self) -> list[tuple[str, str]]:
        """Pairs (broad, narrow) of states, where narrow is signalled only together with broad."""
        signallers: dict[str, set[int]] = {}
        for place, chronicle in enumerate(self.chronicles):
            for state in chronicle.signals:
                signallers.setdefault(state, set()).add(place)
        together = {pair for chronicle in self.chronicles for pair in permutations(chronicle.signals, 2)}
        return [(broad, narrow) for broad, narrow in together if signallers[narrow] < signallers[broad]]

    @cached_property
    def weights(self) -> Floats:
        """`weights[chronicle, state]` is the support that a match adds. The last column, `NO_STATE`, is 0."""
        rows = [dict.fromkeys(c.signals, Fraction(1)) | dict(c.weights) for c in self.chronicles]
        weights = [[float(row.get(state, 0)) for state in (*self.states, "")] for row in rows]
        return np.reshape(weights, (len(rows), len(self.states) + 1))

    def rank(self, cases: int, matched: Sequence[tuple[Int32s | Int64s, Int64s]]) -> Ranking:
        """Rank the states. For each chronicle, `matched` has the cases that it matches, and how often."""
        place = {state: number for number, state in enumerate(self.states)}
        support, matches = np.zeros((len(place), cases)), np.zeros((len(place), cases), np.int64)
        is_candidate, any_match = np.zeros((len(place), cases), np.bool_), np.zeros(cases, np.bool_)
        for own, (found, counts) in zip(self.weights, matched, strict=True):
            any_match[found] = True
            for state in np.flatnonzero(own):
                support[state, found] += own[state]
                if own[state] > 0:
                    is_candidate[state, found] = True
                    matches[state, found] += counts
        for name, prior in self.spec.priors:
            support[place[name]] += float(prior)
            is_candidate[place[name]] |= any_match
        refined = np.zeros_like(is_candidate)
        for broad, narrow in self.refinements:
            refined[place[broad]] |= is_candidate[place[narrow]]
        support = support.round(_PLACES).T
        # The last key counts most: candidates first, causes before symptoms, then support, then matches.
        keys = -matches.T, -support, refined.T, ~is_candidate.T
        order = np.lexsort(keys)
        candidates = is_candidate.sum(axis=0)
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


def reports_undecided(chronicle: Chronicle) -> bool:
    """Whether to report the sequences in which the chronicle is undecided.

    A count of "n rows or more, at any date" is undecided wherever it fails, which is not worth reporting.
    """
    return any(count.start or count.end or count.max is not None for count in chronicle.counts)


def rank_sequences(scorer: StateScorer, evidence: Sequence[StateEvidence], sequences: int) -> Ranking:
    """Rank the states of whole sequences, given the evidence for each of the scorer's chronicles."""
    return scorer.rank(sequences, [(first.sequences, counts) for first, counts in evidence])


def softmax(support: Floats) -> Floats:
    """The probability of each state, if `support[case, state]` is in log odds."""
    odds = np.exp(support - support.max(axis=1, keepdims=True))
    probabilities: Floats = odds / odds.sum(axis=1, keepdims=True)
    return probabilities


def confusion(labels: pl.Series, states: pl.Series) -> dict[str, dict[str | None, int]]:
    """How many sequences of each label were given each state."""
    pairs = pl.DataFrame({"label": labels, "state": states}).drop_nulls("label")
    table: dict[str, dict[str | None, int]] = {}
    for label, state, count in pairs.group_by("label", "state").len().sort("label", "state").iter_rows():
        table.setdefault(label, {})[state] = count
    return table
