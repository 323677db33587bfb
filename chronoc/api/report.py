"""`report`, and its result."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from chronoc.api.check import CheckResult, check
from chronoc.api.choosing import chosen_chronicles
from chronoc.api.conform import ConformanceResult, require_groupings, rules_among
from chronoc.api.diagrams import LogDiagrams, graph_with_conflict
from chronoc.api.keywords import checks_keywords
from chronoc.api.result import Result
from chronoc.api.show import recognizer_for, restricted_spec
from chronoc.conformance.query import ConformanceQuery
from chronoc.conformance.rule import Tally
from chronoc.errors import OptionError
from chronoc.files import write_text
from chronoc.jit import on_threads
from chronoc.logs.eventlog import EventLog
from chronoc.logs.plain_values import with_durations, with_spelled_durations
from chronoc.logs.reading import LogSource
from chronoc.mining.options import require_positive
from chronoc.mining.results import SHARE_PLACES, Figure, MinedChronicle, plain_figure
from chronoc.model import Chronicle
from chronoc.model.delays import Delay, spell_delay
from chronoc.options import ReportKeywords, listed, log_options_in
from chronoc.progress import notes, stage
from chronoc.specs.loading import SpecSource, load
from chronoc.text import percent
from chronoc.views.pictures.formats import require_report
from chronoc.views.report import ReportSection, SectionDiagrams, Statistic, report_html
from chronoc.views.terminal import table

if TYPE_CHECKING:
    from rich.console import RenderableType

DRAWN = 50
"""How many chronicles get pictures by default."""
MOST_HISTOGRAMS = 12
EXAMPLE_MATCHES = 2


@dataclass(frozen=True, eq=False, repr=False)
class ReportResult(Result):
    """The result of `report`. Printing it, `to_frame` and `to_dict` give its overview table.

    Attributes
    ----------
    html : str
        The whole page.
    title : str
        The page's heading.
    checked : CheckResult
        What `check` found in the chronicles.
    conformance : ConformanceResult
        What `conform` found for those that have a trigger.
    """

    title: str
    log: EventLog
    sections: Sequence[ReportSection]
    checked: CheckResult
    conformance: ConformanceResult

    @cached_property
    def html(self) -> str:
        checked = self.checked
        return report_html(
            self.title,
            checked.spec,
            self.log,
            self.sections,
            checked.hierarchy,
            repr(checked),
            checked.ok,
            list(self.conformance.chronicles.values()),
            self.conformance.by,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        require_report(path)
        self.inputs.refuse_overwriting(path)
        write_text(path, self.html)
        notes.info(f"wrote {path}")

    def to_dict(self) -> dict[str, Any]:
        chronicles = {
            one.chronicle.name: {key: figure.value for key, figure in one.figures.items()}
            for one in self.sections
        }
        return {"ok": self.checked.ok, "chronicles": chronicles}

    def to_frame(self) -> pl.DataFrame:
        rows = [{"chronicle": name, **figures} for name, figures in self.to_dict()["chronicles"].items()]
        frame = pl.DataFrame(rows or {"chronicle": []}, infer_schema_length=None)
        return with_durations(frame, ("median_duration", "warning_time"), "ns")

    def __rich__(self) -> "RenderableType":
        frame = with_spelled_durations(self.to_frame())
        return table(frame.columns, frame.rows())

    def _repr_html_(self) -> str:
        """The page in an iframe, so that its styles and the notebook's do not mix."""
        page = escape(self.html.replace("<head>", '<head><base href="about:srcdoc">', 1))
        return f'<iframe sandbox="allow-scripts" style="width: 100%; height: 40em" srcdoc="{page}"></iframe>'


@checks_keywords
def report(
    spec: SpecSource,
    log: LogSource,
    *,
    output: str | os.PathLike[str] | None = None,
    **options: Unpack[ReportKeywords],
) -> ReportResult:
    """Describe chronicles in a log, as one self-contained HTML page.

    Rules, which are the chronicles with a trigger, come first, with their rates and worst cases.
    The page then has a sortable overview; each chronicle's graph, figures, delays, example matches and YAML;
    and the findings of `check`.

    Parameters
    ----------
    spec : path, Spec, Chronicle or result
        The chronicles. A result of `mine` adds its scores to the overview.
    log : path, frame, rows or EventLog
        The log to recognise them in.
    output : path, optional
        An `.html` file to save the page in.

    Returns
    -------
    ReportResult

    Raises
    ------
    OptionError
        If an option is invalid, or the plot extra is not installed.

    Examples
    --------
    >>> from chronoc import chronicle
    >>> reply = chronicle("reply", {"ask": "ASK", "answer": "ANSWER"}, "ask -> answer in [1, 5]")
    >>> report(reply, [(1, "ASK"), (3, "ANSWER")]).to_dict()["chronicles"]
    {'reply': {'events': 2, 'count': 1, 'sequences': 1, 'median_duration': 2}}
    """
    require_report(output)
    require_positive(top=options["top"])
    loaded = load(spec)
    chronicles = chosen_chronicles(loaded, options["chronicle"])
    query = ConformanceQuery(
        rules_among(chronicles, options["per"]), options["closed"], listed(options["by"])
    )
    if query.by and not query.chronicles:
        raise OptionError("--by groups the triggers of rules. Add a `trigger` to the spec, or --per EVENT.")
    recognizer = recognizer_for(
        chronicles,
        loaded,
        log,
        options["closed"],
        log_options_in(options),
        all_attributes=bool(query.chronicles),
        shown=query.by,
    )
    require_groupings(recognizer.given_log, query)
    conformance = ConformanceResult(query.run(recognizer), query.by)
    checked = check(restricted_spec(loaded, chronicles))
    drawn = {one.name for one in chronicles[: options["top"] or DRAWN]}
    findings = getattr(spec, "findings", {})
    with stage("recognising", len(chronicles)) as advance:

        def section(one: Chronicle) -> ReportSection:
            in_log, diagrams = LogDiagrams.of(one, recognizer), None
            figures = _match_figures(in_log)
            if rule := conformance.chronicles.get(one.name):
                figures |= _rule_figures(rule.tally)
            if finding := findings.get(one.name):
                figures |= _coverage_figures(finding)
                mined = {"score": round(finding.score, 3), **finding.figures.named()}
                figures |= {key: _mined_figure(value) for key, value in mined.items() if key not in figures}
            if one.name in drawn:
                diagrams = SectionDiagrams(
                    graph_with_conflict(one, checked.verdicts.findings[one.name].consistency),
                    in_log.histograms(MOST_HISTOGRAMS),
                    in_log.examples(EXAMPLE_MATCHES),
                )
            advance(1)
            return ReportSection(one, figures, diagrams)

        sections = on_threads(section, chronicles)
    result = ReportResult(
        options["title"] or _title(recognizer.given_log), recognizer.given_log, sections, checked, conformance
    )
    if output is not None:
        result.save(output)
    return result


def _match_figures(in_log: LogDiagrams) -> dict[str, Statistic]:
    matches, chronicle, clock = in_log.matches, in_log.matches.chronicle, in_log.matches.log.clock
    figures = {
        "events": Statistic.of(len(chronicle.events)),
        "count": Statistic.of(len(matches)),
        "sequences": Statistic.of(len(in_log.match_counts.sequences)),
        "median_duration": Statistic.of(None),
    }
    if len(matches):
        ticks = int(np.quantile(matches.ends - matches.dates.min(axis=0), 0.5, method="lower"))
        figures["median_duration"] = Statistic(
            clock.plain_delay(ticks), spell_delay(clock.delay(ticks), clock.timed), ticks
        )
    if chronicle.counts:
        figures["undecided"] = Statistic.of(len(in_log.recognizer.undecided(chronicle)))
    if chronicle.signals:
        figures["signals"] = Statistic.of(", ".join(chronicle.signals))
    return figures


def _rule_figures(tally: Tally) -> dict[str, Statistic]:
    rate = None if tally.rate is None else float(tally.rate)
    return {"rate": Statistic(rate, percent(tally.rate, 1), rate), "violated": Statistic.of(tally.violated)}


def _coverage_figures(finding: MinedChronicle) -> dict[str, Statistic]:
    """`explained` counts the chronicles above this one too."""
    event, confidence = finding.most_confident
    return {
        "confidence": Statistic(
            round(confidence, SHARE_PLACES), f"{percent(confidence, 1)} of {event}", confidence
        ),
        "typical": Statistic.of(finding.typical_text()),
        "explained": Statistic(
            round(finding.explained, SHARE_PLACES), percent(finding.explained, 1), finding.explained
        ),
    }


def _mined_figure(figure: Figure) -> Statistic:
    """A duration, such as a warning time, is sorted by its length."""
    statistic = Statistic.of(plain_figure(figure))
    return statistic._replace(rank=float(figure.value)) if isinstance(figure, Delay) else statistic


def _title(log: EventLog) -> str:
    files = [] if log.files is None else log.files.names.to_list()
    return f"Chronicles in {Path(files[0]).name}" if len(files) == 1 else "Chronicles"
