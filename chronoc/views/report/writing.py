"""The report's sections, set in its template."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from chronoc.errors import LimitError
from chronoc.logs.eventlog import EventLog
from chronoc.model import Spec
from chronoc.progress import stage
from chronoc.solving.checking.relations import Hierarchy
from chronoc.specs.writing import dump
from chronoc.views.pictures.graphs import hierarchy_graph
from chronoc.views.pictures.page import inline_svg
from chronoc.views.pictures.parts import Part, rendered
from chronoc.views.pictures.shapes import Graph
from chronoc.views.report.sections import Section
from chronoc.views.terminal import counted, printable, spell_date

_CHART_WIDTH = 840
_HEADINGS = {"count": "matches", "expected": "by chance"}


def report_html(
    title: str,
    spec: Spec,
    log: EventLog,
    sections: Sequence[Section],
    hierarchy: Hierarchy,
    checked: str,
    ok: bool,
) -> str:
    """`checked` is what `check` prints, and `ok` its verdict."""
    templates = Environment(
        loader=PackageLoader("chronoc.views.report", "."),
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
    keys = dict.fromkeys(key for section in sections for key in section.figures)
    related = hierarchy.links or hierarchy.equivalent
    return templates.get_template("report.html").render(
        title=title,
        facts=_facts(log),
        columns={key: _HEADINGS.get(key, key.replace("_", " ")) for key in keys},
        textual={key for one in sections for key, cell in one.figures.items() if isinstance(cell.rank, str)},
        entries=entries,
        drawn=sum(section.pictures is not None for section in sections),
        checked=checked,
        ok=ok,
        hierarchy=related and _graph(hierarchy_graph(spec.chronicles, hierarchy)),
    )


def _facts(log: EventLog) -> str:
    sizes = f"{counted(len(log), 'event')} of {counted(len(log.types), 'type')}"
    sizes += f" in {counted(len(log.sequences), 'sequence')}"
    if not len(log):
        return sizes
    first, last = (spell_date(log.clock, int(date)) for date in (log.dates.min(), log.dates.max()))
    return f"{sizes}, from {first} to {last}"


def _entry(section: Section, spec: Spec, log: EventLog) -> Mapping[str, Any]:
    chronicle, pictures = section.chronicle, section.pictures
    alone = Spec({chronicle.name: chronicle}, log.options, spec.resolution)
    return {
        "name": chronicle.name,
        "description": chronicle.description,
        "lacked": [name for name in chronicle.types if name not in log.types.code_of],
        "figures": section.figures,
        "yaml": dump(alone),
        "graph": pictures and _graph(replace(pictures.graph, title="", subtitle="")),
        "histograms": pictures and _svg(pictures.histograms),
        "undrawn": pictures and max(0, len(chronicle.constraints) - len(pictures.histograms)),
        "examples": pictures and _svg(pictures.examples),
    }


def _graph(graph: Graph) -> Markup:
    try:
        return _svg([graph])
    except LimitError:
        return Markup("<pre>{}</pre>").format(rendered([graph], "text").decode().strip("\n"))


def _svg(parts: Sequence[Part]) -> Markup:
    return Markup(inline_svg(parts, _CHART_WIDTH) if parts else "")
