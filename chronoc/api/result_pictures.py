"""The picture of each kind of result."""

from collections.abc import Iterator
from dataclasses import replace
from functools import singledispatch
from itertools import islice

from chronoc.api.checking import CheckResult
from chronoc.api.common import CommonResult
from chronoc.api.episodes import EpisodesResult, RulesResult
from chronoc.api.explaining import ExplanationResult
from chronoc.api.pictured import Picture
from chronoc.api.recognition import RecognitionResult
from chronoc.api.result import Result
from chronoc.model import Spec
from chronoc.recognition.domains import Domains
from chronoc.views.pictures.graphs import (
    chronicle_graph,
    episode_graph,
    hierarchy_graph,
    layered_graph,
    spec_graphs,
)
from chronoc.views.pictures.parts import Part
from chronoc.views.pictures.timelines import match_timeline, miss_timeline, nearest_first

FIRST_FEW = 12
"""How many episodes, rules, common windows or sequences are drawn by default."""


def picture_of(result: Result) -> Picture:
    return Picture.of(list(parts_of(result, None)))


@singledispatch
def parts_of(result: Result, top: int | None) -> Iterator[Part]:
    """What shows the first `top` things in a result: by default, the graphs of any chronicles in it."""
    if isinstance(spec := getattr(result, "spec", None), Spec):
        yield from spec_graphs(spec, list(spec.chronicles)[:top])


@parts_of.register
def _picture(result: Picture, top: int | None) -> Iterator[Part]:
    yield from result.parts[:top]


@parts_of.register
def _conflicts_and_hierarchy(result: CheckResult, top: int | None) -> Iterator[Part]:
    chronicles = result.spec.chronicles
    verdicts = {name: finding.consistency for name, finding in result.verdicts.findings.items()}
    drawn = [name for name, one in verdicts.items() if one.holds is False or len(chronicles) == 1]
    yield from (chronicle_graph(chronicles[name], verdicts[name]) for name in drawn[:top])
    if others := [name for name in chronicles if name not in drawn]:
        yield hierarchy_graph(others, result.hierarchy)


@parts_of.register
def _first_matches(result: RecognitionResult, top: int | None) -> Iterator[Part]:
    for outcome in [outcome for outcome in result.chronicles.values() if outcome.count][:top]:
        matches = next(outcome.batches())
        yield match_timeline(matches, Domains(matches.log), 0)


@parts_of.register
def _nearest_misses(result: ExplanationResult, top: int | None) -> Iterator[Part]:
    explanation, domains = result.explanation, Domains(result.explanation.log)
    for sequence in (nearest_first(explanation) or range(len(explanation.log.sequences)))[: top or FIRST_FEW]:
        yield miss_timeline(explanation, domains, sequence)


@parts_of.register
def _commonest_episodes(result: EpisodesResult, top: int | None) -> Iterator[Part]:
    if result.tightened:
        yield from spec_graphs(result.spec, list(result.spec.chronicles)[: top or FIRST_FEW])
        return
    least = min(2, result.mined.catalogue.sizes.max(initial=0))  # a lone event makes a poor picture
    ranked = ((rank, *one) for rank, one in enumerate(result, 1) if len(one[0]) >= least)
    for rank, episode, count in islice(ranked, top or FIRST_FEW):
        yield episode_graph(
            episode, f"{result.query.frequency}: {count:,} (episode {rank:,} of {len(result):,})"
        )


@parts_of.register
def _surest_rules(result: RulesResult, top: int | None) -> Iterator[Part]:
    for rank, rule in enumerate(islice(result, top or FIRST_FEW), 1):
        graph = episode_graph(
            rule.consequent, f"confidence {rule.confidence:.3g} (rule {rank} of {len(result):,})"
        )
        yield replace(graph, title=f"{rule.antecedent}  ⇒  {rule.consequent}")


@parts_of.register
def _layers(result: CommonResult, top: int | None) -> Iterator[Part]:
    total = len(result.patterns)
    for rank, pattern in enumerate(result.patterns[: top or FIRST_FEW], 1):
        yield layered_graph(pattern, "common" if total == 1 else f"common {rank} of {total:,}")
