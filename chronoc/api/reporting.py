"""`report`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from chronoc.api.checking import CheckResult, check
from chronoc.api.choosing import Names, chosen_chronicles
from chronoc.api.keywords import checks_keywords
from chronoc.api.result import Result
from chronoc.api.showing import narrowed, recognizer_for
from chronoc.files import write_text
from chronoc.jit import on_threads
from chronoc.logs.eventlog import EventLog
from chronoc.logs.plain_values import with_durations, with_spelled_durations
from chronoc.logs.reading import LogSource
from chronoc.mining.options import require_positive
from chronoc.model import Chronicle, LogOptions
from chronoc.progress import notes, stage
from chronoc.specs.loading import SpecSource, load
from chronoc.views.pictures.evidence import ChroniclePictures
from chronoc.views.pictures.formats import require_report
from chronoc.views.report.sections import Section
from chronoc.views.terminal import table

if TYPE_CHECKING:
    from rich.console import RenderableType

DRAWN = 50
"""How many chronicles get pictures by default."""


@dataclass(frozen=True, eq=False, repr=False)
class ReportResult(Result):
    """`html` is the page. As a table, a frame or a dict, a report is its overview."""

    title: str
    log: EventLog
    sections: Sequence[Section]
    checked: CheckResult

    @cached_property
    def html(self) -> str:
        from chronoc.views.report.writing import report_html

        checked = self.checked
        return report_html(
            self.title, checked.spec, self.log, self.sections, checked.hierarchy, repr(checked), checked.ok
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        require_report(path)
        self.inputs.refuse_overwriting(path)
        write_text(path, self.html)
        notes.info(f"wrote {path}")

    def to_dict(self) -> dict[str, Any]:
        chronicles = {
            one.chronicle.name: {key: cell.value for key, cell in one.figures.items()}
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
        """In a frame of its own, which keeps its styles from the notebook's."""
        page = escape(self.html.replace("<head>", '<head><base href="about:srcdoc">', 1))
        return f'<iframe sandbox="allow-scripts" style="width: 100%; height: 40em" srcdoc="{page}"></iframe>'


@checks_keywords
def report(
    spec: SpecSource,
    log: LogSource,
    *,
    output: str | os.PathLike[str] | None = None,
    title: str | None = None,
    chronicle: Names = None,
    top: int | None = None,
    closed: bool = False,
    **log_options: Unpack[LogOptions],
) -> ReportResult:
    """Describe chronicles in a log, as one HTML page that needs no network, and save it as `output`.

    It has a sortable overview; each chronicle's graph, figures, delays, example matches and YAML; and the
    findings of `check`. The first `top` chronicles get pictures. A result of `mine` adds its scores.

    >>> from chronoc import chronicle
    >>> reply = chronicle("reply", {"ask": "ASK", "answer": "ANSWER"}, "ask -> answer in [1, 5]")
    >>> report(reply, [(1, "ASK"), (3, "ANSWER")]).to_dict()["chronicles"]
    {'reply': {'events': 2, 'count': 1, 'sequences': 1, 'median_duration': 2}}
    """
    require_report(output)
    require_positive(top=top)
    loaded = load(spec)
    chronicles = chosen_chronicles(loaded, chronicle)
    recognizer = recognizer_for(chronicles, loaded, log, closed, log_options)
    checked = check(narrowed(loaded, chronicles))
    drawn = {one.name for one in chronicles[: top or DRAWN]}
    findings = getattr(spec, "findings", {})
    with stage("recognising", len(chronicles)) as advance:

        def section(one: Chronicle) -> Section:
            finding, consistency = findings.get(one.name), checked.verdicts.findings[one.name].consistency
            mined = {"score": round(finding.score, 3), **finding.figures} if finding else {}
            described = Section.of(
                ChroniclePictures.of(one, recognizer), consistency, mined, one.name in drawn
            )
            advance(1)
            return described

        sections = on_threads(section, chronicles)
    result = ReportResult(title or _title(recognizer.log), recognizer.log, sections, checked)
    if output is not None:
        result.save(output)
    return result


def _title(log: EventLog) -> str:
    files = [] if log.files is None else log.files.names.to_list()
    return f"Chronicles in {Path(files[0]).name}" if len(files) == 1 else "Chronicles"
