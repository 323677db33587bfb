"""Rules between frequent episodes."""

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


class Pairs(NamedTuple):
    """The numbers of the two episodes of each rule."""

    antecedents: Int64s
    consequents: Int64s

    def take(self, rows: Int64s | Flags | slice) -> "Pairs":
        return Pairs(self.antecedents[rows], self.consequents[rows])

    def confidences(self, catalogue: Catalogue) -> Floats:
        return catalogue.counts[self.consequents] / catalogue.counts[self.antecedents]

    def ranked(self, catalogue: Catalogue) -> "Pairs":
        """The most confident first, then the most frequent."""
        return self.take(
            np.lexsort((*self, -catalogue.counts[self.consequents], -self.confidences(catalogue)))
        )

    def batches(self, columns: int) -> Iterator["Pairs"]:
        """Runs of rules, at least one, few enough to gather `columns` counts for each."""
        height = max(1, _CELLS // max(columns, 1))
        return (self.take(slice(at, at + height)) for at in range(0, len(self.antecedents) or 1, height))


class _Neighbours:
    """For each episode, some others."""

    def __init__(self, sources: Int64s, targets: Int64s, episodes: int) -> None:
        self._targets = targets[np.argsort(sources, kind="stable")]
        self._sizes = np.bincount(sources, minlength=episodes)
        self._firsts = np.cumsum(self._sizes) - self._sizes

    def sizes(self, episodes: Int64s) -> Int64s:
        return self._sizes[episodes]

    def of(self, episodes: Int64s) -> tuple[Int64s, Int64s]:
        """Each neighbour of each of `episodes`, after the place of that episode among them."""
        sizes = self.sizes(episodes)
        places = run_numbers(sizes)
        return places, self._targets[self._firsts[episodes][places] + ranges(sizes)]


class RuleFinder:
    """Finds rules in a catalogue that holds every subepisode of its episodes.

    Confidence only falls as an antecedent shrinks or a consequent grows. So each rule is reached from its
    consequent through other rules, and a redundant rule is made so by one that is a single step away.
    Where the catalogue has counts by sequence, a rule must hold in each.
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

    def find(self, all_rules: bool, maximal: bool, quota: Quota) -> Pairs:
        """Redundant rules are left out unless `all_rules`. With `maximal`, consequents are maximal."""
        found = [Pairs(np.zeros(0, np.int64), np.zeros(0, np.int64))]
        with stage("deriving rules", self._episodes) as advance:
            for first in range(0, self._episodes, _BATCH):
                consequents = np.arange(first, min(first + _BATCH, self._episodes))
                if maximal:
                    consequents = consequents[self._larger.sizes(consequents) == 0]
                rules, _ = self._bolder(Pairs(consequents, consequents))
                while len(rules.antecedents):
                    quota.check(len(rules.antecedents), what="rules")
                    bolder, weaker = self._bolder(rules)
                    found.append(rules if all_rules else self._widest(rules.take(~weaker)))
                    quota.spend(len(found[-1].antecedents), what="rules")
                    rules = bolder
                advance(_BATCH)
        return Pairs(*map(np.concatenate, zip(*found, strict=True)))

    def _hold(self, rules: Pairs) -> Flags:
        batches = rules.batches(self._counts.shape[1])
        return np.concatenate(
            [(self._counts[then] >= self._needs[given]).all(axis=1) for given, then in batches]
        )

    def _bolder(self, rules: Pairs) -> tuple[Pairs, Flags]:
        """The rules whose antecedent is one step smaller, and which of `rules` lead to one."""
        places, antecedents = self._smaller.of(rules.antecedents)
        hold = self._hold(Pairs(antecedents, rules.consequents[places]))
        keys = np.unique(antecedents[hold] * self._episodes + rules.consequents[places[hold]])
        return Pairs(*np.divmod(keys, self._episodes)), _marked(places[hold], len(rules.antecedents))

    def _widest(self, rules: Pairs) -> Pairs:
        """Those whose consequent cannot grow."""
        places, consequents = self._larger.of(rules.consequents)
        hold = self._hold(Pairs(rules.antecedents[places], consequents))
        return rules.take(~_marked(places[hold], len(rules.antecedents)))


def _marked(places: Int64s, size: int) -> Flags:
    marks = np.zeros(size, np.bool_)
    marks[places] = True
    return marks


def least_confidences(catalogue: Catalogue, rules: Pairs) -> Iterator[Floats]:
    """In batches, each rule's confidence in the sequence where it is lowest."""
    counts = catalogue.by_sequence
    for given, then in rules.batches(counts.shape[1]):
        yield (counts[then] / counts[given]).min(axis=1, initial=1)
