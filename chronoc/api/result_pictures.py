"""The picture of each kind of result."""

from collections.abc import Sequence
from typing import Any

from chronoc.api import diagrams
from chronoc.api.showing import Picture
from chronoc.views.pictures import graphs, timelines
from chronoc.views.pictures.diagrams import Diagram
from chronoc.views.pictures.formats import DRAWN_BY_DEFAULT


def picture_of(result: Any) -> Picture:
    return Picture(parts_of(result, None))


def parts_of(result: Any, top: int | None) -> Sequence[Diagram]:
    few = top or DRAWN_BY_DEFAULT
    match type(result).__name__:
        case "Picture":
            return list(result.parts[:top])
        case "CheckResult":
            return diagrams.check_graphs(result.verdicts, result.hierarchy, top)
        case "RecognitionResult":
            return timelines.first_match_timelines(result.chronicles.values(), top)
        case "ExplanationResult":
            return diagrams.explanation_timelines(result.explanation, few)
        case "EpisodesResult" if result.tightened:
            return diagrams.spec_graphs(result.spec, few)
        case "EpisodesResult":
            largest = int(result.mined.catalogue.sizes.max(initial=0))
            return graphs.episode_graphs(result, len(result), largest, result.query.frequency, few)
        case "RulesResult":
            return graphs.rule_graphs(result, len(result), few)
        case "CommonResult":
            return graphs.layered_graphs(result.patterns, few)
    return diagrams.spec_graphs(result.spec, top) if hasattr(result, "spec") else []
