"""The HTML report: a section for each chronicle, set in the template `report.html`.

Jinja and Matplotlib are optional, so they are imported only when the page is written.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from chronoc.conformance.rule import Conformance
from chronoc.errors import LimitError
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle, Spec
from chronoc.progress import stage
from chronoc.specs.writing import dump
from chronoc.text import counted, printable
from chronoc.views.conformance import lowest_first
from chronoc.views.conformance_report import rule_details, rule_overview
from chronoc.views.pictures.diagrams import Diagram, Graph, Histogram, Timeline
from chronoc.views.pictures.graphs import hierarchy_graph
from chronoc.views.pictures.rendering import render
from chronoc.views.terminal import spell_date

if TYPE_CHECKING:
    from markupsafe import Markup

    from chronoc.solving.checking.relations import Hierarchy

_CHART_WIDTH = 840
_HEADINGS = {"count": "matches", "expected": "by chance", "explained": "rows explained so far"}
_BESIDE_RULES = {**_HEADINGS, "median_duration": "median duration of the matches only"}


class Statistic(NamedTuple):
    """One figure about a chronicle: its value in JSON, its text on the page, and its key for sorting."""

    value: float | str | None
    text: str
    rank: float | str | None

    @classmethod
    def of(cls, value: float | str | None) -> "Statistic":
        if isinstance(value, float):
            return cls(value, f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}", value)
        return cls(value, f"{value:,}" if isinstance(value, int) else value or "", value)


class SectionDiagrams(NamedTuple):
    graph: Graph
    histograms: list[Histogram]
    examples: list[Timeline]


@dataclass(frozen=True)
class ReportSection:
    """What the report says about one chronicle. Only the first few sections have `diagrams`."""

    chronicle: Chronicle
    figures: Mapping[str, Statistic]
    diagrams: SectionDiagrams | None = field(repr=False)


def report_html(
    title: str,
    spec: Spec,
    log: EventLog,
    sections: Sequence[ReportSection],
    hierarchy: "Hierarchy",
    checked: str,
    ok: bool,
    rules: Sequence[Conformance] = (),
    by: Sequence[str] = (),
) -> str:
    """`checked` is what `check` prints, and `ok` its verdict. `rules` come first, grouped `by` attributes."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("chronoc.views", "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    with stage("drawing", len(sections)) as advance:
        entries = []
        for section in sections:
            entries.append(_entry(section, spec, log))
            advance(1)
    drawn = {section.chronicle.name for section in sections if section.diagrams}
    rule_entries = [
        {**rule_overview(rule), "details": rule.chronicle.name in drawn and rule_details(rule, by)}
        for rule in lowest_first(rules)
    ]
    if rules:
        checked = re.sub(r"^ok: (?=.*\Z)", "no error in the spec: ", checked, flags=re.MULTILINE)
    keys = dict.fromkeys(key for section in sections for key in section.figures)
    related = hierarchy.links or hierarchy.equivalent
    return templates.get_template("report.html").render(
        title=title,
        facts=_log_summary(log),
        columns={
            key: (_BESIDE_RULES if rules else _HEADINGS).get(key, key.replace("_", " ")) for key in keys
        },
        textual={key for one in sections for key, cell in one.figures.items() if isinstance(cell.rank, str)},
        entries=entries,
        rules=rule_entries,
        by=by,
        drawn=len(drawn),
        checked=checked,
        ok=ok,
        hierarchy=related and _graph(hierarchy_graph(spec.chronicles, hierarchy)),
    )


def _log_summary(log: EventLog) -> str:
    sizes = f"{counted(len(log), 'event')} of {counted(len(log.types), 'type')}"
    sizes += f" in {counted(len(log.sequences), 'sequence')}"
    if not len(log):
        return sizes
    first, last = (spell_date(log.clock, int(date)) for date in (log.dates.min(), log.dates.max()))
    return f"{sizes}, from {first} to {last}"


def _entry(section: ReportSection, spec: Spec, log: EventLog) -> Mapping[str, Any]:
    chronicle, diagrams = section.chronicle, section.diagrams
    alone = Spec({chronicle.name: chronicle}, log.options, spec.resolution)
    return {
        "name": chronicle.name,
        "description": chronicle.description,
        "missing_types": [name for name in chronicle.types if name not in log.types.code_of],
        "figures": section.figures,
        "yaml": dump(alone),
        "graph": diagrams and _graph(replace(diagrams.graph, title="", subtitle="")),
        "histograms": diagrams and _svg(diagrams.histograms),
        "undrawn": diagrams and max(0, len(chronicle.constraints) - len(diagrams.histograms)),
        "examples": diagrams and _svg(diagrams.examples),
    }


def _graph(graph: Graph) -> "Markup":
    """The graph as SVG, or as text if it is too large to lay out."""
    from markupsafe import Markup

    try:
        return _svg([graph])
    except LimitError:
        return Markup("<pre>{}</pre>").format(render([graph], "text").decode().strip("\n"))


def _svg(diagrams: Sequence[Diagram]) -> "Markup":
    from markupsafe import Markup

    from chronoc.views.pictures.page import inline_svg

    return Markup(inline_svg(diagrams, _CHART_WIDTH) if diagrams else "")
