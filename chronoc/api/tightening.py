"""`tighten`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from chronoc.api.choosing import Names, chosen_chronicles, chosen_event, quorum_share
from chronoc.api.keywords import checks_keywords
from chronoc.api.result import ByChronicle
from chronoc.logs.eventlog import EventLog
from chronoc.logs.reading import LogSource
from chronoc.model import Chronicle, LogOptions, Spec
from chronoc.model.delays import DelayLike
from chronoc.partitioned.engine import Memory, Resources, Scheduler, opened, outline_of
from chronoc.progress import notes, stage
from chronoc.recognition.mismatches import warn_of_mismatches
from chronoc.recognition.recognizer import Recognizer
from chronoc.solving.solver import Budget, seconds_in
from chronoc.solving.tightening.tightened import EFFORT, TighteningReport, report_of, tightened
from chronoc.specs.loading import SpecSource, load

if TYPE_CHECKING:
    from rich.console import RenderableType

Reporter = Callable[[Chronicle, str | None, Fraction, Budget], TighteningReport]

FEW_MATCHES = 0.75
"""Keeping less than this share of the matches, beyond what a quorum gives up, is worth a warning."""


@dataclass(frozen=True, eq=False, repr=False)
class TighteningResult(ByChronicle[TighteningReport]):
    """The tightened `spec`, and a report on each chronicle that was tightened."""

    spec: Spec
    reports: Mapping[str, TighteningReport]

    @property
    def _entries(self) -> Mapping[str, TighteningReport]:
        return self.reports

    def to_dict(self) -> dict[str, Any]:
        return {"chronicles": {name: report.to_dict() for name, report in self.reports.items()}}

    def to_frame(self) -> pl.DataFrame:
        """A row for each pair of events."""
        frames = [report.to_frame() for report in self.reports.values()]
        return pl.concat(frames) if frames else pl.DataFrame(schema={"chronicle": pl.String})

    def __rich__(self) -> "RenderableType":
        from chronoc.views.tightening import summary

        return summary(self.reports.values())


@checks_keywords
def tighten(
    spec: SpecSource,
    log: LogSource,
    *,
    quorum: float | Fraction | str | None = None,
    per: str | None = None,
    time_limit: DelayLike | None = None,
    closed: bool = False,
    chronicle: Names = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    **log_options: Unpack[LogOptions],
) -> TighteningResult:
    """Give each chronicle the narrowest bounds that keep a match in every sequence that has one.

    The width is the sum, over all pairs of events, of greatest delay - least delay. With `per`, every row
    of that event that has a match keeps one; in a log of one sequence, that is the default, with the first
    event. With a `quorum`, that share of them is enough, and the solver chooses which.

    The problem is NP-hard. A fixed effort for each chronicle, or `time_limit` seconds for them all, or
    Ctrl-C, ends the search with its best bounds and a proven lower bound on the width. `memory` and
    `scheduler` are as for `recognize`.

    >>> spec = {"version": 1, "chronicles": {"reply": {
    ...     "events": {"a": "ASK", "b": "ANSWER"}, "constraints": ["a -> b"]}}}
    >>> rows = [(1, 0, "ASK"), (1, 100, "ASK"), (1, 105, "ANSWER"), (2, 0, "ASK"), (2, 7, "ANSWER")]
    >>> log = [{"sequence": s, "time": t, "event": e} for s, t, e in rows]
    >>> tighten(spec, log).spec.chronicles["reply"].constraints[0].text(timed=False)
    'a -> b in [5, 7]'
    """
    share, seconds, loaded = quorum_share(quorum), seconds_in(time_limit), load(spec)
    chronicles = chosen_chronicles(loaded, chronicle)
    per = chosen_event(chronicles, per)
    needed, types = {n for c in chronicles for n in c.attributes}, {n for c in chronicles for n in c.types}
    with opened(log, loaded, log_options, Resources(memory, scheduler), needed, types) as whole:
        events = outline_of(whole)
        units = [(one, _unit(one, per, events)) for one in chronicles]
        if isinstance(whole, EventLog):
            recognizer = Recognizer(events, closed)
            recognizer.prepare(chronicles)
            warn_of_mismatches(chronicles, recognizer.domains)
            report_on: Reporter = partial(_report, recognizer)
        else:
            from chronoc.partitioned.tightening import PartitionedTightener

            report_on = PartitionedTightener.of(
                whole, chronicles, closed, per_row=any(unit for _, unit in units)
            ).report
        reports = {report.name: report for report in _reports(report_on, units, share, seconds)}
    results = {name: report.tightened.chronicle for name, report in reports.items()}
    return TighteningResult(
        replace(loaded, chronicles={**loaded.chronicles, **results}, log=loaded.log | events.options), reports
    )


def _report(
    recognizer: Recognizer, chronicle: Chronicle, per: str | None, quorum: Fraction, budget: Budget
) -> TighteningReport:
    return report_of(recognizer, chronicle, tightened(recognizer, chronicle, per, quorum, budget))


def _reports(
    report_on: Reporter,
    chronicles: Sequence[tuple[Chronicle, str | None]],
    quorum: Fraction,
    seconds: float | None,
) -> Iterator[TighteningReport]:
    """Each chronicle comes with the event, if any, for each row of which it keeps a match."""
    whole, interrupted = Budget(EFFORT, seconds), False
    with stage("tightening", len(chronicles)) as advance:
        for done, (chronicle, per) in enumerate(chronicles):
            part = None if seconds is None else whole.seconds / (len(chronicles) - done)
            budget = Budget(0) if interrupted or part == 0 else Budget(EFFORT, part)
            report = report_on(chronicle, per, quorum, budget)
            interrupted |= report.tightened.interrupted
            _warn(report, quorum)
            advance(1)
            yield report


def _unit(chronicle: Chronicle, per: str | None, log: EventLog) -> str | None:
    if per in chronicle.positions:
        return per
    if per is None and len(log.sequences) != 1:
        return None
    first = chronicle.events[0].name
    reason = "the log is one sequence" if per is None else f'it has no event "{per}"'
    notes.info(f'tightening "{chronicle.name}" for each row of its first event, {first}, since {reason}')
    return first


def _warn(report: TighteningReport, quorum: Fraction) -> None:
    result = report.tightened
    if not result.units:
        notes.warning(f'"{report.name}" has no match, so it is left as it was. `chronoc explain` says why.')
    elif not result.optimal:
        notes.warning(
            f'the bounds of "{report.name}" are not proven narrowest.'
            " Rough bounds in the draft, or a longer --time-limit, may help."
        )
    if result.per is None and report.matches < FEW_MATCHES * quorum * report.input_matches:
        notes.warning(
            f'"{report.name}" keeps only {report.matches:,} of its {report.input_matches:,} matches,'
            f" since one in each sequence is enough. If it recurs,"
            f" add --per {result.chronicle.events[0].name}."
        )
