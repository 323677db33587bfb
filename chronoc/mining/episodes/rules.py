"""Association rules between frequent episodes, without the redundant ones."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from chronoc.arrays import ranges, run_numbers
from chronoc.jit import Flags, Floats, Int64s
from chronoc.mining.episodes.catalogue import Catalogue, Quota
from chronoc.progress import stage

_BATCH = 2**10
"""How many consequents are worked on together."""
_CELLS = 2**22


class RulePairs(NamedTuple):
    """For each rule, the numbers in the catalogue of its antecedent and its consequent."""

    antecedents: Int64s
    consequents: Int64s

    def take(self, rows: Int64s | Flags | slice) -> "RulePairs":
        return RulePairs(self.antecedents[rows], self.consequents[rows])

    def confidences(self, catalogue: Catalogue) -> Floats:
        return catalogue.counts[self.consequents] / catalogue.counts[self.antecedents]

    def ranked(self, catalogue: Catalogue) -> "RulePairs":
        """The most confident first, then the most frequent."""
        return self.take(
            np.lexsort((*self, -catalogue.counts[self.consequents], -self.confidences(catalogue)))
        )

    def batches(self, columns: int) -> Iterator["RulePairs"]:
        """At least one slice of the rules, each small enough to gather `columns` counts for every rule."""
        height = max(1, _CELLS // max(columns, 1))
        return (self.take(slice(at, at + height)) for at in range(0, len(self.antecedents) or 1, height))


class _Neighbours:
    """Adjacency lists over the episodes, in compressed sparse row form."""

    def __init__(self, sources: Int64s, targets: Int64s, episodes: int) -> None:
        self._targets = targets[np.argsort(sources, kind="stable")]
        self._sizes = np.bincount(sources, minlength=episodes)
        self._firsts = np.cumsum(self._sizes) - self._sizes

    def sizes(self, episodes: Int64s) -> Int64s:
        return self._sizes[episodes]

    def of(self, episodes: Int64s) -> tuple[Int64s, Int64s]:
        """For each neighbour of each of `episodes`: the index into `episodes`, and the neighbour."""
        sizes = self.sizes(episodes)
        places = run_numbers(sizes)
        return places, self._targets[self._firsts[episodes][places] + ranges(sizes)]


class RuleFinder:
    """Finds rules in a catalogue that holds every subepisode of its episodes.

    Confidence never rises when an antecedent shrinks or a consequent grows. So all rules are reached by
    shrinking antecedents one step at a time, and a rule is redundant only if a rule one step away makes it
    so. If the catalogue has counts by sequence, a rule must hold in each sequence.
    """

    def __init__(self, catalogue: Catalogue, min_confidence: Fraction) -> None:
        self._episodes = len(catalogue)
        self._counts = catalogue.by_sequence if catalogue.by_sequence.size else catalogue.counts[:, None]
        above, below = min_confidence.limit_denominator(10**9).as_integer_ratio()
        whole, rest = np.divmod(self._counts, below)
        self._needs = whole * above - (-rest * above) // below
        empty = np.zeros(0, np.int64)
        larger, smaller = map(np.concatenate, zip((empty, empty), *catalogue.subepisodes(), strict=True))
        self._smaller = _Neighbours(larger, smaller, len(catalogue))
        self._larger = _Neighbours(smaller, larger, len(catalogue))

    def find(self, all_rules: bool, maximal: bool, quota: Quota) -> RulePairs:
        """Redundant rules are left out unless `all_rules`. With `maximal`, consequents are maximal."""
        found = [RulePairs(np.zeros(0, np.int64), np.zeros(0, np.int64))]
        with stage("deriving rules", self._episodes) as advance:
            for first in range(0, self._episodes, _BATCH):
                consequents = np.arange(first, min(first + _BATCH, self._episodes))
                if maximal:
                    consequents = consequents[self._larger.sizes(consequents) == 0]
                rules, _ = self._generalized(RulePairs(consequents, consequents))
                while len(rules.antecedents):
                    quota.check(len(rules.antecedents), what="rules")
                    general, redundant = self._generalized(rules)
                    found.append(
                        rules if all_rules else self._with_largest_consequent(rules.take(~redundant))
                    )
                    quota.spend(len(found[-1].antecedents), what="rules")
                    rules = general
                advance(_BATCH)
        return RulePairs(*map(np.concatenate, zip(*found, strict=True)))

    def _hold(self, rules: RulePairs) -> Flags:
        batches = rules.batches(self._counts.shape[1])
        return np.concatenate(
            [(self._counts[then] >= self._needs[given]).all(axis=1) for given, then in batches]
        )

    def _generalized(self, rules: RulePairs) -> tuple[RulePairs, Flags]:
        """The rules that hold with an antecedent one step smaller, and which of `rules` have one."""
        places, antecedents = self._smaller.of(rules.antecedents)
        hold = self._hold(RulePairs(antecedents, rules.consequents[places]))
        keys = np.unique(antecedents[hold] * self._episodes + rules.consequents[places[hold]])
        return RulePairs(*np.divmod(keys, self._episodes)), _marked(places[hold], len(rules.antecedents))

    def _with_largest_consequent(self, rules: RulePairs) -> RulePairs:
        """The rules that hold for no larger consequent."""
        places, consequents = self._larger.of(rules.consequents)
        hold = self._hold(RulePairs(rules.antecedents[places], consequents))
        return rules.take(~_marked(places[hold], len(rules.antecedents)))


def _marked(places: Int64s, size: int) -> Flags:
    marks = np.zeros(size, np.bool_)
    marks[places] = True
    return marks


def least_confidences(catalogue: Catalogue, rules: RulePairs) -> Iterator[Floats]:
    """In batches, each rule's confidence in the sequence where it is lowest."""
    counts = catalogue.by_sequence
    for given, then in rules.batches(counts.shape[1]):
        yield (counts[then] / counts[given]).min(axis=1, initial=1)
