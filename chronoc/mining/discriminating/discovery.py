"""The entry point: learn weighted patterns, rank them with each class's core first, and measure them."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate, islice
from typing import NamedTuple

import numpy as np

from chronoc.diagnosis.labels import UNLABELLED, Classes, labelled
from chronoc.errors import LimitError, LogError
from chronoc.jit import Flags, Floats, Int32s, Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.mining.discriminating.boosting import WEAK_FEATURE_RELIABILITY, learn
from chronoc.mining.discriminating.bounds import EvidenceScorer
from chronoc.mining.discriminating.cases import Cases, stratified_sample
from chronoc.mining.discriminating.conditions import derive_types
from chronoc.mining.discriminating.distillation import FullModel, distilled, most_chronicles
from chronoc.mining.discriminating.patterns import TreePattern, of_any_type
from chronoc.mining.discriminating.regression import LogisticModel, weights_of_subset
from chronoc.mining.drafts import name_for
from chronoc.mining.options import MiningOptions
from chronoc.mining.results import ClassFigures, ClassSummary, MinedChronicle, MiningRun
from chronoc.model import Chronicle
from chronoc.progress import notes
from chronoc.recognition.recognizer import Recognizer
from chronoc.solving.covering import cover

MOST_CLASSES = 200
MOST_RANKED = 10_000
"""The chronicles are ranked on a sample of at most this many sequences."""
CORE_CANDIDATES = 32
"""A class's core is chosen among this many of its best chronicles."""


def mine_discriminating(log: EventLog, options: MiningOptions) -> MiningRun:
    """Mine the chronicles that predict the labels, with the weights and priors that `diagnose` needs."""
    log, classes = labelled(log, options.label, options.label_event)
    _check_classes(classes)
    names, sample = classes.names, stratified_sample(log, classes, MOST_RANKED, len(log))
    chronicles, matched, counts, weights, reliability = _classifier(log, classes, sample, options)
    ranker = _Ranker(matched[:, sample], classes.codes[sample], len(names), reliability)
    ranked = ranker.ranked()[: options.top]
    rows = np.array([entry.row for entry in ranked], np.int64)
    weights = _rounded(weights_of_subset(weights, ranker.matched, rows))
    model = LogisticModel.with_fitted_priors(weights, ranker.matched[rows], ranker.labels)

    found = []
    for (row, label, score, core), own in zip(ranked, weights, strict=True):
        chronicle = _signalling(chronicles[row], names[label], _by_state(names, own, label))
        figures = _figures(matched[row], classes.codes, label, core)
        found.append(MinedChronicle(chronicle, int(counts[row]), int(matched[row].sum()), score, figures))
    if not found:
        notes.warning("nothing tells the classes apart better than chance")
    unmatched = ranker.labels[~ranker.matched[rows].any(axis=0)]
    summary = ClassSummary(names[_default_class(model, unmatched)], _priors(names, model))
    return replace(MiningRun.of(found, summary), visible=log)


class _Classifier(NamedTuple):
    """For each chronicle: the sequences `matched`, the number of matches, and its weights for the classes."""

    chronicles: list[Chronicle]
    matched: Flags
    counts: Int64s
    weights: Floats
    reliability: Floats

    def at(self, rows: Int64s | list[int]) -> "_Classifier":
        chronicles = [self.chronicles[row] for row in rows]
        return _Classifier(
            chronicles, self.matched[rows], self.counts[rows], self.weights[rows], self.reliability[rows]
        )

    def with_groups(self, groups: list[Chronicle], recognizer: Recognizer) -> "_Classifier":
        """This with further chronicles, which have no weight yet."""
        matched, counts = _recognised(groups, recognizer)
        return _Classifier(
            self.chronicles + groups,
            np.concatenate([self.matched, matched]),
            np.append(self.counts, counts),
            np.pad(self.weights, ((0, len(groups)), (0, 0))),
            np.append(self.reliability, np.full(len(groups), WEAK_FEATURE_RELIABILITY)),
        )


def _classifier(log: EventLog, classes: Classes, sample: Int64s, options: MiningOptions) -> _Classifier:
    """Learn the full classifier and, unless `--top` asks for all of it, make it short."""
    derived = derive_types(log, classes, options)
    cases, recognizer = Cases(derived.log, classes, options), Recognizer(log, options.closed)
    patterns, weights, reliability = learn(cases, len(classes.names), options)
    chronicles = [pattern.finished(log.clock, options) for pattern in patterns]
    restored = [derived.restored(one) for one in chronicles]
    matched, counts = _recognised(restored, recognizer)
    least_count, least_sequences = options.min_count or 1, options.least_sequences(len(log.sequences))
    usable = (counts >= least_count) & (matched.sum(axis=1) >= least_sequences)
    if derived.selectors:
        # Drop a pattern that took one row twice, under its own type and under a derived one.
        usable &= (matched == _recognised(chronicles, Recognizer(derived.log, options.closed))[0]).all(axis=1)
    rows = np.flatnonzero(usable)
    full = _Classifier(restored, matched, counts, weights, reliability).at(rows)
    full = full._replace(weights=weights_of_subset(weights, matched[:, sample], rows))
    if len(rows) <= (options.top or 1):
        return full

    ranker = _Ranker(full.matched[:, sample], classes.codes[sample], len(classes.names), full.reliability)
    model = _full_model(full, [patterns[row] for row in rows], cases, derived.selectors, options)
    kept, groups, weights = distilled(
        model, ranker.best_of_each_class(), options.top, max(least_count, least_sequences)
    )
    if options.top is None and len(weights) == most_chronicles(len(classes.names)) < len(rows):
        notes.info(f"kept {len(weights)} chronicles; --top {len(rows)} keeps all, which may be more accurate")
    lists = [of_any_type(sorted(cases.types[t] for t in one.types), one.rows, log.clock) for one in groups]
    return full.at(kept).with_groups(lists, recognizer)._replace(weights=weights)


def _full_model(
    full: _Classifier,
    patterns: Sequence[TreePattern],
    cases: Cases,
    derived: Container[str],
    options: MiningOptions,
) -> FullModel:
    """The classifier as the arrays that distillation needs."""
    types = {name for pattern in patterns for name in pattern.types} & set(cases.types)
    place = {name: number for number, name in enumerate(cases.types)}
    groupable = np.zeros(len(place), np.bool_)
    # A group would lack the user's required types. With `same`, the counts are not of whole sequences.
    if not options.least_size and not options.given.same:
        groupable[[place[name] for name in types if name not in derived]] = True
    roots = [place.get(pattern.types[0], 0) if pattern.types else 0 for pattern in patterns]
    steps = np.array([len(pattern.steps) for pattern in patterns])
    matched = full.matched[:, cases.sequences]
    return FullModel(
        full.weights, matched, cases.labels, full.reliability, steps, cases.counts, np.array(roots), groupable
    )


def _recognised(chronicles: Sequence[Chronicle], recognizer: Recognizer) -> tuple[Flags, Int64s]:
    """For each chronicle, which sequences match, and its number of matches."""
    recognizer.prepare(chronicles)
    matched = np.zeros((len(chronicles), len(recognizer.log.sequences)), np.bool_)
    counts = np.zeros(len(chronicles), np.int64)
    for row, chronicle in enumerate(chronicles):
        matches = recognizer.find(chronicle).folded()
        matched[row, matches.sequences], counts[row] = True, len(matches)
    return matched, counts


def _check_classes(classes: Classes) -> None:
    names, total = classes.names, sum(classes.sizes)
    if len(names) < 2:
        only = f'is of the class "{names[0]}"' if names else "lacks a label"
        raise LogError(
            f"every one of the {total:,} sequences {only}, so there is nothing to tell apart."
            " Check the labels, and that --sequence names the column that parts the sequences."
        )
    if len(names) > MOST_CLASSES or max(classes.sizes) < 2:
        raise LimitError(
            f"{total:,} sequences have {len(names):,} different labels. A label is a class that several"
            f" sequences share, of which there may be {MOST_CLASSES}. Group them, or name another column."
        )


class _RankedRow(NamedTuple):
    """`score` is the evidence for class `label`, leaving out its cases that higher-ranked rows match."""

    row: int
    label: int
    score: float
    core: bool


class _Ranker(NamedTuple):
    """Ranks the chronicles, which are the rows of `matched[chronicle, case]`."""

    matched: Flags
    labels: Int32s
    classes: int
    reliability: Floats

    def ranked(self) -> list[_RankedRow]:
        """The core of every class, then the rest. Scores are capped so that they never rise down the list."""
        entries = [entry for own in self._ranked_by_class() for entry in own]
        entries.sort(key=lambda entry: (not entry.core, -entry.score))
        scores = accumulate((entry.score for entry in entries), min)
        return [entry._replace(score=score) for entry, score in zip(entries, scores, strict=True)]

    def best_of_each_class(self) -> list[int]:
        return [entry.row for own in self._ranked_by_class() for entry in islice(own, 1)]

    def _ranked_by_class(self) -> list[Iterator[_RankedRow]]:
        """For each class, the chronicles that speak for it more than for any other."""
        scorer, labels = EvidenceScorer.of(np.eye(self.classes)[self.labels]), range(self.classes)
        signals = np.argmax([scorer.of_sets(label, self.matched) for label in labels], axis=0)
        return [self._ranked_in_class(np.flatnonzero(signals == label), label) for label in labels]

    def _ranked_in_class(self, own: Int64s, label: int) -> Iterator[_RankedRow]:
        """Order one class's chronicles by greedy sequential covering, its core first."""
        members, left = self.labels == label, np.ones(len(self.labels), np.bool_)
        initial_scores = _evidence(self.matched[own], members) * self.reliability[own]
        best = own[np.argsort(-initial_scores, kind="stable")[:CORE_CANDIDATES]]
        # Of chronicles that match the same cases, only the most reliable may be in the core.
        best = best[np.sort(np.unique(np.packbits(self.matched[best], axis=1), axis=0, return_index=True)[1])]
        core = best[cover(self.matched[best], members)].tolist()
        for rows in (core[:], [row for row in own.tolist() if row not in core]):
            while rows:
                scores = _evidence(self.matched[rows][:, left], members[left]) * self.reliability[rows]
                row = rows.pop(int(np.argmax(scores)))
                yield _RankedRow(row, label, float(scores.max()), row in core)
                left &= ~(self.matched[row] & members)


def _evidence(sets: Flags, members: Flags) -> Floats:
    if members.all() or not members.any():
        return np.zeros(len(sets))
    return np.maximum(EvidenceScorer.of(members[:, None].astype(np.float64)).of_sets(0, sets), 0)


def _figures(matched: Flags, labels: Int32s, label: int, core: bool) -> ClassFigures:
    members, others = labels == label, (labels != label) & (labels != UNLABELLED)
    right, wrong = int(matched[members].sum()), int(matched[others].sum())
    recall = right / int(members.sum())
    return ClassFigures(
        precision=round(right / (right + wrong), 4),
        recall=round(recall, 4),
        growth_rate=round(recall * int(others.sum()) / wrong, 4) if wrong else None,
        core=core,
    )


def _rounded(weights: Floats) -> Floats:
    """Round the weights. Shifting a chronicle's weights has no effect, so shift their median to 0."""
    middle = np.sort(weights, axis=1)[:, (weights.shape[1] - 1) // 2, None]
    rounded: Floats = (weights - middle).round(2)
    return rounded


def _signalling(chronicle: Chronicle, state: str, weights: tuple[tuple[str, Fraction], ...]) -> Chronicle:
    """Make a chronicle signal a state. Its name gets the state's, since classes may differ only in bounds."""
    prefix = name_for([f"class {state}" if state[0].isdigit() else state])
    return replace(chronicle, name=f"{prefix}-{chronicle.name}", signals=(state,), weights=weights)


def _by_state(names: Sequence[str], numbers: Floats, first: int) -> tuple[tuple[str, Fraction], ...]:
    """A chronicle's weights as a spec holds them: for class `first`, then the others that are not 0."""
    others = (label for label in np.argsort(-numbers, kind="stable") if label != first and numbers[label])
    return tuple((names[label], Fraction(str(numbers[label]))) for label in (first, *others))


def _priors(names: Sequence[str], model: LogisticModel) -> tuple[tuple[str, Fraction], ...]:
    priors = (model.priors - model.priors.min()).round(2)
    return tuple((name, Fraction(str(prior))) for name, prior in zip(names, priors, strict=True))


def _default_class(model: LogisticModel, unmatched: Int32s) -> int:
    """The commonest class among the sequences that nothing matches. The priors break a tie."""
    probabilities = model.probabilities(np.zeros((len(model.weights), 1), np.bool_))[0]
    return int(np.argmax(np.bincount(unmatched, minlength=len(probabilities)) + probabilities))
