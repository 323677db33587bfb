"""Learning chronicles from a log."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from chronoc.api.choosing import Names, listed
from chronoc.api.result import Result
from chronoc.errors import OptionError
from chronoc.logs.reading import LogSource, as_log
from chronoc.mining.findings import Figure, Finding, by_name
from chronoc.mining.steering import Steering, note_if_absent
from chronoc.mining.surprise.discovery import discover, measured
from chronoc.model import LogOptions, Spec
from chronoc.model.delays import DelayLike
from chronoc.specs.loading import SpecSource, load

if TYPE_CHECKING:
    from rich.console import RenderableType


@dataclass(frozen=True, repr=False)
class Mined(Result):
    """Chronicles with their figures, best first. `summary` holds figures of the whole run."""

    findings: dict[str, Finding]
    log_options: LogOptions
    summary: dict[str, Figure] = field(default_factory=dict)

    @property
    def spec(self) -> Spec:
        return Spec({name: finding.chronicle for name, finding in self.findings.items()}, self.log_options)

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
        frame = pl.DataFrame(rows, infer_schema_length=None)
        return frame if frame["signals"].count() else frame.drop("signals")

    def __rich__(self) -> "RenderableType":
        from chronoc.views.mining import findings_view

        return findings_view(self.findings)


def mine(
    log: LogSource,
    *,
    window: DelayLike | None = None,
    top: int | None = None,
    max_size: int | None = None,
    min_support: float | None = None,
    min_count: int | None = None,
    target: str | int | None = None,
    require: Names = None,
    exclude: Names = None,
    extend: "SpecSource | None" = None,
    same: Names = None,
    **log_options: Unpack[LogOptions],
) -> Mined:
    """Find the chronicles that recur in a log far more often than chance would have it, best first.

    A chronicle lasts at most `window` and has at most `max_size` events. It is matched `min_count` times, in
    the share `min_support` of the sequences. It has every type in `require`, none in `exclude`, and all of the
    one chronicle in `extend`; its events agree on the attributes in `same`. With a `target`, each result ends
    in that type, and comes with its precision, its recall and its warning time.

    >>> starts = [(device, 37 * device) for device in range(40)]
    >>> rows = [{"sequence": s, "time": t, "event": "DOWN"} for s, t in starts]
    >>> rows += [{"sequence": s, "time": t + 20 + s % 3, "event": "UP"} for s, t in starts]
    >>> [chronicle] = mine(rows).spec.chronicles.values()
    >>> chronicle.name, chronicle.constraints[0].text(timed=False)
    ('down-up', 'DOWN -> UP in [20, 22]')
    """
    given = None if extend is None else load(extend)
    if given is not None and len(given.chronicles) != 1:
        raise OptionError(f"--extend takes a spec with one chronicle, and this has {len(given.chronicles)}.")
    steering = Steering(
        require=tuple(listed(require)),
        exclude=tuple(listed(exclude)),
        extend=given and next(iter(given.chronicles.values())),
        same=tuple(listed(same)),
        window=window,
        max_size=max_size,
        min_support=min_support,
        min_count=min_count,
        top=top,
    )
    events = as_log(log, given, attributes=steering.attributes, **log_options)
    steering.check_against(events)
    goal = None if target is None else str(target)
    if goal is not None:
        note_if_absent(goal, events)
    discovery = discover(events, steering, goal)
    findings = measured(discovery, events, has_target=goal is not None)
    return Mined(by_name(findings), events.options, {"window": events.clock.plain_delay(discovery.window)})
