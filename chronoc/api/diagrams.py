"""Diagrams whose content has to be computed first, by the checker, the recogniser or the explainer.

The solver is imported only where it is needed, since most pictures do without it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from chronoc.model import Chronicle, Constraint, Interval, Spec
from chronoc.recognition.delay_counts import count_delays
from chronoc.recognition.domains import Domains
from chronoc.recognition.matches import Matches
from chronoc.recognition.recognizer import MatchCounts, Recognizer
from chronoc.views.pictures.axis import in_seconds
from chronoc.views.pictures.diagrams import Graph, Histogram, Timeline
from chronoc.views.pictures.graphs import chronicle_graph, hierarchy_graph
from chronoc.views.pictures.labels import event_title
from chronoc.views.pictures.timelines import float_bounds, match_timeline, miss_timeline, sequence_timelines

if TYPE_CHECKING:
    from chronoc.solving.checking.relations import Hierarchy
    from chronoc.solving.checking.verdicts import Consistency, Verdicts
    from chronoc.solving.explaining.explanation import Explanation


def spec_graphs(spec: Spec, top: int | None = None) -> list[Graph]:
    """The graphs of the first `top` chronicles, with any conflicts marked."""
    return [checked_graph(chronicle, spec) for chronicle in list(spec.chronicles.values())[:top]]


def checked_graph(chronicle: Chronicle, spec: Spec) -> Graph:
    """A chronicle's graph. The checker runs only if its network alone does not show that it can occur."""
    only_bounds = not (
        chronicle.counts or chronicle.compare or any(event.selector.where for event in chronicle.events)
    )
    if only_bounds and not spec.resolution and chronicle.network.consistent:
        return chronicle_graph(chronicle)
    from chronoc.solving.checking.settings import CheckSettings, in_one_unit
    from chronoc.solving.checking.verdicts import consistency_of

    alone = in_one_unit(replace(spec, chronicles={chronicle.name: chronicle}))
    settings = CheckSettings(alone.resolution.value if alone.resolution else None)
    return graph_with_conflict(chronicle, consistency_of(list(alone.chronicles.values()), settings))


def graph_with_conflict(chronicle: Chronicle, consistency: "Consistency") -> Graph:
    """A chronicle's graph, with the conflict that the checker found, if any."""
    from chronoc.solving.checking.diagnostics import explain_conflict

    # A picture has no line numbers to cite.
    lines = [line._replace(source=None) for line in consistency.conflict]
    reason = explain_conflict([chronicle], lines, consistency.timed) if consistency.holds is False else None
    return chronicle_graph(chronicle, {(line.kind, line.place) for line in lines}, reason)


def check_graphs(verdicts: "Verdicts", hierarchy: "Hierarchy", top: int | None) -> list[Graph]:
    """The first `top` impossible chronicles (or the only chronicle), then the hierarchy of the others."""
    chronicles = verdicts.spec.chronicles
    consistencies = {name: verdict.consistency for name, verdict in verdicts.findings.items()}
    drawn = [name for name, one in consistencies.items() if one.holds is False or len(chronicles) == 1]
    graphs = [graph_with_conflict(chronicles[name], consistencies[name]) for name in drawn[:top]]
    if others := [name for name in chronicles if name not in drawn]:
        graphs.append(hierarchy_graph(others, hierarchy))
    return graphs


def explanation_timelines(explanation: "Explanation", top: int) -> list[Timeline]:
    """The `top` nearest misses, or the first matches if every sequence has one."""
    domains = Domains(explanation.log)
    sequences = _nearest_first(explanation) or range(len(explanation.log.sequences))
    return [miss_timeline(explanation, domains, sequence) for sequence in sequences[:top]]


def _nearest_first(explanation: "Explanation") -> list[int]:
    """The sequences with no match, ranked by missing events, then by faults, then by distance."""
    chronicle, choice, log = explanation.chronicle, explanation.choice, explanation.log
    faults, excess, miscounted = np.zeros((3, len(log.sequences)))
    for fault in explanation.faults:
        faults[fault.sequences] += 1
        kind, place = fault.part.kind, fault.part.place
        if kind == "count":
            count = chronicle.counts[place]
            nearest = fault.amounts.clip(float(count.min), np.inf if count.max is None else float(count.max))
            miscounted[fault.sequences] += abs(fault.amounts - nearest)
        elif kind in ("constraint", "within"):
            allowed = chronicle.constraints[place].interval if kind == "constraint" else chronicle.within
            delays = fault.amounts / float(log.clock.ticks_per_unit(chronicle))
            excess[fault.sequences] += abs(delays - delays.clip(*float_bounds(allowed or Interval())))
    order = np.lexsort((excess, miscounted, faults, -choice.present.sum(axis=0)))
    return list(order[~choice.matched[order]].tolist())


@dataclass(frozen=True, eq=False)
class LogDiagrams:
    """The histograms and timelines of one chronicle in one log."""

    recognizer: Recognizer
    matches: Matches

    @classmethod
    def of(cls, chronicle: Chronicle, recognizer: Recognizer) -> "LogDiagrams":
        return cls(recognizer, recognizer.find(chronicle).folded())

    @cached_property
    def match_counts(self) -> MatchCounts:
        return MatchCounts.of(self.matches.sequences)

    def histograms(self, most: int | None = None) -> list[Histogram]:
        """One for each constraint, narrowed by `within`. Without constraints, one for each two neighbours."""
        chronicle = self.matches.chronicle
        within = chronicle.within & -chronicle.within if chronicle.within else Interval()
        constraints = chronicle.constraints or [
            Constraint(*pair, within) for pair in pairwise(chronicle.positions)
        ]
        return [self._histogram(replace(one, interval=one.interval & within)) for one in constraints[:most]]

    def _histogram(self, constraint: Constraint) -> Histogram:
        chronicle = self.matches.chronicle
        return Histogram(
            f"{event_title(chronicle, constraint.start)} → {event_title(chronicle, constraint.end)}",
            constraint.interval.text(chronicle.timed),
            in_seconds(chronicle, self.matches.log.clock),
            *count_delays(constraint, self.matches, self.recognizer.domains),
        )

    def timelines(self, sequences: Sequence[int] = ()) -> list[Timeline]:
        """The given sequences, or the one with most matches. One without a match shows its nearest miss."""
        if not len(self.matches):
            return self.misses(sequences, most=1)
        matching, domains = self.match_counts.sequences, self.recognizer.domains
        chosen = sequences or [int(matching[self.match_counts.counts.argmax()])]
        missed = [sequence for sequence in chosen if sequence not in matching]
        timelines = [
            timeline
            for sequence in chosen
            if sequence in matching
            for timeline in sequence_timelines(self.matches, domains, sequence)
        ]
        return timelines + (self.misses(missed) if missed else [])

    def examples(self, most: int) -> list[Timeline]:
        """Matches at evenly spaced quantiles of duration. A single example is the median."""
        matches, domains = self.matches, self.recognizer.domains
        ranked = np.argsort(matches.ends - matches.dates.min(axis=0), kind="stable")
        chosen = np.unique((2 * np.arange(most) + 1) * len(ranked) // (2 * most))[: len(ranked)]
        return [match_timeline(matches, domains, number) for number in ranked[chosen].tolist()]

    def misses(self, sequences: Sequence[int] = (), most: int = 3) -> list[Timeline]:
        """The nearest miss of each given sequence, or of the `most` that come nearest to matching."""
        from chronoc.solving.explaining.explanation import EFFORT, Explanation
        from chronoc.solving.solver import Budget

        if not len(self.recognizer.log):
            return []
        explanation = Explanation.of(self.recognizer, self.matches.chronicle, Budget(EFFORT))
        chosen = sequences or _nearest_first(explanation)[:most]
        return [miss_timeline(explanation, self.recognizer.domains, sequence) for sequence in chosen]
