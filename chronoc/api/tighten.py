"""`tighten`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from chronoc.api.choosing import chosen_chronicles, chosen_event, quorum_share
from chronoc.api.keywords import checks_keywords
from chronoc.api.result import ByChronicle
from chronoc.logs.eventlog import EventLog
from chronoc.logs.reading import LogSource
from chronoc.model import Chronicle, Spec
from chronoc.options import TightenKeywords, log_options_in
from chronoc.partitioned.engine import Resources, open_engine
from chronoc.partitioned.interface import Tightener
from chronoc.progress import notes, stage
from chronoc.solving.solver import Budget, seconds_in
from chronoc.solving.tightening.tightened import EFFORT, TighteningReport
from chronoc.specs.loading import SpecSource, load

if TYPE_CHECKING:
    from rich.console import RenderableType

    from chronoc.views.pictures.diagrams import Diagram

FEW_MATCHES = 0.75
"""Keeping less than this share of the matches, beyond what a quorum gives up, is worth a warning."""


@dataclass(frozen=True, eq=False, repr=False)
class TighteningResult(ByChronicle[TighteningReport]):
    """Chronicles with their narrowest bounds. `result[NAME]` is the report on one.

    Attributes
    ----------
    spec : Spec
        The whole spec, with the tightened chronicles in place of the drafts.
    reports : mapping of str to TighteningReport
        For each chronicle that was tightened: its bounds, its width and what was left out.
    """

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

    def _diagrams(self, top: int | None) -> "Sequence[Diagram]":
        from chronoc.api.diagrams import spec_graphs

        return spec_graphs(self.spec, top)

    def __rich__(self) -> "RenderableType":
        from chronoc.views.tightening import summary

        return summary(self.reports.values())


@checks_keywords
def tighten(spec: SpecSource, log: LogSource, **options: Unpack[TightenKeywords]) -> TighteningResult:
    """Give each chronicle the narrowest bounds that keep a match in every sequence that has one.

    The width is the sum, over all pairs of events, of the upper bound minus the lower. It is minimised.
    In a log of one sequence, `per` defaults to the first event. With a `quorum`, the solver chooses which
    outliers to leave out. Each report also estimates the width at a few other quorums.

    The problem is NP-hard. The search ends after a fixed effort for each chronicle, after `time_limit` for
    them all, or at Ctrl-C. It then gives its best bounds and a proven lower bound on the width.

    Parameters
    ----------
    spec : path, Spec, Chronicle, mapping or result
        The chronicles. Several may be given as a list.
    log : path, frame, list of rows or EventLog
        The events. A path may be a folder or a glob, and several may be given as a list.

    Returns
    -------
    TighteningResult
        The tightened spec, and a report on each chronicle.

    Raises
    ------
    SpecError, LogError, OptionError
        If the spec, the log or an option is not valid.

    Examples
    --------
    >>> spec = {"version": 1, "chronicles": {"reply": {
    ...     "events": {"a": "ASK", "b": "ANSWER"}, "constraints": ["a -> b"]}}}
    >>> rows = [(1, 0, "ASK"), (1, 100, "ASK"), (1, 105, "ANSWER"), (2, 0, "ASK"), (2, 7, "ANSWER")]
    >>> log = [{"sequence": s, "time": t, "event": e} for s, t, e in rows]
    >>> tighten(spec, log).spec.chronicles["reply"].constraints[0].text(timed=False)
    'a -> b in [5, 7]'
    """
    share, seconds, loaded = quorum_share(options["quorum"]), seconds_in(options["time_limit"]), load(spec)
    chronicles = _without_parts(chosen_chronicles(loaded, options["chronicle"]))
    per = chosen_event(chronicles, options["per"])
    needed, types = {n for c in chronicles for n in c.attributes}, {n for c in chronicles for n in c.types}
    resources = Resources(options["memory"], options["scheduler"])
    with open_engine(log, loaded, log_options_in(options), resources, needed, types) as engine:
        events = engine.outline
        tasks = [(one, _per_event(one, per, events)) for one in chronicles]
        tightener = engine.tightener(chronicles, options["closed"], per_row=any(event for _, event in tasks))
        reports = {
            report.name: report for report in _reports(tightener, tasks, share, seconds, options["round"])
        }
    results = {name: report.tightened.chronicle for name, report in reports.items()}
    return TighteningResult(
        replace(loaded, chronicles={**loaded.chronicles, **results}, log=loaded.log | events.options), reports
    )


def _without_parts(chronicles: Sequence[Chronicle]) -> list[Chronicle]:
    """Those that no other uses. A narrower part could lose the matches for which a whole is tightened."""
    users = {part.name: whole.name for whole in chronicles for part in whole.all_parts}
    for name in (one.name for one in chronicles if one.name in users):
        notes.info(
            f'"{name}" is unchanged because it is a part of "{users[name]}".'
            " To tighten it, name it alone with --chronicle."
        )
    return [one for one in chronicles if one.name not in users]


def _reports(
    tightener: Tightener,
    chronicles: Sequence[tuple[Chronicle, str | None]],
    quorum: Fraction,
    seconds: float | None,
    rounded: bool,
) -> Iterator[TighteningReport]:
    """Tighten each chronicle, given with its `per` event. They share the time that is left equally."""
    whole, interrupted = Budget(EFFORT, seconds), False
    with stage("tightening", len(chronicles)) as advance:
        for done, (chronicle, per) in enumerate(chronicles):
            part = None if seconds is None else whole.seconds / (len(chronicles) - done)
            budget = Budget(0) if interrupted or part == 0 else Budget(EFFORT, part)
            report = tightener.report(chronicle, per, quorum, budget, rounded)
            interrupted |= report.tightened.interrupted
            _warn(report, quorum)
            advance(1)
            yield report


def _per_event(chronicle: Chronicle, per: str | None, log: EventLog) -> str | None:
    """The event whose rows must each keep a match, or `None` if one match in each sequence is enough."""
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
