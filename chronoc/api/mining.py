"""Learning chronicles from a log."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from chronoc.api.choosing import Names, listed, one_name
from chronoc.api.keywords import checks_keywords
from chronoc.api.result import ByChronicle
from chronoc.diagnosis.labels import LabelSource, label_columns, labelled
from chronoc.errors import LimitError, OptionError
from chronoc.logs.eventlog import EventLog
from chronoc.logs.plain_values import with_durations
from chronoc.logs.reading import LogSource
from chronoc.mining.complete.discovery import mine_completely
from chronoc.mining.complete.intervals import IntervalSource
from chronoc.mining.discriminating.discovery import discriminate
from chronoc.mining.options import MiningOptions, note_if_absent
from chronoc.mining.results import Figure, MinedChronicle, by_name
from chronoc.mining.surprise.discovery import discover
from chronoc.model import LogOptions, Spec
from chronoc.model.delays import DelayLike
from chronoc.partitioned.engine import Memory, Resources, Scheduler, opened
from chronoc.specs.loading import SpecSource, load
from chronoc.views.pictures.formats import require_report

if TYPE_CHECKING:
    from rich.console import RenderableType

    from chronoc.partitioned.chunked_log import ChunkedLog


@dataclass(frozen=True, repr=False)
class MiningResult(ByChronicle[MinedChronicle]):
    """Chronicles with their figures, best first. `summary` holds figures of the whole run."""

    findings: dict[str, MinedChronicle]
    log_options: LogOptions
    summary: dict[str, Figure] = field(default_factory=dict)
    default_state: str | None = None
    priors: tuple[tuple[str, Fraction], ...] = ()
    remedies: tuple[str, ...] = ()

    @property
    def _entries(self) -> dict[str, MinedChronicle]:
        return self.findings

    @property
    def spec(self) -> Spec:
        chronicles = {name: finding.chronicle for name, finding in self.findings.items()}
        return Spec(chronicles, self.log_options, default_state=self.default_state, priors=self.priors)

    def to_dict(self) -> dict[str, Any]:
        return {**self.summary, "chronicles": {name: one.to_dict() for name, one in self.findings.items()}}

    def to_frame(self) -> pl.DataFrame:
        """A row for each chronicle."""
        rows = [
            {
                "chronicle": name,
                **{key: value for key, value in finding.to_dict().items() if key not in ("events", "bounds")},
                "signals": " ".join(finding.chronicle.signals) or None,
                "constraints": "; ".join(
                    c.text(finding.chronicle.timed) for c in finding.chronicle.constraints
                ),
            }
            for name, finding in self.findings.items()
        ]
        if not rows:
            return pl.DataFrame(schema={"chronicle": str, "count": int, "sequences": int, "score": float})
        frame = with_durations(pl.DataFrame(rows, infer_schema_length=None), ["warning_time"], "ns")
        return frame if frame["signals"].count() else frame.drop("signals")

    def __rich__(self) -> "RenderableType":
        from chronoc.views.mining import findings_view

        return findings_view(self.findings, self.remedies)


@checks_keywords
def mine(
    log: LogSource,
    *,
    window: DelayLike | None = None,
    top: int | None = None,
    max_size: int | None = None,
    min_support: float | None = None,
    min_count: int | None = None,
    target: str | int | None = None,
    label: LabelSource = None,
    label_event: Names = None,
    complete: bool = False,
    interval: IntervalSource = None,
    closed: bool = False,
    require: Names = None,
    exclude: Names = None,
    extend: "SpecSource | None" = None,
    same: Names = None,
    report: str | os.PathLike[str] | None = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    **log_options: Unpack[LogOptions],
) -> MiningResult:
    """Find the chronicles that recur in a log far more often than chance would have it, best first.

    A chronicle lasts at most `window` and has at most `max_size` events. It is matched `min_count` times, in
    the share `min_support` of the sequences. It has every type in `require`, none in `exclude`, and all of
    the one chronicle in `extend`; its events agree on the attributes in `same`. With a `target`, each result
    ends in that type, and comes with its precision, its recall and its warning time.

    With a `label` (a column, or a file, frame or mapping of labels by sequence) or a `label_event`, the
    results tell classes of sequences apart, and `.spec` is a classifier for `diagnose`. With `complete`, they
    are all the strictest frequent chronicles over the candidates in `interval`, such as `"A -> B in [0, 5]"`,
    which are proposed if not given. `closed` says that nothing happened outside the log, for absences.
    `report` is a file in which to save the results' HTML report. With `memory` and `scheduler`, as for
    `recognize`, a large log is searched on a sample, and the results are counted and tightened on all of it.

    >>> starts = [(device, 37 * device) for device in range(40)]
    >>> rows = [{"sequence": s, "time": t, "event": "DOWN"} for s, t in starts]
    >>> rows += [{"sequence": s, "time": t + 20 + s % 3, "event": "UP"} for s, t in starts]
    >>> [chronicle] = mine(rows).spec.chronicles.values()
    >>> chronicle.name, chronicle.constraints[0].text(timed=False)
    ('down-up', 'DOWN -> UP in [20, 22]')
    """
    if report is not None:
        require_report(report)
    given = None if extend is None else load(extend)
    if given is not None and len(given.chronicles) != 1:
        raise OptionError(f"--extend takes a spec with one chronicle, and this has {len(given.chronicles)}.")
    steering = MiningOptions(
        require=tuple(listed(require)),
        exclude=tuple(listed(exclude)),
        extend=None if given is None else next(iter(given.chronicles.values())),
        same=tuple(listed(same)),
        window=window,
        max_size=max_size,
        min_support=min_support,
        min_count=min_count,
        top=top,
    )
    goal = one_name("--target", target)
    has_labels, complete = label is not None or bool(listed(label_event)), complete or interval is not None
    if has_labels + complete + (goal is not None) > 1:
        raise OptionError("--label or --label-event, --complete and --target are ways of mining. Choose one.")

    def search(events: EventLog, steering: MiningOptions) -> MiningResult:
        steering.check_against(events)
        if has_labels:
            found, state, priors = discriminate(
                *labelled(events, label, listed(label_event)), steering, closed
            )
            return MiningResult(by_name(found), events.options, {"default_state": state}, state, priors)
        if complete:
            found, summary = mine_completely(events, steering, interval, closed)
            return MiningResult(by_name(found), events.options, summary)
        return _surprising(events, steering, goal)

    needed = (*steering.attributes, *label_columns(label))
    with opened(log, given, log_options, Resources(memory, scheduler), needed) as whole:
        if isinstance(whole, EventLog):
            events, mined = whole, search(whole, steering)
        else:
            events, mined = _from_a_sample(whole, search, steering, has_labels or complete)
    if report is not None:
        from chronoc.api import reporting

        reporting.report(mined, events, output=report, closed=closed)
    return replace(mined, remedies=steering.remedies(events))


def _from_a_sample(
    log: "ChunkedLog",
    search: Callable[[EventLog, MiningOptions], MiningResult],
    steering: MiningOptions,
    needs_all: bool,
) -> tuple[EventLog, MiningResult]:
    from chronoc.partitioned.mining import on_everything, sample_of

    sample = sample_of(log)
    if sample.is_whole:
        return sample.log, search(sample.log, steering)
    if needs_all:
        raise LimitError(
            f"--label and --complete search every row at once, and {sample.rows_in_all:,} are too many."
            " Give one machine the --memory to hold the log, or take a part of it with --since and --until."
        )
    mined = search(sample.log, sample.scaled(steering))
    summary = mined.summary | {"sampled_rows": len(sample.log), "rows": sample.rows_in_all}
    return sample.log, replace(
        mined, findings=on_everything(log, sample, mined.findings, steering), summary=summary
    )


def _surprising(events: EventLog, steering: MiningOptions, goal: str | None) -> MiningResult:
    if goal is not None:
        note_if_absent(goal, events)
    findings, window = discover(events, steering, goal)
    return MiningResult(by_name(findings), events.options, {"window": events.clock.plain_delay(window)})
